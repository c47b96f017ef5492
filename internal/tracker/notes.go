package tracker

import (
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/record"
	"gleaner/store"
)

// A note is the part of an object's state that is stored even while the object is kept.

func (all *states) loadNotes(enabled kinds.Set) error {
	for note, err := range all.store.Notes() {
		if err != nil {
			return err
		}
		key, ok := record.Key(note.Ref, note.APIVersion, enabled)
		if ok && all.byKey[key] == nil {
			all.byKey[key] = &state{uid: types.UID(note.UID)}
		}
		if s := all.of(key, types.UID(note.UID)); s != nil {
			s.note = &note
		} else {
			all.store.DropNote(note.Ref)
		}
	}
	return nil
}

// memory may be called on nil.
func (s *state) memory() (memory policy.Memory) {
	if s != nil {
		memory.Timer, memory.SeenParents = s.timer, s.noteOrZero().SeenParents
	}
	return memory
}

func (s *state) noteOrZero() (note store.Note) {
	if s.note != nil {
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
	note.Ref, note.UID, note.APIVersion = record.Ref(key), string(s.uid), key.Kind.APIVersion()
	if s.note == nil || *s.note != note {
		s.note = new(note)
		all.store.PutNote(note)
	}
}

func (all *states) noteParents(o *object.Object, s *state, facts policy.Facts) {
	note := s.noteOrZero()
	note.SeenParents = policy.SeenParents(o, facts, note.SeenParents)
	all.setNote(o.Key, s, note)
}

// evaluateWhileParentExists is called before a parent leaves the index. Without it, a
// parent that goes before its dependents have come out of the queue would count as never seen.
func (t *Tracker) evaluateWhileParentExists(parent *object.Object) {
	if len(t.config.Rules.Links) == 0 {
		return
	}
	t.index.Dependents(parent, func(key object.Key, _ bool) {
		if o := t.index.Get(key); o != nil && o.Linking().ByRule && t.states.byKey[key].memory().SeenParents == "" {
			t.evaluate(key)
		}
	})
}
