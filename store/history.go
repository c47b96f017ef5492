package store

import (
	"encoding/binary"
	"iter"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
)

// HistoryLimit is the maximum number of bytes of history kept for each kind. The limit is
// per kind so that many deletions of one kind cannot evict the history of another.
const HistoryLimit = 32 << 20

func timeKey(t time.Time) []byte {
	if t.Before(time.Unix(0, 0)) {
		t = time.Unix(0, 0)
	}
	return binary.BigEndian.AppendUint64(nil, uint64(t.UnixNano()))
}

// cutoff returns the time before which history entries have expired.
func (s *Store) cutoff() time.Time {
	if s.options.Retention == 0 {
		return time.Time{}
	}
	return s.options.Now().Add(-s.options.Retention)
}

// Expire makes the next Flush drop expired history, even if nothing else has changed.
func (s *Store) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markChanged()
}

// History yields the deletions of one kind since the given time, oldest first.
func (s *Store) History(kind string, since time.Time) iter.Seq2[Deletion, error] {
	return scanDeletions(s, historyPrefix+kind, timeKey(later(since, s.cutoff())), storedDeletion.whole)
}

// HistoryWithoutManifests is History for a caller that needs no manifest.
func (s *Store) HistoryWithoutManifests(kind string, since time.Time) iter.Seq2[Deletion, error] {
	return scanDeletions(s, historyPrefix+kind, timeKey(later(since, s.cutoff())), storedDeletion.withoutManifest)
}

// HistoryKinds lists the kinds that have had a deletion.
func (s *Store) HistoryKinds() (kinds []string, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, _ *bolt.Bucket) error {
			if kind, ok := strings.CutPrefix(string(name), historyPrefix); ok {
				kinds = append(kinds, kind)
			}
			return nil
		})
	})
	return kinds, err
}

// HistoryStart returns the time since which a kind's history is complete.
func (s *Store) HistoryStart(kind string) (start time.Time, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		created, err := readMeta[time.Time](tx, createdKey)
		start = later(created, s.cutoff())
		for _, key := range []string{historyPrefix + kind, resumedKey} {
			if err == nil && sealedValue(tx, metaBucket, []byte(key)) != nil {
				var at time.Time
				at, err = readMeta[time.Time](tx, key)
				start = later(start, at)
			}
		}
		return err
	})
	return start, err
}

// trimmedUntil returns the time up to which entries of a kind's history may have been dropped, or zero.
func (s *Store) trimmedUntil(kind string) (until time.Time, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		newest, err := get[time.Time](tx, metaBucket, []byte(historyPrefix+kind))
		if newest != nil {
			until = *newest
		}
		return err
	})
	return until, err
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func addHistoryBytes(sizes map[string]int64, bucket string, bytes int) {
	if strings.HasPrefix(bucket, historyPrefix) {
		sizes[bucket] += int64(bytes)
	}
}
