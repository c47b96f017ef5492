package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/archive/sink"
	"gleaner/internal/kinds"
)

const (
	// surveysAtOnce is how many namespaces are listed at once.
	surveysAtOnce = 8
	// clockSlack is how far the sink's clock may be behind the cluster's before ListFilter.Since misses a workload.
	clockSlack = time.Hour
	// maxFailures is after how many failed reads in a row the sink counts as down.
	maxFailures = 32
)

// State says what a workload's folder has of its index.
type State string

// The states. Unreadable is also that of an index which is damaged, or of a later format.
const (
	Whole      State = "whole"
	NotWhole   State = "not-whole"
	Unreadable State = "unreadable"
)

// Summary is one workload in a list.
type Summary struct {
	Workload
	State   State
	Outcome Outcome
	// CreatedAt and FinishedAt are zero if they are not known.
	CreatedAt, FinishedAt time.Time
	// ArchivedAt is the time of the last write if no index gives it.
	ArchivedAt time.Time
}

// Time is what a list is narrowed and sorted by.
func (s Summary) Time() time.Time { return cmp.Or(s.FinishedAt.UTC(), s.ArchivedAt.UTC()) }

// ListFilter narrows a list. A zero field stands for all.
type ListFilter struct {
	Namespaces []string
	// Kind is spelled as in Workload.
	Kind    string
	Outcome Outcome
	Since   time.Time
}

// mayMatch spares reading a folder. Nothing in an index or a manifest can have happened after the file was written.
func (f ListFilter) mayMatch(files surveyed) bool {
	return files.lastWrite.IsZero() || !files.lastWrite.Add(clockSlack).Before(f.Since)
}

func (f ListFilter) matches(s Summary) bool {
	// The cluster's times are in whole seconds.
	return cmp.Or(f.Outcome, s.Outcome) == s.Outcome && !s.Time().Before(f.Since.Truncate(time.Second))
}

// List visits the archived workloads in no order, and never calls visit or warn twice at once. A damaged file is only
// a warning. So is one that cannot be read at all, but List then fails at the end, because it may have missed a match.
func (a *Archive) List(
	ctx context.Context, filter ListFilter, known kinds.Set, visit func(Summary), warn func(string),
) error {
	folders, err := a.foldersFor(ctx, filter)
	if err != nil {
		return err
	}
	l := &listing{archive: a, filter: filter, known: known, visit: visit, warn: warn}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	surveys, surveyCtx := errgroup.WithContext(ctx)
	surveys.SetLimit(surveysAtOnce)
	for _, folder := range folders {
		surveys.Go(func() error {
			found, err := a.surveyWithoutTrail(surveyCtx, folder)
			if err != nil {
				return fmt.Errorf("cannot list %s: %w", a.URL.Of(folder), err)
			}
			if namespace, _, _ := strings.Cut(folder, "/"); len(found) == 0 {
				l.hint(a.HintIfURLEndsIn(namespace))
			}
			for w, files := range found {
				if surveyCtx.Err() == nil && filter.mayMatch(files) {
					reads.Go(func() error { return l.add(ctx, w, files) })
				}
			}
			return surveyCtx.Err()
		})
	}
	surveyErr := surveys.Wait()
	if err := cmp.Or(reads.Wait(), surveyErr); err != nil || l.failures == 0 {
		return err
	}
	return fmt.Errorf("the list may be incomplete, because files of %d of the workloads could not be read", l.failures)
}

// foldersFor stays below the namespaces that the filter names, because a team's credentials may reach no further.
func (a *Archive) foldersFor(ctx context.Context, filter ListFilter) (folders []string, err error) {
	namespaces := filter.Namespaces
	if len(namespaces) == 0 {
		if namespaces, err = a.Folders(ctx, sink.Root); err != nil {
			return nil, fmt.Errorf("cannot list the namespaces in %s: %w; if you may read only some, name them with -n",
				a.URL, err)
		}
		// This leaves out the audit trail, and such folders as a volume's lost+found.
		namespaces = slices.DeleteFunc(namespaces, func(name string) bool { return validation.IsDNS1123Label(name) != nil })
	}
	for _, namespace := range namespaces {
		if filter.Kind == "" {
			folders = append(folders, join(namespace))
		} else {
			folders = append(folders, join(namespace, filter.Kind))
		}
	}
	return folders, nil
}

// listing is one call of List.
type listing struct {
	archive *Archive
	filter  ListFilter
	known   kinds.Set

	mu                       sync.Mutex
	visit                    func(Summary)
	warn                     func(string)
	failures, failuresInARow int
}

// hint does nothing with an empty text.
func (l *listing) hint(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if text != "" {
		l.warn(text)
	}
}

func (l *listing) add(ctx context.Context, w Workload, files surveyed) error {
	summary, problem := l.summarize(ctx, w, files)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(problem, fs.ErrNotExist):
		// The archive has expired since the survey.
		return nil
	case problem == nil || errors.Is(problem, errDamaged):
		l.failuresInARow = 0
	default:
		l.failures++
		if l.failuresInARow++; l.failuresInARow >= maxFailures {
			return problem
		}
	}
	if problem != nil {
		l.warn(problem.Error())
	}
	if l.filter.matches(summary) {
		l.visit(summary)
	}
	return nil
}

// summarize returns as much as it could learn even if there is a problem.
func (l *listing) summarize(ctx context.Context, w Workload, files surveyed) (_ Summary, problem error) {
	s := Summary{Workload: w, State: NotWhole, Outcome: UnknownOutcome, ArchivedAt: files.lastWrite}
	if files.hasIndex {
		index, err := l.archive.ReadIndex(ctx, w)
		if err != nil {
			s.State, problem = Unreadable, l.archive.cannotRead(w, IndexFile, err)
			if !errors.Is(err, errDamaged) {
				return s, problem
			}
		} else {
			s.State, s.CreatedAt, s.ArchivedAt = Whole, index.CreatedAt, cmp.Or(index.ArchivedAt.UTC(), s.ArchivedAt)
			if index.Outcome != "" {
				s.Outcome, s.FinishedAt = index.Outcome, index.FinishedAt
				return s, nil
			}
		}
	}
	if files.hasManifest {
		err := l.learnFromManifest(ctx, &s)
		problem = cmp.Or(problem, err)
	}
	return s, problem
}

func (l *listing) learnFromManifest(ctx context.Context, s *Summary) error {
	versions := l.known.Where(func(k *kinds.Kind) bool { return k.Name == s.Kind })
	if len(versions) == 0 && s.State == Whole {
		return nil
	}
	manifest, err := l.archive.readIfThere(ctx, s.Workload, ManifestFile)
	if manifest == nil {
		return err
	}
	if s.CreatedAt.IsZero() {
		s.CreatedAt = creationOf(manifest)
	}
	if s.Outcome, s.FinishedAt, err = outcomeIn(manifest, versions); err != nil {
		return l.archive.cannotRead(s.Workload, ManifestFile, err)
	}
	if s.Outcome == Unfinished && s.State == NotWhole {
		// The manifest is from when the first log was saved, and the workload may have ended since.
		s.Outcome = UnknownOutcome
	}
	return nil
}
