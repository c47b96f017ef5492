package admin

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"gleaner/internal/archive/audit"
	"gleaner/internal/report"
	"gleaner/store"
)

// HistoryLine has HistorySince in the first line of a reply, and a Row in each of the others.
type HistoryLine struct {
	ending
	HistorySince time.Time       `json:"HistorySince,omitzero"`
	Row          *store.Deletion `json:"Row,omitempty"`
}

// Deletions reads the history or, if the source is an archive, its audit trail. until is zero for no end. By the
// time that it returns, it has set coverage.
func (s *Source) Deletions(ctx context.Context, request Request, until time.Time, coverage *report.Coverage,
	send func(report.Item)) error {
	isInTime := func(item report.Item) bool { return until.IsZero() || !item.DeletedAt.After(until) }
	if !s.Archive.IsSet() {
		return History.Ask(ctx, s, request, func(l HistoryLine) bool {
			if l.Row == nil {
				coverage.Since = l.HistorySince
				return true
			}
			item := report.StoredItem(*l.Row, l.Row.At)
			// An older daemon sends the deletions of every name.
			if isInTime(item) && request.matchesName(item.Name) {
				send(item)
			}
			return isInTime(item)
		})
	}
	var names []string
	for _, typed := range request.Kinds {
		if _, err := s.Known.Find(typed); err != nil {
			s.Log.Warn("this is not a built-in kind, so it is taken for the name of an entry in a kind file", "kind", typed)
		}
		names = append(names, nameInArchive(s.Known, typed))
	}
	// The trail's times are in whole seconds.
	since := request.Since.Truncate(time.Second)
	from, err := s.openArchive(ctx)
	if err == nil {
		*coverage, err = audit.ReadAllowed(ctx, from, request.Namespaces, s.Log, since, until, func(item report.Item) bool {
			return matches(names, item.FlagKind) && matches(request.Namespaces, item.Namespace) &&
				request.matchesName(item.Name) && !item.DeletedAt.Before(since) && isInTime(item)
		}, send)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", s.Archive, err)
	}
	return nil
}

// Restoration reads the history with its manifests, and also returns the time since which that is complete.
func (s *Source) Restoration(ctx context.Context, request Request, rules []string) (
	_ *report.Restoration, completeSince time.Time, err error) {
	var deletions []store.Deletion
	if err := Restore.Ask(ctx, s, request, func(l HistoryLine) bool {
		if l.Row == nil {
			completeSince = l.HistorySince
		} else {
			deletions = append(deletions, *l.Row)
		}
		return true
	}); err != nil {
		return nil, completeSince, err
	}
	restoration, err := report.NewRestoration(deletions, rules)
	return restoration, completeSince, err
}

func (s *Server) history(_ context.Context, request Request, yield func(HistoryLine) bool) error {
	return s.mergeHistories(s.Store.HistoryWithoutManifests, request, yield)
}

// restore leaves it to the command to find each name's latest deletion, so that the daemon need not hold the names.
func (s *Server) restore(_ context.Context, request Request, yield func(HistoryLine) bool) error {
	return s.mergeHistories(s.Store.History, request, yield)
}

// mergeHistories merges the kinds' histories by time. It holds only the next entry of each kind in memory.
func (s *Server) mergeHistories(read func(kind string, since time.Time) iter.Seq2[store.Deletion, error],
	request Request, yield func(HistoryLine) bool) error {
	wanted, err := s.resolve(request.Kinds)
	names := wanted.Names()
	if err == nil && len(names) == 0 {
		names, err = s.Store.HistoryKinds()
		// The empty name stands for a kind that has had no deletion.
		names = append(names, "")
	}
	if err != nil {
		return err
	}
	type head struct {
		row  store.Deletion
		next func() (store.Deletion, error, bool)
	}
	var heads []*head
	advance := func(h *head) (err error) {
		var more bool
		if h.row, err, more = h.next(); !more {
			heads = slices.DeleteFunc(heads, func(other *head) bool { return other == h })
		}
		return err
	}
	var completeSince time.Time
	for _, name := range names {
		next, stop := iter.Pull2(read(name, request.Since))
		defer stop()
		heads = append(heads, &head{next: next})
		start, err := s.Store.HistoryStart(name)
		if err := cmp.Or(err, advance(heads[len(heads)-1])); err != nil {
			return err
		}
		if start.After(completeSince) {
			completeSince = start
		}
	}
	for more := yield(HistoryLine{HistorySince: completeSince}); more && err == nil && len(heads) > 0; {
		oldest := slices.MinFunc(heads, func(a, b *head) int { return a.row.At.Compare(b.row.At) })
		isWanted := matches(request.Namespaces, oldest.row.Namespace) && request.matchesName(oldest.row.Name)
		more = !isWanted || yield(HistoryLine{Row: new(oldest.row)})
		err = advance(oldest)
	}
	return err
}
