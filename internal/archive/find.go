package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const notWholeNote = "This archive is not whole yet: the workload still runs, was deleted before it finished, " +
	"or could not be archived in full. Logs may be missing, and the manifest may be out of date."

// Found is one workload's archive. Its Notes are for the person who reads it.
type Found struct {
	// Index has only the Workload and CreatedAt if the archive is not whole. CreatedAt is then the time of the oldest file
	// if no manifest gives it, which still puts the workloads of one name in order.
	Index
	Whole bool

	hasManifest bool
}

// Find returns a workload's archive, whole or not. If w has no UID, it chooses the workload of that name that was
// created last.
func (a *Archive) Find(ctx context.Context, w Workload) (*Found, error) {
	folder := w.Folder()
	if w.UID == "" {
		folder = path.Dir(folder)
	}
	candidates, err := a.survey(ctx, folder)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", a.URL, err)
	}
	latest, damaged, err := a.latestOf(ctx, candidates)
	switch {
	case err != nil:
		return nil, err
	case latest == nil && len(damaged) > 0:
		return nil, fmt.Errorf("cannot read the archive of %s/%s -n %s in %s: %s is damaged for the UID %s",
			w.Kind, w.Name, w.Namespace, a.URL, IndexFile, few(damaged))
	case latest == nil:
		return nil, a.notFound(ctx, w)
	}
	if len(candidates) > 1 {
		latest.Notes = append(latest.Notes, fmt.Sprintf("%d workloads have had this name. This is the last, which was "+
			"created at %s and has the UID %s. gleaner show %s -n %s lists the others, for --uid.",
			len(candidates), latest.CreatedAt.UTC().Format(time.RFC3339), latest.UID, w.Kind, w.Namespace))
	}
	if len(damaged) > 0 {
		latest.Notes = append(latest.Notes, "These UIDs have a damaged archive, and may be later: "+few(damaged))
	}
	if !latest.Whole {
		latest.Notes = append(latest.Notes, notWholeNote)
	}
	return latest, nil
}

func (a *Archive) notFound(ctx context.Context, w Workload) error {
	missing := fmt.Errorf("there is no archive of %s/%s -n %s in %s", w.Kind, w.Name, w.Namespace, a.URL)
	if hint := a.HintIfURLEndsIn(w.Namespace); hint != "" {
		return fmt.Errorf("%w; %s", missing, hint)
	}
	if w.UID != "" {
		if uids, err := a.Folders(ctx, path.Dir(w.Folder())); err == nil && len(uids) > 0 {
			return fmt.Errorf("%w with that UID; the UIDs are %s", missing, few(uids))
		}
	}
	return fmt.Errorf("%w; check -n, and whether --archive-outcomes covers the workload", missing)
}

// HintIfURLEndsIn is for a team that has given its own prefix as the archive. It is empty for any other URL.
func (a *Archive) HintIfURLEndsIn(namespace string) string {
	above, found := strings.CutSuffix(a.URL.String(), "/"+namespace)
	if !found || strings.HasSuffix(above, "/") {
		return ""
	}
	return fmt.Sprintf("if %s is the namespace's own prefix, give --archive %s, because -n adds the rest", a.URL, above)
}

// latestOf returns the candidate that was created last, or nil, and the UIDs whose index is damaged.
func (a *Archive) latestOf(
	ctx context.Context, candidates map[Workload]surveyed,
) (latest *Found, damaged []string, _ error) {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for w, files := range candidates {
		group.Go(func() error {
			found, err := a.readFound(ctx, w, files)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case errors.Is(err, fs.ErrNotExist):
			case errors.Is(err, errDamaged):
				damaged = append(damaged, w.UID)
			case err != nil:
				return err
			case latest == nil || found.isLaterThan(latest):
				latest = found
			}
			return nil
		})
	}
	err := group.Wait()
	return latest, damaged, err
}

func (a *Archive) readFound(ctx context.Context, w Workload, files surveyed) (*Found, error) {
	if files.hasIndex {
		index, err := a.ReadIndex(ctx, w)
		if err != nil {
			return nil, a.cannotRead(w, IndexFile, err)
		}
		return &Found{Index: *index, Whole: true, hasManifest: true}, nil
	}
	found := &Found{Index: Index{Workload: w, CreatedAt: files.firstWrite}, hasManifest: files.hasManifest}
	if files.hasManifest {
		data, err := a.readIfThere(ctx, w, ManifestFile)
		if err != nil {
			return nil, err
		}
		found.CreatedAt = cmp.Or(creationOf(data), found.CreatedAt)
	}
	return found, nil
}

// isLaterThan must break ties, because a creation is given in whole seconds. Of two such workloads, one whose archive
// is not whole is likely to be the one that still runs.
func (f *Found) isLaterThan(other *Found) bool {
	if f.CreatedAt.Equal(other.CreatedAt) && f.Whole != other.Whole {
		return other.Whole
	}
	return cmp.Or(f.CreatedAt.Compare(other.CreatedAt), f.ArchivedAt.Compare(other.ArchivedAt),
		cmp.Compare(other.UID, f.UID)) > 0
}
