package tracker

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/controller/record"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/store"
)

// A note is the part of an object's state that is stored even while the object is kept.

func (all *states) loadNotes(enabled kinds.Set) error {
	for note, err := range all.store.Notes() {
		if err != nil {
			return err
		}
		key, ok := record.Key(note.Ref, note.APIVersion, enabled)
		if ok && all.byKey.Get(key) == nil {
			all.byKey.Put(&state{of: object.New(key, types.UID(note.UID), "")})
		}
		if s := all.of(key, types.UID(note.UID)); s != nil {
			s.note = &note
		} else {
			all.store.DropNote(note.Ref)
		}
	}
	return nil
}

// noteOrZero may be called on nil.
func (s *state) noteOrZero() (note store.Note) {
	if s != nil && s.note != nil {
		note = *s.note
	}
	return note
}

// setNote stores a note, or drops it if it holds no fact. It fills in which object the note is about.
func (all *states) setNote(key object.Key, s *state, note store.Note) {
	note.Ref, note.UID, note.APIVersion = store.Ref{}, "", ""
	if note == (store.Note{}) {
		if s.note != nil {
			all.store.DropNote(s.note.Ref)
			s.note = nil
		}
		return
	}
	note.Ref, note.UID, note.APIVersion = record.Ref(key), string(s.of.UID()), key.Kind.APIVersion()
	if s.note == nil || *s.note != note {
		s.note = new(note)
		all.store.PutNote(note)
	}
}

// updateNote follows a new verdict.
func (t *Tracker) updateNote(o *object.Object, s *state, v policy.Verdict, now time.Time) {
	note := s.noteOrZero()
	suspension := record.Noted(note).Suspension.Seeing(o, now)
	note.IsSuspended, note.ResumedAt = suspension.Lasts, suspension.Ended // guard: suspension-noted
	note.SeenParents = policy.SeenParents(o, t.index, note.SeenParents)
	if v.Notice.Since.IsZero() && v.Unread == nil { // guard: notice-ends-with-verdict
		note.NoticeSince = time.Time{}
	}
	t.states.setNote(o.Key, s, note)
}

// announcement is a write to gleaner/delete-at that the cache does not show.
type announcement struct {
	// overVersion is the resourceVersion that the write has replaced.
	// It is empty for the write of a dry run, which never shows.
	overVersion string
	// since is set by a dry run, whose notice must not be stored: no tenant has been told.
	since time.Time
}

func (t *Tracker) memoryOf(o *object.Object) policy.Memory {
	s := t.states.of(o.Key, o.UID())
	memory := record.Noted(s.noteOrZero())
	if s != nil {
		memory.Timer = s.timer.unpack()
	}
	if t.followsPods {
		memory.PendingOwner = t.env.Policy.PendingOwner(o, t.index, t.isPending)
	}
	if a, found := t.announced[o.Key]; found && a.overVersion == "" {
		memory.JustAnnounced, memory.NoticeSince = true, a.since
	} else if found {
		memory.JustAnnounced = a.overVersion == o.ResourceVersion()
	}
	return memory
}

// MarkAnnounced notes a write to o's annotation gleaner/delete-at.
// noticeSince is the start of the notice, or zero if it has been withdrawn.
func (t *Tracker) MarkAnnounced(o *object.Object, noticeSince time.Time, dryRun bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.states.of(o.Key, o.UID())
	if s == nil {
		return
	}
	t.announced[o.Key] = announcement{since: noticeSince}
	if !dryRun {
		t.announced[o.Key] = announcement{overVersion: o.ResourceVersion()}
		note := s.noteOrZero()
		note.NoticeSince = noticeSince
		t.states.setNote(o.Key, s, note)
	}
	t.enqueue(o.Key)
}

// evaluateWhileParentExists is called before a parent leaves the index. Without it, a
// parent that goes before its dependents have come out of the queue would count as never seen.
func (t *Tracker) evaluateWhileParentExists(parent *object.Object) {
	if len(t.env.Policy.Links) == 0 {
		return
	}
	t.index.AffectedBy(parent, func(key object.Key, _ bool) {
		if o := t.index.Get(key); o != nil && o.Linking().ByRule && t.memoryOf(o).SeenParents == "" {
			t.evaluate(key)
		}
	})
}
