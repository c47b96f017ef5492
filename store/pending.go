package store

import (
	"iter"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Ref names an object. Kind is spelled as in --kinds.
type Ref struct {
	Kind      string `cbor:"1,keyasint"`
	Namespace string `cbor:"2,keyasint"`
	Name      string `cbor:"3,keyasint"`
}

func (r Ref) key() string { return shorten(r.Namespace+"/"+r.Kind+"/"+r.Name, bolt.MaxKeySize) }

// Record is a pending deletion. It applies to one UID, and never to a re-created object with the same name.
type Record struct {
	Ref
	UID        string `cbor:"4,keyasint"`
	APIVersion string `cbor:"5,keyasint"`
	// APIKind is the kind as it is spelled in a manifest, such as "Service".
	APIKind string `cbor:"6,keyasint"`
	Reason  string `cbor:"7,keyasint"`
	Message string `cbor:"8,keyasint"`
	// Since is when the object finished, or was first seen as an orphan.
	Since time.Time `cbor:"9,keyasint"`
	// Fingerprint is a hash of the orphan's state as it was first seen at Since. It is zero if Since is a finish time.
	Fingerprint uint64 `cbor:"10,keyasint,omitempty"`
	// DeleteAt is only for display. The daemon computes each deadline from its current flags.
	DeleteAt time.Time `cbor:"11,keyasint"`
	// Rule is the name of the config file's rule that applies, or empty.
	Rule string `cbor:"12,keyasint,omitempty"`
}

func (r Record) storable() Record {
	r.Since, r.DeleteAt = storable(r.Since), storable(r.DeleteAt)
	return r
}

// Put stages r, replacing any record with the same Ref.
func (s *Store) Put(r Record) { s.change(pendingBucket, r.key(), encode(r.storable())) }

// Drop stages the removal of a record.
func (s *Store) Drop(ref Ref) { s.change(pendingBucket, ref.key(), nil) }

// Pending yields the records on disk, ordered by namespace, kind and name.
func (s *Store) Pending() iter.Seq2[Record, error] { return scan[Record](s, pendingBucket, nil) }

// PendingRecord returns one record from disk, or nil. If ref has no namespace, it looks in every namespace.
func (s *Store) PendingRecord(ref Ref) (*Record, error) { return lookUp[Record](s, pendingBucket, ref) }

// lookUp reads a bucket whose keys are made by Ref.key.
func lookUp[T value](s *Store, bucket string, ref Ref) (found *T, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		b := tx.Bucket([]byte(bucket))
		if ref.Namespace != "" || b == nil {
			found, err = get[T](tx, bucket, []byte(ref.key()))
			return err
		}
		cursor := b.Cursor()
		for key, _ := cursor.First(); key != nil && found == nil && err == nil; {
			ref.Namespace, _, _ = strings.Cut(string(key), "/")
			found, err = get[T](tx, bucket, []byte(ref.key()))
			// "0" follows "/" in ASCII, so the seek skips the rest of a namespace.
			key, _ = cursor.Seek([]byte(ref.Namespace + "0"))
		}
		return err
	})
	return found, err
}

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
	// IsSuspended and ResumedAt are kept of a custom workload that can expire by its age.
	IsSuspended bool      `cbor:"33,keyasint,omitempty"`
	ResumedAt   time.Time `cbor:"34,keyasint,omitzero"`
}

// PutNote stages n, replacing any note with the same Ref.
func (s *Store) PutNote(n Note) {
	n.NoticeSince, n.ResumedAt = storable(n.NoticeSince), storable(n.ResumedAt)
	s.change(noteBucket, n.key(), encode(n))
}

// DropNote stages the removal of a note.
func (s *Store) DropNote(ref Ref) { s.change(noteBucket, ref.key(), nil) }

// Notes yields the notes on disk.
func (s *Store) Notes() iter.Seq2[Note, error] { return scan[Note](s, noteBucket, nil) }

// NoteOf returns one note from disk, or nil. If ref has no namespace, it looks in every namespace.
func (s *Store) NoteOf(ref Ref) (*Note, error) { return lookUp[Note](s, noteBucket, ref) }
