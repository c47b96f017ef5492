// Package store keeps pending deletions, the delete budget, the history and the audit trail's outbox in
// one bbolt file. It never talks to the API server.
//
// Changes are staged in memory, and Flush writes them in one transaction.
package store

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Callers can test for these errors with errors.Is.
var (
	ErrLocked  = errors.New("locked by another process")
	ErrNewer   = errors.New("written by a newer gleaner")
	ErrDamaged = errors.New("damaged")
)

// Options configures a Store. The zero value works.
type Options struct {
	Log *slog.Logger
	Now func() time.Time
	// Retention is how long history is kept. Zero keeps it until HistoryLimit is reached.
	Retention time.Duration
	// Spacing is the minimum time between two writes. Under load, it batches more changes into
	// each write. An idle store writes immediately.
	Spacing time.Duration
	// Outbox has Complete also keep each deletion in the outbox, until Delivered is called for it.
	Outbox bool
	// NoSync skips fsync. The store then survives a killed process, but not a power failure.
	NoSync bool
}

// Stats describes a Store's health.
type Stats struct {
	Bytes int64
	// Staged is the number of changes that are waiting for Flush.
	Staged int
	// Failing is true if the last write failed.
	Failing     bool
	WriteErrors int
	// Resets counts the damaged files that were moved aside.
	Resets int
	Outbox OutboxSize
	// OutboxFull is true if Complete adds to the outbox, and that has reached OutboxLimit.
	OutboxFull bool
}

// Store is safe for concurrent use.
type Store struct {
	path    string
	options Options
	db      atomic.Pointer[bolt.DB]
	changed chan struct{}

	// writeMu allows one Flush at a time to write. The calls that wait for the lock share the next transaction.
	writeMu      sync.Mutex
	flushed      uint64 // the serial of the last change that is on disk
	lastWrite    time.Time
	historyBytes map[string]int64
	// unreleased counts the keys that have been written since releaseMemory.
	unreleased int
	// file is the file that is open for writing.
	file os.FileInfo

	mu     sync.Mutex
	staged map[bucketKey][]byte // a nil value deletes the key
	serial uint64               // incremented by every change
	budget slidingWindow
	recent recentRemovals
	stats  Stats
}

type bucketKey struct{ bucket, key string }

// change stages one change. A nil value deletes the key.
func (s *Store) change(bucket, key string, value []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stage(bucket, key, value)
}

// stage is called with mu held.
func (s *Store) stage(bucket, key string, value []byte) {
	s.staged[bucketKey{bucket, key}] = value
	s.markChanged()
}

func (s *Store) markChanged() {
	s.serial++
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// MaxStaged is how many changes a caller should let gather before it flushes. Linux maps 64 KiB of the file around each
// key that a write touches, so this bounds the memory that a write takes.
const MaxStaged = 512

// Changed signals that there is something to flush.
func (s *Store) Changed() <-chan struct{} { return s.changed }

// Stats returns the store's current health.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Staged = len(s.staged)
	stats.OutboxFull = s.options.Outbox && stats.Outbox.Bytes >= OutboxLimit
	return stats
}

// Flush returns nil once every change made before the call is on disk. After a failure the changes stay staged. If the
// error is ErrDamaged, the file has been replaced with an empty one, and the caller must record again what it needs.
func (s *Store) Flush() error {
	s.mu.Lock()
	wanted := s.serial
	s.mu.Unlock()

	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if s.flushed >= wanted {
		return nil
	}
	time.Sleep(s.options.Spacing - time.Since(s.lastWrite))
	s.lastWrite = time.Now()
	s.mu.Lock()
	batch, serial := s.staged, s.serial
	s.staged = map[bucketKey][]byte{}
	s.mu.Unlock()

	size, err := s.commit(batch)
	if errors.Is(err, ErrDamaged) {
		err = errors.Join(err, s.replaceDamaged(err))
	}
	if err != nil {
		s.removeDelivered(batch) // guard: outbox-makes-room
		s.dropNeedlessRemovals(batch)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Failing = err != nil
	if err != nil {
		s.stats.WriteErrors++
		maps.Copy(batch, s.staged)
		s.staged = batch
		s.markChanged()
		return fmt.Errorf("writing store %s: %w", s.path, err)
	}
	s.flushed, s.stats.Bytes = serial, size
	return nil
}

func (s *Store) commit(batch map[bucketKey][]byte) (size int64, err error) {
	if s.db.Load() == nil {
		if err := s.openForWriting(); err != nil {
			return 0, err
		}
	}
	err = s.restoreIfRemoved() // guard: store-removed
	if err != nil {
		return 0, err
	}
	var lacksReserve bool
	err = s.update(s.db.Load(), func(w *writer) error {
		lacksReserve = s.options.Outbox && !hasReserve(w.tx)
		// Releasing memory causes page faults in the next write, so not every small write does it.
		if s.unreleased += len(batch); s.unreleased > MaxStaged/4 {
			releaseMemory(w.tx)
			s.unreleased = len(batch)
		}
		if err := w.setAll(batch); err != nil {
			return err
		}
		size = w.tx.Size()
		return s.trimHistory(w)
	})
	if err == nil && lacksReserve {
		s.keepReserve()
	}
	return size, err
}

// dropNeedlessRemovals forgets the removal of keys that never reached the disk. Otherwise,
// while writes fail, every object that comes and goes would stay in memory.
func (s *Store) dropNeedlessRemovals(batch map[bucketKey][]byte) {
	if s.db.Load() == nil {
		// The next write will begin a new file.
		maps.DeleteFunc(batch, func(_ bucketKey, value []byte) bool { return value == nil })
		return
	}
	// If the file cannot be read either, the removals stay.
	_ = s.view(func(tx *bolt.Tx) error {
		maps.DeleteFunc(batch, func(at bucketKey, value []byte) bool {
			return value == nil && sealedValue(tx, at.bucket, []byte(at.key)) == nil
		})
		return nil
	})
}

// Close closes and unlocks the file. It does not flush staged changes.
func (s *Store) Close() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if db := s.db.Load(); db != nil {
		return db.Close()
	}
	return nil
}
