package store

import (
	"bytes"
	"encoding/binary"
	"iter"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
)

// HistoryLimit is the most bytes of history kept for each kind, so that a flood of one cannot push out another's.
const HistoryLimit = 32 << 20

func timeKey(t time.Time) []byte {
	if t.Before(time.Unix(0, 0)) {
		t = time.Unix(0, 0)
	}
	return binary.BigEndian.AppendUint64(nil, uint64(t.UnixNano()))
}

// cutoff is the time before which history has expired.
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
	s.touch()
}

func (s *Store) trimHistory(w *writer) error {
	cutoff := timeKey(s.cutoff())
	for bucket, size := range w.historyBytes {
		var doomed [][]byte
		cursor := w.tx.Bucket([]byte(bucket)).Cursor()
		for key, sealed := cursor.First(); key != nil && (size > HistoryLimit || bytes.Compare(key, cutoff) < 0); key, sealed = cursor.Next() {
			doomed, size = append(doomed, bytes.Clone(key)), size-int64(len(key)+len(sealed))
		}
		if len(doomed) == 0 {
			continue
		}
		for _, key := range doomed {
			if err := w.set(bucket, key, nil); err != nil {
				return err
			}
		}
		// The meta bucket notes, under the bucket's name, up to when its history is gone.
		last := time.Unix(0, int64(binary.BigEndian.Uint64(doomed[len(doomed)-1])))
		if err := w.set(metaBucket, []byte(bucket), encode(last)); err != nil {
			return err
		}
	}
	return nil
}

// History yields the deletions of one kind since the given time, oldest first.
func (s *Store) History(kind string, since time.Time) iter.Seq2[Deletion, error] {
	return scan[Deletion](s, historyPrefix+kind, timeKey(later(since, s.cutoff())))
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

// HistoryStart is the time since which a kind's history is complete.
func (s *Store) HistoryStart(kind string) (start time.Time, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		created, err := readMeta[time.Time](tx, createdKey)
		start = later(created, s.cutoff())
		if err != nil || tx.Bucket([]byte(metaBucket)).Get([]byte(historyPrefix+kind)) == nil {
			return err
		}
		trimmed, err := readMeta[time.Time](tx, historyPrefix+kind)
		start = later(start, trimmed)
		return err
	})
	return start, err
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func countHistory(sizes map[string]int64, bucket string, bytes int) {
	if strings.HasPrefix(bucket, historyPrefix) {
		sizes[bucket] += int64(bytes)
	}
}
