package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// recoverDamage calls f, and converts a panic or a SIGBUS into ErrDamaged. bbolt causes both on a damaged file.
func recoverDamage(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	return f()
}

// writer is a write transaction that keeps the digest, and the sizes of the history and the outbox, up to date.
type writer struct {
	tx           *bolt.Tx
	digest       uint64
	historyBytes map[string]int64
	outbox       OutboxSize
}

// update changes the sizes in memory only if the transaction succeeds.
func (s *Store) update(db *bolt.DB, f func(*writer) error) error {
	w := &writer{historyBytes: maps.Clone(s.historyBytes), outbox: s.Stats().Outbox}
	err := recoverDamage(func() error {
		return db.Update(func(tx *bolt.Tx) (err error) {
			w.tx = tx
			if !isBlank(tx) {
				w.digest, err = readMeta[uint64](tx, digestKey)
				if err != nil {
					return err
				}
			}
			if err := f(w); err != nil {
				return err
			}
			key := []byte(digestKey)
			return tx.Bucket([]byte(metaBucket)).Put(key, seal(metaBucket, key, encode(w.digest)))
		})
	})
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.historyBytes, s.stats.Outbox = w.historyBytes, w.outbox
	}
	return err
}

// isBlank reports whether bbolt has just created the file, and nothing has been written to it yet.
func isBlank(tx *bolt.Tx) bool {
	first, _ := tx.Cursor().First()
	return first == nil && tx.ID() <= 2
}

// setAll sorts the keys: bbolt splits pages only at commit, so inserting out of order takes quadratic time.
func (w *writer) setAll(changes map[bucketKey][]byte) error {
	byKey := func(a, b bucketKey) int { return strings.Compare(a.key, b.key) }
	for _, at := range slices.SortedFunc(maps.Keys(changes), byKey) {
		if err := w.set(at.bucket, []byte(at.key), changes[at]); err != nil {
			return err
		}
	}
	return nil
}

// set writes body under key, or deletes the key if body is nil.
func (w *writer) set(bucket string, key, body []byte) error {
	b, err := w.tx.CreateBucketIfNotExists([]byte(bucket))
	if err != nil {
		return err
	}
	// Fill pages almost completely: keys mostly arrive in order, so a page rarely grows after it is split.
	b.FillPercent = 0.9
	if old := b.Get(key); old != nil {
		sum, err := verifyChecksum(bucket, key, old)
		if err != nil {
			return err
		}
		w.digest -= uint64(sum)
		addHistoryBytes(w.historyBytes, bucket, -len(key)-len(old))
		w.outbox.add(bucket, -1, len(key)+len(old))
	}
	if body == nil {
		return b.Delete(key)
	}
	sealed := seal(bucket, key, body)
	w.digest += uint64(binary.BigEndian.Uint32(sealed))
	addHistoryBytes(w.historyBytes, bucket, len(key)+len(sealed))
	w.outbox.add(bucket, 1, len(key)+len(sealed))
	return b.Put(key, sealed)
}

func (s *Store) view(f func(*bolt.Tx) error) error {
	db := s.db.Load()
	if db == nil {
		return fmt.Errorf("store %s is not open", s.path)
	}
	if err := recoverDamage(func() error {
		return db.View(func(tx *bolt.Tx) error {
			defer releaseMemory(tx)
			return f(tx)
		})
	}); err != nil {
		return fmt.Errorf("reading store %s: %w", s.path, err)
	}
	return nil
}

// scan yields a bucket's values, starting at the key from. It reads them in short transactions,
// because an open read transaction prevents the file from growing, which would block every write.
func scan[T value](s *Store, bucket string, from []byte) iter.Seq2[T, error] {
	const chunkBytes = 1 << 18
	return func(yield func(T, error) bool) {
		var chunk []T
		for next, more := from, true; more; {
			chunk, more = chunk[:0], false
			err := s.view(func(tx *bolt.Tx) error {
				b := tx.Bucket([]byte(bucket))
				if b == nil {
					return nil
				}
				cursor, size := b.Cursor(), 0
				for key, sealed := cursor.Seek(next); key != nil; key, sealed = cursor.Next() {
					if size > chunkBytes {
						next, more = bytes.Clone(key), true
						break
					}
					v, err := decode[T](bucket, key, sealed)
					if err != nil {
						return err
					}
					chunk, size = append(chunk, v), size+len(sealed)
				}
				return nil
			})
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, v := range chunk {
				if !yield(v, nil) {
					return
				}
			}
		}
	}
}
