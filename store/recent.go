package store

import (
	"slices"
	"time"
)

// recentWindow is how long a deletion counts as recent.
const recentWindow = time.Hour

// reasonWithOwner is the reason of the history's entries that were no DELETE of their own.
const reasonWithOwner = "with-owner"

// recentRemovals sums up the history for each second.
type recentRemovals struct {
	seconds []removedAt // oldest first
}

type removedAt struct {
	at time.Time
	Removed
}

func (r *recentRemovals) add(at time.Time, removed Removed) {
	at = at.Truncate(time.Second)
	i, found := slices.BinarySearchFunc(r.seconds, at, func(s removedAt, at time.Time) int { return s.at.Compare(at) })
	if !found {
		r.seconds = slices.Insert(r.seconds, i, removedAt{at: at})
	}
	r.seconds[i].Add(removed)
}

// RecentDeletions sums up the entries that the history has gained in the last hour. Its Objects include any that the
// history has had to drop since. It reads nothing from disk.
func (s *Store) RecentDeletions() (total Removed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expireRecent()
	for _, second := range s.recent.seconds {
		// An unconfirmed DELETE can be taken from a second for which the budget has no count.
		second.Objects = max(second.Objects, 0)
		total.Add(second.Removed)
	}
	return total
}

// expireRecent is called with mu held.
func (s *Store) expireRecent() {
	oldest := s.options.Now().Add(-recentWindow).Truncate(time.Second)
	for len(s.recent.seconds) > 0 && s.recent.seconds[0].at.Before(oldest) {
		s.recent.seconds = s.recent.seconds[1:]
	}
}

// loadRecent counts the deletions of earlier runs. If the history lacks a part of the hour, the DELETEs are counted
// from the budget, which is never trimmed, and only what went with them from the history.
func (s *Store) loadRecent() error {
	since := s.options.Now().Add(-recentWindow)
	kinds, err := s.HistoryKinds()
	if err != nil {
		return err
	}
	isWhole := true
	for _, kind := range kinds {
		trimmed, err := s.trimmedUntil(kind)
		if err != nil {
			return err
		}
		isWhole = isWhole && trimmed.Before(since)
	}
	for _, kind := range kinds {
		for d, err := range s.HistoryWithoutManifests(kind, since) {
			if err != nil {
				return err
			}
			removed := d.Removed()
			if !isWhole && d.Reason != reasonWithOwner {
				removed.Objects = 0
			}
			s.recent.add(d.At, removed)
		}
	}
	if isWhole {
		return nil
	}
	for _, spent := range s.budget.seconds {
		s.recent.add(time.Unix(spent.second, 0), Removed{Objects: spent.count})
	}
	// The budget is also charged for a DELETE whose outcome is unknown.
	for d, err := range s.Intents() {
		if err != nil {
			return err
		}
		s.recent.add(d.At, Removed{Objects: -1})
	}
	return nil
}
