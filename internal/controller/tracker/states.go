package tracker

import (
	"hash/maphash"
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/controller/record"
	"gleaner/internal/index/slim"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/metrics"
	"gleaner/store"
)

// state is what is remembered of one object between two evaluations.
type state struct {
	// of is the object. For a record from the store it has only a key and a UID, until the object is cached.
	of    *object.Object
	timer packedTimer
	// note is nil for most objects.
	note *store.Note
	// countedAs is the series of gleaner_objects that counts the object, or zero.
	countedAs unique.Handle[series]
	// recordHash is a hash of the object's record in the store, or zero if the object has no record.
	recordHash recordHash
	// deleted is set from the DELETE until the cache catches up, so that no second DELETE is sent.
	deleted bool
	// handled is set once an adoption, or a dry run's deletion, has been carried out and logged.
	handled bool
}

// packedTimer is a policy.GraceTimer in half the bytes. Its zero value is a timer that does not run.
type packedTimer struct {
	sinceUnixNano int64
	fingerprint   uint64
}

func pack(timer policy.GraceTimer) packedTimer {
	if !timer.Running() {
		return packedTimer{}
	}
	return packedTimer{timer.Since.UnixNano(), timer.Fingerprint}
}

func (p packedTimer) running() bool { return p != packedTimer{} }

func (p packedTimer) unpack() policy.GraceTimer {
	if !p.running() {
		return policy.GraceTimer{}
	}
	return policy.GraceTimer{Since: time.Unix(0, p.sinceUnixNano), Fingerprint: p.fingerprint}
}

type keyOf struct{}

func (keyOf) Key(s *state) object.Key { return s.of.Key }

type series struct {
	action policy.Action
	reason policy.Reason
	rule   string
}

// states holds every object's state, and keeps the store and the metrics in line with it. The Tracker's lock guards it.
type states struct {
	byKey   slim.Set[object.Key, *state, keyOf]
	store   *store.Store
	metrics *metrics.Metrics
}

func (all *states) load(enabled kinds.Set) error {
	for r, err := range all.store.Pending() {
		if err != nil {
			return err
		}
		key, ok := record.Key(r.Ref, r.APIVersion, enabled)
		if !ok {
			// The kind is not watched, so no event would restart this grace timer.
			all.store.Drop(r.Ref)
			continue
		}
		o := object.New(key, types.UID(r.UID), "")
		all.byKey.Put(&state{of: o, timer: pack(record.Timer(r)), recordHash: hash(r)})
	}
	return all.loadNotes(enabled)
}

// of returns the state of the object with this key and UID, or nil.
func (all *states) of(key object.Key, uid types.UID) *state {
	if s := all.byKey.Get(key); s != nil && s.of.UID() == uid {
		return s
	}
	return nil
}

// follow points a state at the newest version of its object, so that the older one can be freed.
func (all *states) follow(o *object.Object) {
	if s := all.of(o.Key, o.UID()); s != nil {
		s.of = o
	}
}

// update notes a new verdict on o.
func (all *states) update(o *object.Object, s *state, v policy.Verdict) {
	s.of, s.timer, s.handled = o, pack(v.Timer), s.handled && v.CallsForWrite()
	if v.Pending() {
		all.putRecord(s, record.New(o, v))
	} else {
		all.dropRecord(o.Key, s)
	}
}

func (all *states) forget(key object.Key, s *state) {
	all.count(key, s, policy.Verdict{})
	all.dropRecord(key, s)
	all.setNote(key, s, store.Note{})
	all.byKey.Remove(key)
}

func (all *states) putRecord(s *state, r store.Record) {
	if sum := hash(r); sum != s.recordHash {
		all.store.Put(r)
		s.recordHash = sum
	}
}

func (all *states) dropRecord(key object.Key, s *state) {
	if s.recordHash != (recordHash{}) {
		all.store.Drop(record.Ref(key))
		s.recordHash = recordHash{}
	}
}

// count moves the object to its verdict's series of gleaner_objects, and reports whether that is a change.
func (all *states) count(key object.Key, s *state, v policy.Verdict) bool {
	var none, next unique.Handle[series]
	if v.Action != policy.None {
		next = unique.Make(series{v.Action, v.Reason, v.Rule})
	}
	if next == s.countedAs {
		return false
	}
	if s.countedAs != none {
		last := s.countedAs.Value()
		all.metrics.CountObjects(key.Kind.Name, key.Namespace, string(last.action), string(last.reason), -1)
		all.metrics.CountRuleObjects(last.rule, string(last.action), -1)
	}
	if next != none {
		all.metrics.CountObjects(key.Kind.Name, key.Namespace, string(v.Action), string(v.Reason), 1)
		all.metrics.CountRuleObjects(v.Rule, string(v.Action), 1)
	}
	s.countedAs = next
	return true
}

// recordHash is short enough for a state to take 48 bytes.
type recordHash [3]uint16

var hashSeed = maphash.MakeSeed()

// hash is never zero. It is the same for a record before it is written and after it is read back.
func hash(r store.Record) recordHash {
	r.Since, r.DeleteAt = r.Since.UTC(), r.DeleteAt.UTC()
	sum := maphash.Comparable(hashSeed, r)
	return recordHash{uint16(sum) | 1, uint16(sum >> 16), uint16(sum >> 32)}
}
