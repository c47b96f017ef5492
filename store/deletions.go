package store

import (
	"bytes"
	"compress/gzip"
	"io"
	"iter"
	"time"
)

// Deletion describes one DELETE request. It is stored as an intent before the request
// is sent, and moves to the history once the object is known to be deleted.
type Deletion struct {
	Record
	ResourceVersion string    `cbor:"20,keyasint,omitempty"`
	At              time.Time `cbor:"21,keyasint"`
	// Manifest is the object as JSON. It is set only for the kinds that can be restored.
	Manifest []byte `cbor:"22,keyasint,omitempty"`
	// FailureReason is what the status of a failed workload gave as the cause. It may be empty.
	FailureReason string `cbor:"26,keyasint,omitempty" json:",omitempty"`
	// Archive is the URL of the workload's archive, or empty.
	Archive string `cbor:"27,keyasint,omitempty" json:",omitempty"`
	// Comebacks is that of the deleted Job's Note.
	Comebacks int `cbor:"28,keyasint,omitempty" json:",omitempty"`
	// Cascade holds the objects that Kubernetes deletes with this one. Only an intent has them.
	// In the history they are entries of their own.
	Cascade []Deletion `cbor:"25,keyasint,omitempty" json:"Along,omitempty"`
}

// Begin stages the intent to delete an object, and charges one delete to the budget.
func (s *Store) Begin(d Deletion) {
	value := encode(d.stored())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage(intentBucket, d.key(), value)
	s.stageCount(s.budget.add(d.At, 1))
}

// Abandon stages the removal of an intent that deleted nothing, and refunds its charge to the budget.
func (s *Store) Abandon(d Deletion) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage(intentBucket, d.key(), nil)
	s.stageCount(s.budget.add(d.At, -1))
}

// Complete stages the move of an intent to the history.
func (s *Store) Complete(d Deletion) {
	entries := append([]Deletion{d}, d.Cascade...)
	values, forOutbox := make([][]byte, len(entries)), make([][]byte, len(entries))
	for i, entry := range entries {
		entry.At, entry.ResourceVersion, entry.Cascade = d.At, "", nil
		values[i] = encode(entry.stored())
		if s.options.Outbox {
			entry.Manifest = nil
			forOutbox[i] = encode(entry.stored())
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage(intentBucket, d.key(), nil)
	s.recent.add(d.At, len(entries))
	s.expireRecent()
	for i, entry := range entries {
		key := append(timeKey(d.At), entry.UID...)
		s.stage(historyPrefix+entry.Kind, string(key), values[i])
		s.stage(latestPrefix+entry.Kind, entry.latestKey(), encode(key))
		if s.options.Outbox {
			s.stage(outboxBucket, string(key), forOutbox[i]) // guard: audit-outbox
		}
	}
}

// Intents yields the unconfirmed DELETEs on disk: those whose outcome is not yet known.
func (s *Store) Intents() iter.Seq2[Deletion, error] {
	return scanDeletions(s, intentBucket, nil, storedDeletion.whole)
}

// storedDeletion is a Deletion as it is on disk. JSON spends six bytes on a control character, so
// a manifest that is full of escapes is compressed. No manifest then takes much more room than its object.
type storedDeletion struct {
	Deletion
	// Gzipped is set in place of Manifest.
	Gzipped []byte `cbor:"23,keyasint,omitempty"`
}

func (d Deletion) stored() storedDeletion {
	const minEscapes, maxBytesPerEscape = 1000, 20
	d.Record, d.At = d.storable(), storable(d.At)
	if escapes := bytes.Count(d.Manifest, []byte(`\`)); escapes < max(minEscapes, len(d.Manifest)/maxBytesPerEscape) {
		return storedDeletion{Deletion: d}
	}
	var gzipped bytes.Buffer
	// Writing to a bytes.Buffer cannot fail.
	w := gzip.NewWriter(&gzipped)
	_, _ = w.Write(d.Manifest)
	_ = w.Close()
	d.Manifest = nil
	return storedDeletion{d, gzipped.Bytes()}
}

func (d storedDeletion) whole() (Deletion, error) {
	if d.Gzipped == nil {
		return d.Deletion, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(d.Gzipped))
	if err == nil {
		d.Manifest, err = io.ReadAll(r)
	}
	return d.Deletion, err
}

func (d storedDeletion) withoutManifest() (Deletion, error) {
	d.Manifest = nil
	return d.Deletion, nil
}

func scanDeletions(
	s *Store, bucket string, from []byte, unpack func(storedDeletion) (Deletion, error),
) iter.Seq2[Deletion, error] {
	return func(yield func(Deletion, error) bool) {
		for stored, err := range scan[storedDeletion](s, bucket, from) {
			var d Deletion
			if err == nil {
				d, err = unpack(stored)
			}
			if !yield(d, err) {
				return
			}
		}
	}
}
