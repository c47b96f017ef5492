package store

import "time"

// recentWindow is how long a deletion counts as recent.
const recentWindow = time.Hour

// reasonWithOwner is the reason of the history's entries that were no DELETE of their own.
const reasonWithOwner = "with-owner"

// RecentDeletions returns how many entries the history has gained in the last hour, including any that it has had to
// drop since. It reads nothing from disk.
func (s *Store) RecentDeletions() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expireRecent()
	return s.recent.total
}

// expireRecent is called with mu held.
func (s *Store) expireRecent() { s.recent.dropBefore(s.options.Now().Add(-recentWindow)) }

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
			if isWhole || d.Reason == reasonWithOwner {
				s.recent.add(d.At, 1)
			}
		}
	}
	if isWhole {
		return nil
	}
	for _, spent := range s.budget.seconds {
		s.recent.add(time.Unix(spent.second, 0), spent.count)
	}
	// The budget is also charged for a DELETE whose outcome is unknown.
	for d, err := range s.Intents() {
		if err != nil {
			return err
		}
		s.recent.add(d.At, -1)
	}
	return nil
}
