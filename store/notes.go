package store

import (
	"iter"
	"time"
)

// Note is what gleaner must remember about an object whether or not its deletion is pending. It applies to one UID.
type Note struct {
	Ref
	UID        string `cbor:"4,keyasint"`
	APIVersion string `cbor:"5,keyasint"`
	// SeenParents lists the object's parents that gleaner has seen, each as RESOURCE.GROUP/NAME, with spaces between them.
	SeenParents string `cbor:"30,keyasint,omitempty"`
	// NoticeSince is when gleaner announced the object's deletion, or zero.
	NoticeSince time.Time `cbor:"31,keyasint,omitzero"`
	// Comebacks counts how often in a row a Job of this name has come back soon after gleaner had deleted it.
	Comebacks int `cbor:"32,keyasint,omitempty"`
}

// PutNote stages n, replacing any note with the same Ref.
func (s *Store) PutNote(n Note) {
	n.NoticeSince = storable(n.NoticeSince)
	s.change(noteBucket, n.key(), encode(n))
}

// DropNote stages the removal of a note.
func (s *Store) DropNote(ref Ref) { s.change(noteBucket, ref.key(), nil) }

// Notes yields the notes on disk.
func (s *Store) Notes() iter.Seq2[Note, error] { return scan[Note](s, noteBucket, nil) }

// NoteOf returns one note from disk, or nil. If ref has no namespace, it looks in every namespace.
func (s *Store) NoteOf(ref Ref) (*Note, error) { return lookUp[Note](s, noteBucket, ref) }
