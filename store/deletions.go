package store

import (
	"iter"
	"time"
)

// Deletion is a DELETE: first an intent, written before it is sent, then history.
type Deletion struct {
	Record
	ResourceVersion string    `cbor:"20,keyasint,omitempty"`
	At              time.Time `cbor:"21,keyasint"`
	// Manifest is the object as JSON, for the kinds that can be restored.
	Manifest []byte `cbor:"22,keyasint,omitempty"`
}

// Begin stages the intent to delete, and spends one of the budget on it.
func (s *Store) Begin(d Deletion) {
	value := encode(d)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage(intentBucket, d.key(), value)
	s.stageSpend(s.budget.add(d.At, 1))
}

// Abandon withdraws an intent that deleted nothing, and gives its budget back.
func (s *Store) Abandon(d Deletion) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage(intentBucket, d.key(), nil)
	s.stageSpend(s.budget.add(d.At, -1))
}

// Complete turns an intent into history.
func (s *Store) Complete(d Deletion) {
	d.ResourceVersion = ""
	value := encode(d)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage(intentBucket, d.key(), nil)
	s.stage(historyPrefix+d.Kind, string(timeKey(d.At))+d.UID, value)
}

// Intents yields the DELETEs on disk whose outcome is not known.
func (s *Store) Intents() iter.Seq2[Deletion, error] { return scan[Deletion](s, intentBucket, nil) }
