package archive

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"gleaner/internal/archive/sink"
)

const (
	// readsAtOnce is how many indexes are read at once. A name that is used every hour soon has thousands.
	readsAtOnce = 16
	// listedNames is how many names a message lists.
	listedNames = 10
)

var errDamaged = errors.New("it is damaged")

// Archive is an open sink together with its URL.
type Archive struct {
	sink.Sink
	URL sink.URL
}

// Open sends no request.
func Open(ctx context.Context, url sink.URL) (*Archive, error) {
	opened, err := url.Open(ctx)
	return &Archive{Sink: opened, URL: url}, err
}

// Find returns the index of a workload. If w has no UID, it chooses the workload of that name that was created last.
func (a *Archive) Find(ctx context.Context, w Workload) (*Index, error) {
	all, err := a.Folders(ctx, path.Dir(w.Folder()))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", a.URL, err)
	}
	uids := all
	if w.UID != "" {
		uids = []string{w.UID}
	}
	latest, damaged, err := a.latestOf(ctx, w, uids)
	switch {
	case err != nil:
		return nil, err
	case latest != nil && len(uids) > 1:
		latest.Notes = append(latest.Notes, fmt.Sprintf("%d workloads have had this name. This is the last with a whole "+
			"archive, which was created at %s and has the UID %s. gleaner history -o json gives the others, for --uid.",
			len(all), latest.CreatedAt.Format(time.RFC3339), latest.UID))
		if len(damaged) > 0 {
			latest.Notes = append(latest.Notes, "These UIDs have a damaged archive, and may be later: "+few(damaged))
		}
		return latest, nil
	case latest != nil:
		return latest, nil
	case len(damaged) > 0:
		return nil, fmt.Errorf("cannot read the archive of %s/%s -n %s in %s: %s is damaged for the UID %s",
			w.Kind, w.Name, w.Namespace, a.URL, IndexFile, few(damaged))
	}
	err = fmt.Errorf("there is no archive of %s/%s -n %s in %s", w.Kind, w.Name, w.Namespace, a.URL)
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("%w; check -n, and whether --archive-outcomes covers the workload", err)
	case slices.Contains(all, uids[0]):
		return nil, fmt.Errorf("%w; one was begun, but is not whole", err)
	}
	return nil, fmt.Errorf("%w with that UID; the UIDs are %s", err, few(all))
}

// latestOf returns the latest whole archive among the UIDs, or nil, and the UIDs whose index is damaged.
func (a *Archive) latestOf(ctx context.Context, w Workload, uids []string) (latest *Index, damaged []string, _ error) {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readsAtOnce)
	for _, uid := range uids {
		group.Go(func() error {
			w := Workload{Namespace: w.Namespace, Kind: w.Kind, Name: w.Name, UID: uid}
			index, err := a.ReadIndex(ctx, w)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case errors.Is(err, fs.ErrNotExist):
			case errors.Is(err, errDamaged):
				damaged = append(damaged, uid)
			case err != nil:
				return fmt.Errorf("cannot read %s: %w", a.URL.Of(w.Folder()+"/"+IndexFile), err)
			case latest == nil || index.isLaterThan(latest):
				latest = index
			}
			return nil
		})
	}
	err := group.Wait()
	return latest, damaged, err
}

// few lists names for a message, and gives only a count of a long list's rest.
func few(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) <= listedNames {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and more, %d in all", strings.Join(names[:listedNames], ", "), len(names))
}

func (i *Index) isLaterThan(other *Index) bool {
	return cmp.Or(i.CreatedAt.Compare(other.CreatedAt), i.ArchivedAt.Compare(other.ArchivedAt),
		cmp.Compare(other.UID, i.UID)) > 0
}

