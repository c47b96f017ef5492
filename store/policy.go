package store

import (
	"time"

	bolt "go.etcd.io/bbolt"
)

const policyKey = "policy"

// PolicyRecord says which policy ran last, and which is being held. Policies are named by their fingerprints.
type PolicyRecord struct {
	LastRun string `cbor:"1,keyasint"`
	// Held, Since and Until are zero unless there is a hold.
	Held  string    `cbor:"2,keyasint,omitzero"`
	Since time.Time `cbor:"3,keyasint,omitzero"`
	Until time.Time `cbor:"4,keyasint,omitzero"`
}

// Policy returns the record on disk, which is zero if there is none.
func (s *Store) Policy() (r PolicyRecord, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		stored, err := get[PolicyRecord](tx, metaBucket, []byte(policyKey))
		if stored != nil {
			r = *stored
		}
		return err
	})
	return r, err
}

// PutPolicy stages the record.
func (s *Store) PutPolicy(r PolicyRecord) { s.change(metaBucket, policyKey, encode(r)) }
