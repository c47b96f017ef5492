package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// lockTimeout is how long to wait for the file lock. It is long enough for a previous
// daemon to finish flushing, or for a command to finish reading the file.
const lockTimeout = 4 * time.Second

func newStore(path string, options Options) *Store {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if options.Now == nil {
		options.Now = time.Now
	}
	return &Store{
		path: path, options: options, changed: make(chan struct{}, 1),
		staged: map[bucketKey][]byte{}, historyBytes: map[string]int64{},
	}
}

// Open opens the store at path, or creates it. If the file is damaged, Open renames it and starts an empty store.
func Open(path string, options Options) (*Store, error) {
	s := newStore(path, options)
	err := s.openChecked(everything)
	if db := s.db.Swap(nil); db != nil {
		err = errors.Join(err, db.Close())
	}
	switch {
	case errors.Is(err, ErrDamaged):
		s.budget = slidingWindow{}
		err = s.replaceDamaged(err)
	case err == nil || errors.Is(err, fs.ErrNotExist):
		err = s.openForWriting()
	}
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", path, err)
	}
	if err := s.loadRecent(); err != nil {
		s.options.Log.Warn("cannot count the last hour's deletions, so gleaner_recent_deletions is too low", "error", err)
	}
	return s, nil
}

// OpenReadOnly opens a store that no daemon has locked. It never changes the file.
func OpenReadOnly(path string) (*Store, error) { return openReadOnly(path, everything) }

// OpenToLookUp is OpenReadOnly for a caller that reads only a few records. It is quick however large the file is,
// because it checks a record only when that record is read. It does not notice a record that has been lost.
func OpenToLookUp(path string) (*Store, error) { return openReadOnly(path, onlyBranches) }

func openReadOnly(path string, check extent) (*Store, error) {
	s := newStore(path, Options{})
	if err := s.openChecked(check); err != nil {
		return nil, errors.Join(fmt.Errorf("store %s: %w", path, err), s.Close())
	}
	return s, nil
}

// openChecked opens the file read-only and checks its pages and records. It opens read-only
// because bbolt loads the freelist, without checking it, whenever it opens a file for writing.
func (s *Store) openChecked(check extent) error {
	info, err := os.Stat(s.path)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("not a regular file")
	case info.Size() == 0:
		s.options.Log.Warn("the store file is empty, so it is new or was truncated; all grace timers start now",
			"path", s.path)
		return fs.ErrNotExist
	}
	err = recoverDamage(func() error {
		db, err := bolt.Open(s.path, 0o600, &bolt.Options{ReadOnly: true, Timeout: lockTimeout})
		if err != nil {
			return err
		}
		s.db.Store(db)
		if err := checkPages(s.path, db.Info().PageSize, check); err != nil { // guard: store-pages
			return err
		}
		return db.View(func(tx *bolt.Tx) error { return s.checkRecords(tx, check) })
	})
	var errno syscall.Errno
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return ErrLocked
	case err == nil, errors.Is(err, ErrNewer), errors.Is(err, ErrDamaged), errors.As(err, &errno):
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

// checkRecords verifies every checksum and the digest, and loads the budget and the history sizes into memory.
func (s *Store) checkRecords(tx *bolt.Tx, check extent) error {
	if isBlank(tx) {
		return nil
	}
	version, err := readMeta[uint64](tx, versionKey)
	if err != nil {
		return err
	}
	if version > formatVersion { // guard: store-newer-format
		return fmt.Errorf("%w (format %d; this one reads up to %d)", ErrNewer, version, formatVersion)
	}
	digest, err := readMeta[uint64](tx, digestKey)
	if err != nil || check == onlyBranches {
		return err
	}
	unreleased := 0
	err = tx.ForEach(func(name []byte, b *bolt.Bucket) error {
		bucket := string(name)
		return b.ForEach(func(key, sealed []byte) error {
			sum, err := verifyChecksum(bucket, key, sealed)
			if err != nil || (bucket == metaBucket && string(key) == digestKey) {
				return err
			}
			unreleased += len(sealed)
			if unreleased > 4<<20 {
				unreleased = 0
				releaseMemory(tx)
			}
			digest -= uint64(sum)
			addHistoryBytes(s.historyBytes, bucket, len(key)+len(sealed))
			s.stats.Outbox.add(bucket, 1, len(key)+len(sealed))
			if bucket == budgetBucket {
				return s.budget.load(key, sealed)
			}
			return nil
		})
	})
	if err == nil && digest != 0 { // guard: store-digest
		return fmt.Errorf("%w: its records do not add up to their digest", ErrDamaged)
	}
	return err
}

