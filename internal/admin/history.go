package admin

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path"
	"slices"
	"time"

	"gleaner/internal/archive/audit"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/store"
)

// HistoryLine has HistorySince in the first line of a reply, and a Row or a Claim in each of the others.
type HistoryLine struct {
	ending
	HistorySince time.Time       `json:"HistorySince,omitzero"`
	Row          *store.Deletion `json:"Row,omitempty"`
	// Claim is sent only because of Request.WithClaims.
	Claim *store.Deletion `json:"Claim,omitempty"`
}

func isOwnedClaim(kind, reason string) bool {
	return kind == kinds.PVC.Name && reason == string(policy.WithOwner)
}

// Deletions reads the history or, if the source is an archive, its audit trail. until is zero for no end. It visits
// what the request asks for and, with isAsked false, the other claims that went with an owner. By the time that it
// returns, it has set coverage.
func (s *Source) Deletions(ctx context.Context, request Request, until time.Time, coverage *report.Coverage,
	visit func(_ report.Item, isAsked bool)) (err error) {
	if s.Archive.IsSet() {
		if *coverage, err = s.readTrail(ctx, request, until, visit); err != nil {
			return fmt.Errorf("cannot read %s: %w", s.Archive, err)
		}
		return nil
	}
	request.WithClaims = true
	return History.Ask(ctx, s, request, func(l HistoryLine) bool {
		d := cmp.Or(l.Row, l.Claim)
		if d == nil {
			coverage.Since = l.HistorySince
			return true
		}
		item := report.StoredItem(*d, d.At)
		if isAfter(item, until) {
			return false
		}
		// An older daemon sends the deletions of every name.
		visit(item, l.Row != nil && request.matchesName(item.Name))
		return true
	})
}

func isAfter(item report.Item, until time.Time) bool {
	return !until.IsZero() && item.DeletedAt.After(until)
}

func (s *Source) readTrail(ctx context.Context, request Request, until time.Time, visit func(report.Item, bool)) (
	report.Coverage, error) {
	var names []string
	for _, typed := range request.Kinds {
		if _, err := s.Known.Find(typed); err != nil {
			s.Log.Warn("this is not a built-in kind, so it is taken for the name of an entry in a kind file; "+
				"for one object, write KIND/NAME", "kind", typed)
		}
		names = append(names, nameInArchive(s.Known, typed))
	}
	from, err := s.openArchive(ctx)
	if err != nil {
		return report.Coverage{}, err
	}
	// The trail's times are in whole seconds.
	since := request.Since.Truncate(time.Second)
	isAsked := func(item report.Item) bool { return matches(names, item.FlagKind) && request.matchesName(item.Name) }
	lastFolder, namespaces := path.Base(s.Archive.String()), map[string]bool{}
	coverage, err := audit.ReadAllowed(ctx, from, request.Namespaces, s.Log, since, until, func(item report.Item) bool {
		namespaces[item.Namespace] = true
		return matches(request.Namespaces, item.Namespace) && !item.DeletedAt.Before(since) && !isAfter(item, until) &&
			(isAsked(item) || isOwnedClaim(item.FlagKind, item.Reason))
	}, func(item report.Item) { visit(item, isAsked(item)) })
	// A team that gives its own prefix as the archive gets its copy, which looks like a trail that lacks nothing.
	isOwnPrefix := slices.Contains(request.Namespaces, lastFolder) || (len(namespaces) == 1 && namespaces[lastFolder])
	if hint := from.HintIfURLEndsIn(lastFolder); isOwnPrefix && hint != "" && audit.MayBeCopy(ctx, from) {
		s.Log.Warn("this looks like a namespace's copy of the audit trail, which cannot show whether deletions are " +
			"missing; " + hint)
		coverage = report.Coverage{Gaps: coverage.Gaps}
	}
	return coverage, err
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
	asked := names
	if request.WithClaims && !slices.Contains(names, kinds.PVC.Name) {
		names = append(slices.Clip(names), kinds.PVC.Name)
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
		if start.After(completeSince) && slices.Contains(asked, name) {
			completeSince = start
		}
	}
	for more := yield(HistoryLine{HistorySince: completeSince}); more && err == nil && len(heads) > 0; {
		oldest := slices.MinFunc(heads, func(a, b *head) int { return a.row.At.Compare(b.row.At) })
		switch row := oldest.row; {
		case !matches(request.Namespaces, row.Namespace):
		case slices.Contains(asked, row.Kind) && request.matchesName(row.Name):
			more = yield(HistoryLine{Row: &row})
		case request.WithClaims && isOwnedClaim(row.Kind, row.Reason):
			more = yield(HistoryLine{Claim: &row})
		}
		err = advance(oldest)
	}
	return err
}
