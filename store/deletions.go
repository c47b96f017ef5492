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
	// Exit is nil unless a failed Pod of the workload was left to tell how it ended.
	Exit *Exit `cbor:"40,keyasint,omitempty" json:",omitempty"`
	// Labels is nil if they are not known, as in an older entry. It is empty for an object that had none.
	Labels map[string]string `cbor:"41,keyasint,omitzero" json:",omitzero"`
	// Pods is how many Pods went with the object. It is nil if they were not counted.
	Pods *int `cbor:"42,keyasint,omitempty" json:",omitempty"`
	// ClaimBytes is the size of a bound claim. FreedBytes repeats it if the claim's volume is known to be erased with it.
	// The entry of a DELETE also holds the sizes of the claims that went with it and have no entry of their own.
	ClaimBytes int64 `cbor:"43,keyasint,omitempty" json:",omitempty"`
	FreedBytes int64 `cbor:"44,keyasint,omitempty" json:",omitempty"`
	// Archive is the URL of the workload's archive, or empty.
	Archive string `cbor:"27,keyasint,omitempty" json:",omitempty"`
	// Comebacks is that of the deleted Job's Note.
	Comebacks int `cbor:"28,keyasint,omitempty" json:",omitempty"`
	// Cascade holds the objects that Kubernetes deletes with this one. Only an intent has them.
	// In the history they are entries of their own.
	Cascade []Deletion `cbor:"25,keyasint,omitempty" json:"Along,omitempty"`
}

// Exit says how a failed Pod ended. Programs rely on its JSON field names.
type Exit struct {
	Pod       string `cbor:"1,keyasint,omitempty" json:"pod,omitempty"`
	PodReason string `cbor:"2,keyasint,omitempty" json:"podReason,omitempty"`
	Container string `cbor:"3,keyasint,omitempty" json:"container,omitempty"`
	ExitCode  int32  `cbor:"4,keyasint,omitempty" json:"exitCode,omitempty"`
	Reason    string `cbor:"5,keyasint,omitempty" json:"reason,omitempty"`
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
	s.recent.add(d.At, d.Removed())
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
