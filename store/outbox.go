package store

import (
	"iter"
	"slices"
	"strconv"

	bolt "go.etcd.io/bbolt"
)

// The outbox holds the deletions that have yet to be written to the audit trail. An entry
// is written in the same transaction as its entry in the history, and it never expires.

// OutboxLimit is the number of bytes in the outbox from which it counts as full.
const OutboxLimit = 32 << 20

// OutboxSize describes the part of the outbox that is on disk.
type OutboxSize struct{ Entries, Bytes int }

// add counts a record that is written if sign is 1, or removed if it is -1.
func (size *OutboxSize) add(bucket string, sign, bytes int) {
	if bucket == outboxBucket {
		size.Entries, size.Bytes = size.Entries+sign, size.Bytes+sign*bytes
	}
}

func (d Deletion) outboxKey() string { return string(append(timeKey(d.At), d.UID...)) }

// Outbox yields the entries on disk that have not been delivered, oldest first. They have no manifests.
func (s *Store) Outbox() iter.Seq2[Deletion, error] {
	return func(yield func(Deletion, error) bool) {
		// Under writeMu, a removal is either staged or on disk.
		s.writeMu.Lock()
		s.mu.Lock()
		delivered := deliveredKeys(s.staged)
		s.mu.Unlock()
		s.writeMu.Unlock()
		for d, err := range scanDeletions(s, outboxBucket, nil, storedDeletion.withoutManifest) {
			if _, isDelivered := slices.BinarySearch(delivered, d.outboxKey()); !isDelivered && !yield(d, err) {
				return
			}
		}
	}
}

// Delivered stages the removal of an entry from the outbox.
func (s *Store) Delivered(d Deletion) { s.change(outboxBucket, d.outboxKey(), nil) }

// deliveredKeys returns the sorted keys that the changes remove from the outbox.
func deliveredKeys(changes map[bucketKey][]byte) (keys []string) {
	for at, value := range changes {
		if at.bucket == outboxBucket && value == nil {
			keys = append(keys, at.key)
		}
	}
	slices.Sort(keys)
	return keys
}

// setReserve writes about 128 KiB or, if value is nil, gives them up. bbolt needs free pages even to remove a key, so
// without a reserve, an outbox that has filled the disk could never be emptied. Giving the reserve up always works,
// because it rewrites only the pages that every transaction rewrites, and so leaves free for the next.
func setReserve(w *writer, value []byte) error {
	const records = 64
	changes := map[bucketKey][]byte{}
	for i := range records {
		changes[bucketKey{reserveBucket, strconv.Itoa(i)}] = value
	}
	return w.setAll(changes)
}

// keepReserve follows a write that has succeeded. If there is no room, it tries again after the next.
func (s *Store) keepReserve() {
	// Two such records fit in a page, so the reserve needs no pages in a row.
	const size = 1800
	_ = s.update(s.db.Load(), func(w *writer) error { return setReserve(w, encode(make([]byte, size))) })
}

func hasReserve(tx *bolt.Tx) bool { return sealedValue(tx, reserveBucket, []byte("0")) != nil }

// removeDelivered follows a write that has failed, perhaps because the outbox has filled the disk.
// It writes the outbox's removals alone, and a few at a time, so that each makes room for the next.
func (s *Store) removeDelivered(batch map[bucketKey][]byte) {
	const keysAtOnce = 256
	db, delivered := s.db.Load(), deliveredKeys(batch)
	if db == nil || len(delivered) == 0 {
		return
	}
	_ = s.update(db, func(w *writer) error { return setReserve(w, nil) }) // guard: outbox-reserve
	for keys := range slices.Chunk(delivered, keysAtOnce) {
		removals := map[bucketKey][]byte{}
		for _, key := range keys {
			removals[bucketKey{outboxBucket, key}] = nil
		}
		if s.update(db, func(w *writer) error { return w.setAll(removals) }) != nil {
			return
		}
	}
}
