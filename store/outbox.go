package store

import "iter"

// The outbox holds the deletions that have yet to be written to the audit trail. An entry
// is written in the same transaction as its entry in the history, and it never expires.

// Outbox yields the outbox's entries on disk, oldest first. They have no manifests.
func (s *Store) Outbox() iter.Seq2[Deletion, error] {
	return scanDeletions(s, outboxBucket, nil, storedDeletion.withoutManifest)
}

// Delivered stages the removal of an entry from the outbox.
func (s *Store) Delivered(d Deletion) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage(outboxBucket, string(append(timeKey(d.At), d.UID...)), nil)
}
