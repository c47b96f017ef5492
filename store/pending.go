package store

import (
	"iter"
	"time"
)

// Ref names an object. Kind is spelled as in --kinds.
type Ref struct {
	Kind      string `cbor:"1,keyasint"`
	Namespace string `cbor:"2,keyasint"`
	Name      string `cbor:"3,keyasint"`
}

func (r Ref) key() string { return r.Namespace + "/" + r.Kind + "/" + r.Name }

// Record is a pending deletion. It holds for one UID, never for a namesake.
type Record struct {
	Ref
	UID        string `cbor:"4,keyasint"`
	APIVersion string `cbor:"5,keyasint"`
	// APIKind is the kind as manifests spell it.
	APIKind string `cbor:"6,keyasint"`
	Reason  string `cbor:"7,keyasint"`
	Message string `cbor:"8,keyasint"`
	// Since is when the object finished, or was first seen as an orphan.
	Since time.Time `cbor:"9,keyasint"`
	// Fingerprint sums up the state that was first seen at Since. It is zero if Since is a finish time.
	Fingerprint uint64 `cbor:"10,keyasint,omitempty"`
	// DeleteAt is for people to read. The daemon works deadlines out from its flags.
	DeleteAt time.Time `cbor:"11,keyasint"`
}

// Put stages r in place of any record of the same Ref.
func (s *Store) Put(r Record) {
	value := encode(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage(pendingBucket, r.key(), value)
}

// Drop stages the removal of a record.
func (s *Store) Drop(ref Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage(pendingBucket, ref.key(), nil)
}

// Pending yields the records on disk, by namespace, kind and name.
func (s *Store) Pending() iter.Seq2[Record, error] { return scan[Record](s, pendingBucket, nil) }
