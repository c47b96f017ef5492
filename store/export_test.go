package store

import (
	"iter"
	"time"
)

// History is HistoryWithoutManifests with the manifests, which gleaner itself reads only one at a time.
func (s *Store) History(kind string, since time.Time) iter.Seq2[Deletion, error] {
	return scanDeletions(s, historyPrefix+kind, timeKey(later(since, s.cutoff())), storedDeletion.whole)
}
