package tracker

import (
	"hash/maphash"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/controller/record"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/store"
)

// No list of the tools that create a deleted Job again is complete. So gleaner also notices a Job that comes back.
// The same goes for an object of any other kind that has expired, whose mark may well be in Git.

// comebackWindow is how soon after a deletion an object of the same name must be created to count as a comeback.
const comebackWindow = 10 * time.Minute

// recentDeletions holds the deletions that mayComeBack within a comebackWindow of the last, and some older ones.
// A drain can delete a hundred thousand in that time, so it holds hashes in place of names.
type recentDeletions struct {
	newer, older map[uint64]recentDeletion
	newerSince   time.Time
}

type recentDeletion struct {
	uid       uint64
	at        uint32
	comebacks uint8
}

func hashName(name store.Ref) uint64 { return maphash.Comparable(hashSeed, name) }

func (r *recentDeletions) add(d store.Deletion) {
	if r.newer == nil || d.At.Sub(r.newerSince) > comebackWindow {
		r.newer, r.older, r.newerSince = map[uint64]recentDeletion{}, r.newer, d.At
	}
	uid := object.HashUID(types.UID(d.UID))
	r.newer[hashName(d.Ref)] = recentDeletion{uid, uint32(d.At.Unix()), uint8(min(d.Comebacks, 100))}
}

// comebacksOf returns 0 unless the object has taken the place of one that was deleted just before.
func (r *recentDeletions) comebacksOf(o *object.Object) int {
	name := hashName(record.Ref(o.Key))
	last, found := r.newer[name]
	if !found {
		last, found = r.older[name]
	}
	deletedAt := time.Unix(int64(last.at), 0)
	if !found || last.uid == object.HashUID(o.UID()) || o.Created().Sub(deletedAt) > comebackWindow {
		return 0
	}
	return int(last.comebacks) + 1
}

// load finds the last deletions of an earlier process, whose objects may have come back since it ended.
func (r *recentDeletions) load(db *store.Store, enabled kinds.Set) error {
	for _, name := range enabled.Names() {
		for d, err := range db.HistoryWithoutManifests(name, time.Time{}) {
			if err != nil {
				return err
			}
			if mayComeBack(d) {
				r.add(d)
			}
		}
	}
	return nil
}

func mayComeBack(d store.Deletion) bool {
	return d.Reason == string(policy.Expired) || (d.Kind == kinds.Job.Name && d.Reason != string(policy.WithOwner))
}

// ExpectComeback is told of every deletion by gleaner, to notice an object that is then created again.
func (t *Tracker) ExpectComeback(key object.Key, d store.Deletion) {
	if !mayComeBack(d) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent.add(d)
	// The watch may have delivered the next Job before the reply to the DELETE came.
	t.enqueue(key)
}

// noteComeback stores the count with the new object, which may stay for longer than the deletion is remembered.
func (t *Tracker) noteComeback(o *object.Object, s *state) {
	if note := s.noteOrZero(); note.Comebacks == 0 {
		note.Comebacks = t.recent.comebacksOf(o)
		t.states.setNote(o.Key, s, note)
	}
}
