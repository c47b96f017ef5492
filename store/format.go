package store

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/fxamacker/cbor/v2"
	bolt "go.etcd.io/bbolt"
)

// formatVersion must be incremented with any change that an older gleaner would misread.
// docs/reference/formats.md describes the format.
const formatVersion = 2

const (
	metaBucket    = "meta"
	pendingBucket = "pending"
	noteBucket    = "notes"
	intentBucket  = "intents"
	budgetBucket  = "budget"
	outboxBucket  = "outbox"
	runBucket     = "runs"
	reserveBucket = "reserve"
	historyPrefix = "history/"
	latestPrefix  = "latest/"

	versionKey = "version"
	createdKey = "created"
	lastRunKey = "run"
	// resumedKey holds when a replica last took the Lease back from another.
	resumedKey = "resumed"
	// digestKey holds the sum of all other checksums. The sum reveals a record that was lost,
	// or an old record that reappeared. A record's own checksum cannot detect either.
	digestKey = "digest"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	// The options are constant and valid, so EncMode and DecMode cannot fail.
	encoder, _ = cbor.EncOptions{Time: cbor.TimeRFC3339NanoUTC}.EncMode()
	decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
)

type value interface {
	Record | Note | Run | PolicyRecord | storedDeletion | Ref | []byte | uint64 | time.Time
}

func encode[T value](v T) []byte {
	data, err := encoder.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("store: cannot encode a %T, which should be impossible: %v", v, err))
	}
	return data
}

// storable clamps a time to the years that RFC 3339 can express, so that encoding it cannot fail.
func storable(t time.Time) time.Time {
	last := time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	switch {
	case t.After(last):
		return last
	case t.Before(time.Time{}):
		return time.Time{}
	}
	return t
}

// shorten replaces the end of a text that is longer than limit with a hash of the whole text.
// The API server accepts a Role whose name is longer than any key that bbolt accepts.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s%x", text[:256], sha256.Sum256([]byte(text)))
}

// get decodes the value of one key. It returns nil if there is none.
func get[T value](tx *bolt.Tx, bucket string, key []byte) (*T, error) {
	sealed := sealedValue(tx, bucket, key)
	if sealed == nil {
		return nil, nil
	}
	v, err := decode[T](bucket, key, sealed)
	return &v, err
}

func sealedValue(tx *bolt.Tx, bucket string, key []byte) []byte {
	if b := tx.Bucket([]byte(bucket)); b != nil {
		return b.Get(key)
	}
	return nil
}

func checksum(bucket string, key, body []byte) uint32 {
	sum := crc32.Checksum([]byte(bucket), castagnoli)
	return crc32.Update(crc32.Update(sum, castagnoli, key), castagnoli, body)
}

// seal returns body with its checksum in front. Every value is stored in this "sealed" form.
func seal(bucket string, key, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(body)), checksum(bucket, key, body)), body...)
}

// verifyChecksum returns the checksum of a stored value, or ErrDamaged if the value does not match its checksum.
func verifyChecksum(bucket string, key, sealed []byte) (uint32, error) {
	if len(sealed) < 4 {
		return 0, fmt.Errorf("%w: a record in %.40q is too short to hold a checksum", ErrDamaged, bucket)
	}
	if binary.BigEndian.Uint32(sealed) != checksum(bucket, key, sealed[4:]) { // guard: store-checksums
		return 0, fmt.Errorf("%w: a record in %.40q fails its checksum", ErrDamaged, bucket)
	}
	return binary.BigEndian.Uint32(sealed), nil
}

func decode[T value](bucket string, key, sealed []byte) (v T, err error) {
	if _, err := verifyChecksum(bucket, key, sealed); err != nil {
		return v, err
	}
	if err := decoder.Unmarshal(sealed[4:], &v); err != nil {
		return v, fmt.Errorf("%w: a record in %.40q: %w", ErrDamaged, bucket, err)
	}
	return v, nil
}

func readMeta[T value](tx *bolt.Tx, key string) (T, error) {
	return decode[T](metaBucket, []byte(key), sealedValue(tx, metaBucket, []byte(key)))
}
