package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"
)

// restoreIfRemoved notices that the open file is no longer at its path. Writes to it would still succeed, and be lost at the next start.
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
	s.options.Log.Error("the store's file was removed while gleaner had it open; gleaner has written it again, so stop gleaner first if you mean to discard it", "path", s.path)
	s.mu.Lock()
	s.stats.WriteErrors++
	s.mu.Unlock()
	return removed.Close()
}
