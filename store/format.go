package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"
	"runtime/debug"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
	bolt "go.etcd.io/bbolt"
)

// formatVersion rises with any change that an older gleaner would misread. docs/store.md describes the format.
const formatVersion = 1

const (
	metaBucket    = "meta"
	pendingBucket = "pending"
	intentBucket  = "intents"
	budgetBucket  = "budget"
	historyPrefix = "history/"

	versionKey = "version"
	createdKey = "created"
	// digestKey holds the sum of all other checksums. It shows a record that was
	// lost, or an old one that came back, which the record's own checksum cannot.
	digestKey = "digest"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// The options are constant and valid, so these cannot fail.
	encoder, _ = cbor.EncOptions{Time: cbor.TimeRFC3339NanoUTC}.EncMode()
	decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
)

type value interface {
	Record | Deletion | uint64 | time.Time
}

func encode[T value](v T) []byte {
	data, err := encoder.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("store: every %T can be encoded, yet: %v", v, err))
	}
	return data
}

func checksum(bucket string, key, body []byte) uint32 {
	sum := crc32.Checksum([]byte(bucket), castagnoli)
	return crc32.Update(crc32.Update(sum, castagnoli, key), castagnoli, body)
}

func seal(bucket string, key, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), checksum(bucket, key, body)), body...)
}

// verify returns a stored value's checksum, if the value matches it.
func verify(bucket string, key, sealed []byte) (uint32, error) {
	if len(sealed) < 4 || binary.BigEndian.Uint32(sealed) != checksum(bucket, key, sealed[4:]) {
		return 0, fmt.Errorf("%w: a record in %.40q fails its checksum", ErrDamaged, bucket)
	}
	return binary.BigEndian.Uint32(sealed), nil
}

func decode[T value](bucket string, key, sealed []byte) (v T, err error) {
	if _, err := verify(bucket, key, sealed); err != nil {
		return v, err
	}
	if err := decoder.Unmarshal(sealed[4:], &v); err != nil {
		return v, fmt.Errorf("%w: a record in %.40q: %w", ErrDamaged, bucket, err)
	}
	return v, nil
}

func readMeta[T value](tx *bolt.Tx, key string) (T, error) {
	var sealed []byte
	if b := tx.Bucket([]byte(metaBucket)); b != nil {
		sealed = b.Get([]byte(key))
	}
	return decode[T](metaBucket, []byte(key), sealed)
}

// guarded turns what bbolt does with a damaged file, a panic or a SIGBUS, into an error.
func guarded(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	return f()
}

// writer is a transaction that keeps the digest and the history's sizes true.
type writer struct {
	tx           *bolt.Tx
	digest       uint64
	historyBytes map[string]int64
}

func update(db *bolt.DB, historyBytes map[string]int64, f func(*writer) error) error {
	return guarded(func() error {
		return db.Update(func(tx *bolt.Tx) (err error) {
			w := &writer{tx: tx, historyBytes: historyBytes}
			if !isBlank(tx) {
				if w.digest, err = readMeta[uint64](tx, digestKey); err != nil {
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
}

// isBlank reports whether the file is as bbolt creates it.
func isBlank(tx *bolt.Tx) bool {
	first, _ := tx.Cursor().First()
	return first == nil && tx.ID() <= 2
}

// set writes body under key, or deletes the key if body is nil.
func (w *writer) set(bucket string, key, body []byte) error {
	b, err := w.tx.CreateBucketIfNotExists([]byte(bucket))
	if err != nil {
		return err
	}
	// Keys mostly arrive in order, so a page that has been split is seldom added to.
	b.FillPercent = 0.9
	if old := b.Get(key); old != nil {
		sum, err := verify(bucket, key, old)
		if err != nil {
			return err
		}
		w.digest -= uint64(sum)
		countHistory(w.historyBytes, bucket, -len(key)-len(old))
	}
	if body == nil {
		return b.Delete(key)
	}
	sealed := seal(bucket, key, body)
	w.digest += uint64(binary.BigEndian.Uint32(sealed))
	countHistory(w.historyBytes, bucket, len(key)+len(sealed))
	return b.Put(key, sealed)
}

func countHistory(sizes map[string]int64, bucket string, bytes int) {
	if strings.HasPrefix(bucket, historyPrefix) {
		sizes[bucket] += int64(bytes)
	}
}

func (s *Store) view(f func(*bolt.Tx) error) error {
	db := s.db.Load()
	if db == nil {
		return fmt.Errorf("store %s is not open", s.path)
	}
	if err := guarded(func() error {
		return db.View(func(tx *bolt.Tx) error {
			defer release(tx)
			return f(tx)
		})
	}); err != nil {
		return fmt.Errorf("reading store %s: %w", s.path, err)
	}
	return nil
}

// scan yields a bucket's values from the key from on. It reads them in short
// transactions, since an open one stops the file from growing, and with it every write.
func scan[T value](s *Store, bucket string, from []byte) iter.Seq2[T, error] {
	const chunkBytes = 1 << 18
	return func(yield func(T, error) bool) {
		for next, more := from, true; more; {
			var chunk []T
			more = false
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
