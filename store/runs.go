package store

import (
	"iter"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Run is one stretch of time in which a gleaner may have deleted.
type Run struct {
	Place
	Start time.Time `cbor:"3,keyasint"`
	// Release is the same for the runs that succeed each other, whichever stores they have.
	Release string `cbor:"4,keyasint"`
	// Store is what Created returned during the run.
	Store time.Time `cbor:"5,keyasint"`
	// MarkedAt is when the run was last marked in the audit trail, or zero.
	MarkedAt time.Time `cbor:"6,keyasint,omitzero"`
}

// Place numbers the runs that have held one Lease or, without an election, one store.
type Place struct {
	Series string `cbor:"1,keyasint"`
	Number int    `cbor:"2,keyasint"`
}

// Next is the place of the run that follows with no other in between.
func (p Place) Next() Place { return Place{p.Series, p.Number + 1} }

// Created returns when the store began. That also tells it from a store that has taken its place.
func (s *Store) Created() (created time.Time, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		created, err = readMeta[time.Time](tx, createdKey)
		return err
	})
	return created, err
}

// BeginRun stages the start of a run. If place is zero, the run gets the next place in the store's own series.
func (s *Store) BeginRun(release string, place Place) (run Run, err error) {
	var last *Run
	run = Run{Place: place, Start: storable(s.options.Now()), Release: release}
	if run.Store, err = s.Created(); err != nil {
		return run, err
	}
	if err := s.view(func(tx *bolt.Tx) error {
		last, err = get[Run](tx, metaBucket, []byte(lastRunKey))
		return err
	}); err != nil {
		return run, err
	}
	if place == (Place{}) {
		run.Series = run.Store.Format(time.RFC3339Nano)
	}
	switch {
	case last == nil || last.Series != run.Series:
	case place == Place{}:
		run.Place = last.Next()
	case place != last.Next():
		// Another replica has led meanwhile, and its deletions are not in this history.
		s.change(metaBucket, resumedKey, encode(run.Start))
	}
	s.change(metaBucket, lastRunKey, encode(run))
	if s.options.Outbox {
		s.PutRun(run)
	}
	return run, nil
}

// PutRun stages a run whose end the audit trail lacks.
func (s *Store) PutRun(r Run) { s.change(runBucket, string(timeKey(r.Start)), encode(r)) }

// DropRun stages the removal of a run.
func (s *Store) DropRun(r Run) { s.change(runBucket, string(timeKey(r.Start)), nil) }

// Runs yields the runs on disk whose end the audit trail lacks, oldest first.
func (s *Store) Runs() iter.Seq2[Run, error] { return scan[Run](s, runBucket, nil) }