func (s *Store) openForWriting() error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	before, statErr := os.Stat(s.path)
	db, err := bolt.Open(s.path, 0o600, &bolt.Options{
		Timeout: lockTimeout, FreelistType: bolt.FreelistMapType, NoSync: s.options.NoSync, NoGrowSync: s.options.NoSync,
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return ErrLocked
	}
	if err != nil {
		if statErr != nil || before.Size() == 0 {
			// A full disk can leave a new file half written. Remove the file, or the next attempt would report it as damaged.
			_ = os.Remove(s.path)
		}
		return err
	}
	err = s.update(db, func(w *writer) error {
		s.mu.Lock()
		s.stats.Bytes = w.tx.Size()
		s.mu.Unlock()
		if isBlank(w.tx) {
			return errors.Join(
				w.set(metaBucket, []byte(versionKey), encode[uint64](formatVersion)),
				w.set(metaBucket, []byte(createdKey), encode(s.options.Now())))
		}
		if err := w.migrate(); err != nil {
			return err
		}
		return s.trimHistory(w)
	})
	if err == nil {
		s.file, err = os.Stat(s.path)
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	s.db.Store(db)
	return nil
}

// replaceDamaged renames a damaged file and starts an empty one. The budget counts in memory carry over.
func (s *Store) replaceDamaged(cause error) error {
	aside := s.path + ".damaged-" + s.options.Now().UTC().Format("20060102T150405.000")
	if err := os.Rename(s.path, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if db := s.db.Swap(nil); db != nil {
		// Close in the background: a panic inside bbolt can leave its locks held, and Close would then block forever.
		go func() { _ = db.Close() }()
	}
	s.options.Log.Error("the store is damaged; moved it aside and started empty, so all grace timers restart",
		"path", s.path, "movedTo", aside, "error", cause)
	s.historyBytes = map[string]int64{}
	s.mu.Lock()
	s.stats.Resets++
	s.stats.Outbox = OutboxSize{}
	for _, spent := range s.budget.seconds {
		s.stageCount(spent)
	}
	s.mu.Unlock()
	return s.openForWriting()
}

// restoreIfRemoved notices that the open file is no longer at its path.
// Writes to it would still succeed, and be lost at the next start.
func (s *Store) restoreIfRemoved() error {
	current, err := os.Stat(s.path)
	switch {
	case err == nil && os.SameFile(current, s.file):
		return nil
	case err == nil:
		return errors.New("another file has taken its place; restart gleaner to use that file")
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	removed, partial := s.db.Load(), s.path+".partial"
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	if err := removed.View(func(tx *bolt.Tx) error { return tx.CopyFile(partial, 0o600) }); err != nil {
		return errors.Join(errors.New("the file has been removed, and cannot be written again"), err, os.Remove(partial))
	}
	if err := os.Rename(partial, s.path); err != nil {
		return err
	}
	if err := s.openForWriting(); err != nil {
		// The next write tries all of this again.
		return errors.Join(err, os.Remove(s.path))
	}
	s.options.Log.Error("the store's file was removed while gleaner had it open; gleaner has written it again, "+
		"so stop gleaner first if you mean to discard it", "path", s.path)
	s.mu.Lock()
	s.stats.WriteErrors++
	s.mu.Unlock()
	return removed.Close()
}
