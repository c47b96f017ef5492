package archiver

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gleaner/internal/archive"
	"gleaner/internal/index"
	"gleaner/internal/policy"
	"gleaner/queue"
)

var errSink = errors.New("the archive's sink failed")

// writer is one attempt to archive one version of a workload, or some of its Pods.
type writer struct {
	archiver *Archiver
	policy.Archiving
	// cascade is that of the workload or, if only Pods are archived, that of a Pod.
	cascade index.Cascade
	// isEarly is set if no DELETE waits for the attempt.
	isEarly bool
	// listAfter is zero if the cascade is trusted to hold all Pods. An older list could lack the workload's last Pod.
	listAfter time.Time
	// onlyManifest is set if the Pods of a complete archive of an earlier version are also those of this one.
	onlyManifest bool
	records      podRecords

	folder *folder
	index  archive.Index
	// stillRunning is set if one of the Pods has not finished.
	stillRunning bool
	// hasWaited is set once a Node has been waited for in vain.
	hasWaited bool
	// hasMissed is set once a log of the Pod that is being written has turned out to be lost.
	hasMissed bool
}

func (a *Archiver) newWriter(archiving policy.Archiving, cascade index.Cascade) *writer {
	name := archive.WorkloadOf(archiving.Workload)
	return &writer{
		archiver: a, Archiving: archiving, cascade: cascade, records: podRecords{},
		folder: &folder{sink: a.config.Archive, name: name.Folder(), earlier: map[string]int64{}},
		index:  archive.Index{Format: archive.Format, Workload: name, Logs: []archive.Log{}},
	}
}

// onlyPods is also true for a workload that is itself a Pod, for as long as it runs and no DELETE waits for it.
func (w *writer) onlyPods() bool {
	return w.Workload != w.cascade.Root || (w.isEarly && w.Workload.Finish == nil)
}

func (w *writer) run(ctx context.Context, attempt *queue.Attempt) (err error) {
	attempt.Begin()
	if w.onlyPods() {
		if w.archiver.early.share(w.Workload) {
			// The evaluation drops that note again if the workload is gone.
			defer w.archiver.tracker.Requeue(w.Workload.Key)
		}
		err = w.writePods(ctx, w.cachedPods())
		if !errors.Is(err, errSink) {
			err = worse(err, w.writeFirstManifest(ctx))
		}
	} else {
		err = w.writeWorkload(ctx)
	}
	switch {
	case w.hasWaited:
		// The next probe is another workload's, in case only this one's Pod hangs.
		attempt.RetryAfter = 2 * nodeRest
	case errors.Is(err, errNodeFailing):
		attempt.RetryAfter = nodeRest
	}
	return err
}

// runParts takes the place of run for a Namespace. It goes on past a log that cannot be read, to save the others.
func (w *writer) runParts(ctx context.Context, attempt *queue.Attempt, parts []policy.Early) (err error) {
	for _, part := range parts {
		ofPart := w.archiver.newWriter(part.Archiving, part.Cascade)
		ofPart.listAfter, ofPart.records = w.listAfter, w.records
		if err = worse(err, ofPart.run(ctx, attempt)); err != nil && !errors.Is(err, ErrLog) {
			return err
		}
		w.stillRunning = w.stillRunning || ofPart.stillRunning
	}
	return err
}

func (w *writer) writeWorkload(ctx context.Context) error {
	// The sink is asked first, so that one which is down costs the API server nothing.
	if err := w.folder.list(ctx, ""); err != nil {
		return err
	}
	earlier := w.readEarlierIndex(ctx)
	w.records.learn(earlier)
	w.index.ResourceVersion, w.index.Outcome = w.Workload.ResourceVersion(), archive.Unfinished
	if finish := w.Workload.Finish; finish != nil {
		w.index.Outcome, w.index.FinishedAt = archive.Succeeded, finish.At.UTC()
		if finish.Failed {
			w.index.Outcome = archive.Failed
		}
	}
	if w.isEarly && w.isArchivedAlready(earlier) {
		return nil
	}
	manifest, err := w.writeManifest(ctx)
	switch {
	case err != nil:
		return err
	case w.onlyManifest && earlier != nil && !slices.ContainsFunc(earlier.Logs, w.folder.lacks):
		w.index.Pods, w.index.Logs, w.index.Notes = earlier.Pods, earlier.Logs, earlier.Notes
	default:
		w.onlyManifest = false
		pods, err := w.pods(ctx, manifest)
		if err == nil {
			err = w.writePods(ctx, pods)
		}
		if err != nil { // guard: failed-pod-holds
			return err
		}
		w.listLogs(ctx, pods)
	}
	return w.writeIndex(ctx, earlier)
}

// isArchivedAlready spares the API server a request for each finished workload after a restart.
func (w *writer) isArchivedAlready(earlier *archive.Index) bool {
	return earlier != nil && earlier.Outcome == w.index.Outcome && earlier.FinishedAt.Equal(w.index.FinishedAt) &&
		!slices.ContainsFunc(w.cachedPods(), func(pod *listedPod) bool { return !w.hasAllOf(pod) })
}

// writeIndex leaves an index alone that would differ only in its time.
func (w *writer) writeIndex(ctx context.Context, earlier *archive.Index) error {
	if earlier != nil {
		if w.index.ArchivedAt = earlier.ArchivedAt; reflect.DeepEqual(*earlier, w.index) {
			return nil
		}
	}
	a, o := w.archiver, w.Workload
	w.index.ArchivedAt = a.env.Clock.Now().UTC()
	if err := putJSON(ctx, w.folder, archive.IndexFile, w.index); err != nil {
		return err
	}
	a.env.Metrics.Archived(o.Kind.Name)
	a.env.Log.Info("archived", "kind", o.Kind.Name, "namespace", o.Namespace, "name", o.Name, "uid", o.UID(),
		"url", a.URLOf(o), "logs", len(w.index.Logs))
	return nil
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
	o := w.Workload
	unlock, err := w.archiver.writing.lock(ctx, o.UID())
	if err != nil {
		return nil, err
	}
	defer unlock()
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

// writeFirstManifest gives a workload whose Pods are being archived a manifest, unless it has one or is gone.
func (w *writer) writeFirstManifest(ctx context.Context) error {
	a, o := w.archiver, w.Workload
	if a.early.hasBegun(o) {
		return nil
	}
	unlock, err := a.writing.lock(ctx, o.UID())
	if err != nil {
		return err
	}
	defer unlock()
	found, err := w.folder.has(ctx, archive.ManifestFile)
	if err == nil && !found {
		var manifest *unstructured.Unstructured
		if manifest, err = a.cluster.Whole(ctx, o.Key); manifest != nil && manifest.GetUID() == o.UID() {
			err = putJSON(ctx, w.folder, archive.ManifestFile, manifest.Object)
		}
	}
	if err == nil {
		a.early.begin(o)
		a.tracker.Requeue(o.Key)
	}
	return err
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