// ReadIndex returns an error that wraps fs.ErrNotExist if the workload has no whole archive.
func (a *Archive) ReadIndex(ctx context.Context, w Workload) (*Index, error) {
	data, err := sink.ReadFile(ctx, a, w.Folder()+"/"+IndexFile)
	if err != nil {
		return nil, err
	}
	index := &Index{}
	err = json.Unmarshal(data, index)
	switch {
	case index.Format > Format:
		return nil, fmt.Errorf("it has the format %d, and this gleaner reads up to %d", index.Format, Format)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	// Whoever can write to the sink must not be able to point a reader at another folder.
	index.Workload = w
	return index, nil
}

// ReadPodIndex returns an error that wraps fs.ErrNotExist if no attempt to archive the Pod has ended.
func (a *Archive) ReadPodIndex(ctx context.Context, w Workload, pod Pod) (*PodIndex, error) {
	data, err := sink.ReadFile(ctx, a, w.Folder()+"/"+PodIndexFile(pod.Name, pod.UID))
	if err != nil {
		return nil, err
	}
	index := &PodIndex{}
	if err := json.Unmarshal(data, index); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	index.Name, index.UID = pod.Name, pod.UID
	return index, nil
}

// Manifest returns a workload's manifest as JSON.
func (a *Archive) Manifest(ctx context.Context, index *Index) ([]byte, error) {
	return sink.ReadFile(ctx, a, index.Folder()+"/"+ManifestFile)
}

// LogFilter chooses among a workload's logs. An empty name stands for all.
type LogFilter struct {
	Pod, Container string
	// Previous asks for the run before a container's last restart, in place of its last run.
	Previous bool
}

func (f LogFilter) choose(all []Log) (chosen []Log, err error) {
	var pods, containers []string
	last := map[[2]string]int{}
	for _, l := range all {
		pods, containers = append(pods, l.Pod), append(containers, l.Container)
		container := [2]string{l.PodUID, l.Container}
		last[container] = max(last[container], l.Run)
	}
	for _, l := range all {
		run := last[[2]string{l.PodUID, l.Container}]
		if f.Previous {
			run--
		}
		if l.Run == run && cmp.Or(f.Pod, l.Pod) == l.Pod && cmp.Or(f.Container, l.Container) == l.Container {
			chosen = append(chosen, l)
		}
	}
	switch {
	case len(chosen) > 0:
		return chosen, nil
	case len(all) == 0:
		return nil, errors.New("the workload had no Pods left when it was archived; gleaner show prints its manifest")
	case f.Pod != "" && !slices.Contains(pods, f.Pod):
		return nil, fmt.Errorf("the workload had no Pod %q; its Pods were %s", f.Pod, few(pods))
	case f.Container != "" && !slices.Contains(containers, f.Container):
		return nil, fmt.Errorf("the workload had no container %q; its containers were %s", f.Container, few(containers))
	case f.Previous:
		return nil, errors.New("no such container was restarted, so there is no previous run")
	}
	return nil, fmt.Errorf("the Pod %q had no container %q", f.Pod, f.Container)
}

// WriteLogs copies the chosen logs to out, each under a heading if there are several. It gives their notes to warn.
func (a *Archive) WriteLogs(
	ctx context.Context, index *Index, filter LogFilter, out io.Writer, warn func(string),
) error {
	logs, err := filter.choose(index.Logs)
	separator := ""
	for _, l := range logs {
		if l.File == "" {
			warn(fmt.Sprintf("the container %s of the Pod %s had no log: %s", l.Container, l.Pod, l.Note))
			continue
		}
		if l.Note != "" {
			warn(fmt.Sprintf("the container %s of the Pod %s: %s", l.Container, l.Pod, l.Note))
		}
		if len(logs) > 1 {
			_, _ = fmt.Fprintf(out, "%s==> pod/%s, container %s <==\n", separator, l.Pod, l.Container)
			separator = "\n"
		}
		file, err := a.Open(ctx, index.Folder()+"/"+l.Path())
		if err != nil {
			return err
		}
		_, err = io.Copy(out, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return err
}
