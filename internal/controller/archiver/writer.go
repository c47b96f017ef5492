package archiver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/archive"
	"gleaner/internal/index"
	"gleaner/internal/object"
	"gleaner/queue"
)

var errSink = errors.New("the archive's sink failed")

// writer is one attempt to archive one version of a workload.
type writer struct {
	archiver *Archiver
	workload *object.Object
	cascade  index.Cascade
	// onlyManifest is set if the Pods of a complete archive of an earlier version are also those of this one.
	onlyManifest bool
	records      podRecords

	folder *folder
	index  archive.Index
	// stillRunning is set if one of the Pods has not finished.
	stillRunning bool
	// hasWaited is set once a Node has been waited for in vain.
	hasWaited bool
}

func (w *writer) write(ctx context.Context) (err error) {
	w.index = archive.Index{Format: archive.Format, Workload: archive.WorkloadOf(w.workload), Logs: []archive.Log{}}
	w.index.ResourceVersion = w.workload.ResourceVersion()
	// The sink is asked first, so that one which is down costs the API server nothing.
	if w.folder, err = openFolder(ctx, w.archiver.config.Archive, w.index.Folder()); err != nil {
		return err
	}
	earlier := w.readEarlierIndex(ctx)
	w.onlyManifest = w.onlyManifest && earlier != nil && !slices.ContainsFunc(earlier.Logs, w.folder.lacks)
	manifest, err := w.writeManifest(ctx)
	switch {
	case err != nil:
		return err
	case w.onlyManifest:
		w.index.Logs, w.index.Notes = earlier.Logs, earlier.Notes
	default:
		w.records.learn(earlier)
		if err := w.writePods(ctx, manifest); err != nil { // guard: failed-pod-holds
			return err
		}
	}
	w.index.ArchivedAt = w.archiver.env.Clock.Now().UTC()
	return putJSON(ctx, w.folder, archive.IndexFile, w.index)
}

// readEarlierIndex returns nil if there is none that can be read. That only costs reading the logs again.
func (w *writer) readEarlierIndex(ctx context.Context) *archive.Index {
	if !w.folder.had(archive.IndexFile) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, compareTimeout)
	defer cancel()
	earlier, _ := w.archiver.config.Archive.ReadIndex(ctx, w.index.Workload)
	return earlier
}

func (w *writer) writeManifest(ctx context.Context) (*unstructured.Unstructured, error) {
	o := w.workload
	manifest, err := w.archiver.cluster.Whole(ctx, o.Key)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the workload: %w", err)
	case manifest == nil || manifest.GetUID() != o.UID() || manifest.GetResourceVersion() != o.ResourceVersion():
		return nil, fmt.Errorf("%w: the workload has changed since it was cached", queue.ErrDeferred)
	}
	w.index.CreatedAt = manifest.GetCreationTimestamp().UTC()
	return manifest, putJSON(ctx, w.folder, archive.ManifestFile, manifest.Object)
}

// writePods goes on after a Pod that cannot be read, because the
// other Pods' Nodes may be gone by the time of the next attempt.
func (w *writer) writePods(ctx context.Context, manifest *unstructured.Unstructured) (failure error) {
	pods, err := w.pods(ctx, manifest)
	if err != nil {
		return err
	}
	// An attempt waits for few Nodes, so the Pod that has failed last must not always be the one that it waits for.
	byLastFailure := func(a, b *listedPod) int {
		return w.records.of(a.uid).failedAt.Compare(w.records.of(b.uid).failedAt)
	}
	for _, pod := range slices.SortedStableFunc(slices.Values(pods), byLastFailure) {
		if err := w.writePod(ctx, pod); err != nil {
			failure = worse(failure, fmt.Errorf("pod/%s: %w", pod.name, err))
		}
		if errors.Is(failure, errSink) || ctx.Err() != nil {
			return errors.Join(failure, ctx.Err())
		}
	}
	if failure == nil {
		w.listLogs(pods)
	}
	return failure
}

// worse returns the first of two errors, unless the second reaches further. Either may be nil.
func worse(first, second error) error {
	reach := func(err error) int {
		switch {
		case err == nil:
			return 0
		case errors.Is(err, errNodeFailing):
			return 1
		case errors.Is(err, errSink):
			return 4
		case errors.Is(err, ErrLog):
			return 2
		}
		return 3
	}
	if reach(second) > reach(first) {
		return second
	}
	return first
}

// listLogs fills the index. It begins with the files that belong to Pods that have gone, or to earlier runs.
func (w *writer) listLogs(pods []*listedPod) {
	var current []archive.Log
	left := maps.Clone(w.folder.earlier)
	for _, pod := range pods {
		delete(left, archive.PodManifestFile(pod.name, string(pod.uid)))
		for _, log := range w.records.of(pod.uid).logs {
			current = append(current, log)
			delete(left, log.Path())
		}
	}
	for _, file := range slices.Sorted(maps.Keys(left)) {
		// The files tell of such a Pod even after a restart, which the records do not.
		if pod, isManifest := archive.PodAt(file); isManifest {
			w.index.Notes = append(w.index.Notes, fmt.Sprintf(
				"The Pod %s went after an earlier attempt. A log of it that is not in the archive could not be read.", pod.Name))
		}
		if log, isLog := archive.LogAt(file); isLog {
			if known := w.records.of(types.UID(log.PodUID)).find(log); known.File != "" {
				log = known
			}
			w.index.Logs = append(w.index.Logs, log)
		}
	}
	w.index.Logs = append(w.index.Logs, current...)
}
