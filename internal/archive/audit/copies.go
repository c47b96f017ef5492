package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/archive/sink"
	"gleaner/internal/report"
	"gleaner/store"
)

// Each namespace's folder has a copy of that namespace's entries, for a team whose credentials reach no further. A copy
// has no marks, because every run would have to write them to every namespace.

// parallelWrites lets the copies of a few hundred namespaces be written within an Interval.
const parallelWrites = 16

// IsFolder reports whether a folder in a namespace's own holds that namespace's copy.
func IsFolder(name string) bool { return name == folder }

func isNamespace(name string) bool { return validation.IsDNS1123Label(name) == nil }

// failedCopies holds, by namespace, why a copy could not be written in this round.
type failedCopies map[string]error

func (f failedCopies) err() error {
	if len(f) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(f)))
	return fmt.Errorf("cannot write the copies for %d of the namespaces, such as %s/%s: %w",
		len(f), first, folder, f[first])
}

// putCopies passes over the namespaces that have failed already, and adds those that fail now.
func (t *Trail) putCopies(ctx context.Context, batch []store.Deletion, failed failedCopies) {
	byNamespace := map[string][]store.Deletion{}
	for _, d := range batch {
		if isNamespace(d.Namespace) && failed[d.Namespace] == nil {
			byNamespace[d.Namespace] = append(byNamespace[d.Namespace], d)
		}
	}
	var mu sync.Mutex
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for namespace, entries := range byNamespace {
		writes.Go(func() error {
			if err := t.put(ctx, namespace, entries); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failed[namespace] = err
			}
			return nil
		})
	}
	_ = writes.Wait()
}

// ReadAllowed is Read for someone who wants only some namespaces, or all if there are none. If the whole trail may not
// be read, it reads those namespaces' copies and warns of that. The coverage then vouches for no time.
func ReadAllowed(
	ctx context.Context, s sink.Sink, namespaces []string, log *slog.Logger,
	since, until time.Time, wanted func(report.Item) bool, visit func(report.Item),
) (report.Coverage, error) {
	var hasVisited bool
	coverage, err := Read(ctx, s, since, until, wanted, func(item report.Item) {
		hasVisited = true
		visit(item)
	})
	switch {
	case !errors.Is(err, fs.ErrPermission) || hasVisited:
		return coverage, err
	case len(namespaces) == 0:
		return coverage, fmt.Errorf("%w; if you may read only some namespaces, name them with -n", err)
	}
	if i := slices.IndexFunc(namespaces, func(name string) bool { return !isNamespace(name) }); i >= 0 {
		return coverage, fmt.Errorf("%q is not the name of a namespace", namespaces[i])
	}
	r, err := newReader(ctx, s, slices.Compact(slices.Sorted(slices.Values(namespaces))))
	if err == nil {
		err = r.read(ctx, since, until, wanted, visit)
	}
	if err != nil {
		return report.Coverage{}, err
	}
	log.Warn("these credentials do not reach the whole audit trail, so this is a namespace's copy of it, "+
		"which cannot show whether deletions are missing", "namespaces", strings.Join(r.namespaces, ","))
	return report.Coverage{Gaps: r.coverage.Gaps}.Between(since, until), nil
}
