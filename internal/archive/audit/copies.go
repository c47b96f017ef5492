package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/archive/sink"
	"gleaner/internal/kinds"
	"gleaner/internal/report"
	"gleaner/store"
)

// Each namespace's folder has a copy of that namespace's entries, for a team whose credentials reach no further. A copy
// has no marks, because every run would have to write them to every namespace.
//
// A copy must never hold up a deletion or fail a run. So an entry leaves the outbox after one attempt at its copy, and
// if that has failed, it waits in memory.

const (
	// parallelWrites lets the copies of a few hundred namespaces be written within an Interval.
	parallelWrites = 16
	// maxWaitingBytes bounds the copies that could not be written yet.
	maxWaitingBytes = 8 << 20
)

// IsFolder reports whether a folder in a namespace's own holds that namespace's copy.
func IsFolder(name string) bool { return name == folder }

func isNamespace(name string) bool { return validation.IsDNS1123Label(name) == nil }

// failedCopies holds, by namespace, why a copy could not be written in this round.
type failedCopies map[string]error

// queueCopies leaves out what is not a tenant's business: the rules' names, and the volumes, which are the cluster's.
func (t *Trail) queueCopies(batch []store.Deletion) error {
	byNamespace := map[string][]store.Deletion{}
	for _, d := range batch {
		if isNamespace(d.Namespace) && d.Kind != kinds.PV.Name {
			d.Rule, d.Message = "", report.ForTenants(d.Message)
			byNamespace[d.Namespace] = append(byNamespace[d.Namespace], d)
		}
	}
	if t.waiting == nil {
		t.waiting = map[string][]lines{}
	}
	for namespace, entries := range byNamespace {
		l, err := t.encode(entries)
		if err != nil {
			return err
		}
		t.waiting[namespace] = append(t.waiting[namespace], l)
	}
	return nil
}

// putCopies passes over the namespaces that have failed already, and adds those that fail now.
func (t *Trail) putCopies(ctx context.Context, failed failedCopies) {
	timeout := Interval
	if deadline, isSet := ctx.Deadline(); isSet {
		// A copy that hangs must leave the trail itself time to finish.
		timeout = min(timeout, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	due := maps.Clone(t.waiting)
	maps.DeleteFunc(due, func(namespace string, _ []lines) bool { return failed[namespace] != nil })
	var mu sync.Mutex
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for namespace, files := range due {
		writes.Go(func() error {
			rest, err := t.putInOrder(ctx, namespace, files)
			mu.Lock()
			defer mu.Unlock()
			delete(t.waiting, namespace)
			if err != nil { // guard: audit-copy-waits
				t.waiting[namespace], failed[namespace] = rest, err
			}
			return nil
		})
	}
	_ = writes.Wait()
	t.dropCopiesOver(maxWaitingBytes, failed)
}

func (t *Trail) putInOrder(ctx context.Context, namespace string, files []lines) (rest []lines, _ error) {
	for i, l := range files {
		if err := t.put(ctx, namespace, l); err != nil {
			return slices.Delete(files, 0, i), err
		}
	}
	return nil, nil
}

// dropCopiesOver starts with the namespace for which most is waiting, so that it costs the others nothing.
func (t *Trail) dropCopiesOver(limit int, failed failedCopies) {
	total, sizes := 0, map[string]int{}
	for namespace, files := range t.waiting {
		for _, l := range files {
			total, sizes[namespace] = total+len(l.data), sizes[namespace]+len(l.data)
		}
	}
	largestFirst := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return sizes[b] - sizes[a] })
	for _, namespace := range largestFirst {
		if total <= limit {
			return
		}
		var entries int
		for _, l := range t.waiting[namespace] {
			entries += l.count
		}
		t.Log.Warn("gave up on entries of a namespace's copy of the audit trail; the trail itself has them",
			"folder", path.Join(namespace, folder), "entries", entries, "error", failed[namespace])
		total -= sizes[namespace]
		delete(t.waiting, namespace)
	}
}

// warnOfCopies takes one line for as long as some copy fails.
func (t *Trail) warnOfCopies(failed failedCopies) {
	if len(failed) > 0 && !t.copiesFail {
		first := slices.Min(slices.Collect(maps.Keys(failed)))
		t.Log.Warn("cannot write a namespace's copy of the audit trail; gleaner keeps trying, and deletions go on",
			"folder", path.Join(first, folder), "namespaces", len(failed), "error", failed[first])
	}
	t.copiesFail = len(failed) > 0
}

// MayBeCopy reports whether a sink's trail lacks the marks of runs, as a namespace's copy does.
func MayBeCopy(ctx context.Context, s sink.Sink) bool {
	folders, err := s.Folders(ctx, folder)
	return err == nil && !slices.Contains(folders, runsFolder)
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
