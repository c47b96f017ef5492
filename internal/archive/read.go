package archive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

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

// few lists names for a message, and gives only a count of a long list's rest.
func few(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) <= listedNames {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and more, %d in all", strings.Join(names[:listedNames], ", "), len(names))
}

func (a *Archive) cannotRead(w Workload, file string, err error) error {
	return fmt.Errorf("cannot read %s: %w", a.URL.Of(w.Folder()+"/"+file), err)
}

// readIfThere returns nil for a file in a workload's folder that has gone, as by a bucket's lifecycle rule.
func (a *Archive) readIfThere(ctx context.Context, w Workload, file string) ([]byte, error) {
	data, err := sink.ReadFile(ctx, a, w.Folder()+"/"+file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, a.cannotRead(w, file, err)
	}
	return data, nil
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
