package admin

import (
	"iter"
	"slices"
	"time"

	"gleaner/store"
)

// history merges the kinds' histories by time. It holds only the next entry of each kind in memory.
func (s *Server) history(names []string, since time.Time) (rows iter.Seq2[store.Deletion, error], err error) {
	if len(names) == 0 {
		names, err = s.Store.HistoryKinds()
	}
	type head struct {
		row  store.Deletion
		err  error
		next func() (store.Deletion, error, bool)
	}
	return func(yield func(store.Deletion, error) bool) {
		var heads []*head
		advance := func(h *head) {
			var more bool
			h.row, h.err, more = h.next()
			if !more {
				heads = slices.DeleteFunc(heads, func(other *head) bool { return other == h })
			}
		}
		for _, name := range names {
			next, stop := iter.Pull2(s.Store.HistoryWithoutManifests(name, since))
			defer stop()
			heads = append(heads, &head{next: next})
			advance(heads[len(heads)-1])
		}
		for len(heads) > 0 {
			oldest := slices.MinFunc(heads, func(a, b *head) int { return a.row.At.Compare(b.row.At) })
			if !yield(oldest.row, oldest.err) {
				return
			}
			advance(oldest)
		}
	}, err
}

// historyStart returns the time since which the history of all the kinds is complete.
func (s *Server) historyStart(names []string) (latest time.Time, err error) {
	if len(names) == 0 {
		names, err = s.Store.HistoryKinds()
		// The empty name stands for a kind that has had no deletion.
		names = append(names, "")
	}
	for _, name := range names {
		start, err := s.Store.HistoryStart(name)
		if err != nil {
			return latest, err
		}
		if start.After(latest) {
			latest = start
		}
	}
	return latest, err
}
