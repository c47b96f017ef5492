package archiver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/archive"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/metrics"
)

// writePods goes on after a Pod that cannot be read, because the
// other Pods' Nodes may be gone by the time of the next attempt.
func (w *writer) writePods(ctx context.Context, pods []*listedPod) (failure error) {
	// An attempt waits for few Nodes, so the Pod that has failed last must not always be the one that it waits for.
	slices.SortFunc(pods, func(a, b *listedPod) int {
		return cmp.Or(w.records.of(a.uid).failedAt.Compare(w.records.of(b.uid).failedAt),
			cmp.Compare(a.created, b.created), cmp.Compare(a.name, b.name))
	})
	for _, pod := range pods {
		if err := w.writePod(ctx, pod); err != nil {
			failure = worse(failure, fmt.Errorf("pod/%s: %w", pod.name, err))
		} else if w.records.of(pod.uid).Final && !w.onlyPods() {
			w.archiver.early.savedWithWorkload(w.podKey(pod.name), pod.uid)
		}
		if errors.Is(failure, errSink) || ctx.Err() != nil {
			return errors.Join(failure, ctx.Err())
		}
	}
	return failure
}

// hasAllOf reports whether the Pod has finished, and its files were all there when the folder was listed.
func (w *writer) hasAllOf(pod *listedPod) bool {
	record := w.records.of(pod.uid)
	if slices.ContainsFunc(record.Logs, w.folder.lacks) { // guard: expired-log-is-read-again
		return false
	}
	return record.Final && w.folder.had(archive.PodManifestFile(pod.name, string(pod.uid)))
}

// writePod writes what the archive lacks of one Pod, and brings the Pod's record up to date.
func (w *writer) writePod(ctx context.Context, listed *listedPod) error {
	if w.hasAllOf(listed) {
		return nil
	}
	// A Job fails within moments of its last Pod, so the workers of the two mostly meet here.
	unlock, err := w.archiver.writing.lock(ctx, listed.uid)
	if err != nil {
		return err
	}
	defer unlock()
	name := archive.Pod{Name: listed.name, UID: string(listed.uid), CreatedAt: time.Unix(listed.created, 0).UTC()}
	// The workload's own worker has listed the whole folder, which is enough unless another worker writes there too.
	if w.onlyPods() || w.archiver.early.isShared(w.Workload) {
		if err := w.folder.list(ctx, archive.PodFolder(name.Name, name.UID)); err != nil {
			return err
		}
	}
	record := w.readRecord(ctx, name)
	if w.hasAllOf(listed) {
		return nil
	}
	record.Pod, record.Logs = name, slices.DeleteFunc(record.Logs, w.folder.lacks)
	pod, manifest, err := w.readPod(ctx, listed.name)
	switch {
	case err != nil:
		return err
	case pod == nil || pod.UID != listed.uid:
		w.noteGone(listed)
		return nil
	}
	if err := putJSON(ctx, w.folder, archive.PodManifestFile(name.Name, name.UID), manifest); err != nil {
		return err
	}
	w.stillRunning, w.hasMissed = w.stillRunning || !hasFinished(pod), false
	runs := runsOf(pod)
	isOpen := func(r run) bool { return !r.isOver() }
	// A log that still grows is copied only if its end may never be seen.
	if w.isEarly && w.onlyPods() && pod.DeletionTimestamp == nil && !hasFinished(pod) {
		runs = slices.DeleteFunc(runs, isOpen)
	}
	err = w.writeLogs(ctx, runs, record)
	record.Final = err == nil && hasFinished(pod) && !slices.ContainsFunc(runs, isOpen)
	if errors.Is(err, errSink) || len(record.Logs) == 0 {
		return err
	}
	if w.hasMissed {
		w.archiver.env.Metrics.LogsMissed(w.causeOfLoss(ctx, listed), 1)
	}
	return worse(err, putJSON(ctx, w.folder, archive.PodIndexFile(name.Name, name.UID), record.PodIndex))
}

// causeOfLoss reads the Pod again, because it may have gone between the requests for its manifest and its log.
func (w *writer) causeOfLoss(ctx context.Context, listed *listedPod) string {
	if pod, _, err := w.readPod(ctx, listed.name); err == nil && (pod == nil || pod.UID != listed.uid) {
		return metrics.PodGone
	}
	return metrics.LogGone
}

// readRecord prefers the Pod's own index, which another worker may have written. One that cannot be read only costs
// reading the logs again.
func (w *writer) readRecord(ctx context.Context, pod archive.Pod) *podRecord {
	record := w.records.of(types.UID(pod.UID))
	if w.folder.had(archive.PodIndexFile(pod.Name, pod.UID)) {
		ctx, cancel := context.WithTimeout(ctx, compareTimeout)
		defer cancel()
		if index, err := w.archiver.config.Archive.ReadPodIndex(ctx, w.index.Workload, pod); err == nil {
			record.PodIndex = *index
		}
	}
	return record
}

// readPod returns nil if no Pod has the name.
func (w *writer) readPod(ctx context.Context, name string) (*corev1.Pod, map[string]any, error) {
	manifest, err := w.archiver.cluster.Whole(ctx, w.podKey(name))
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the Pod: %w", err)
	}
	if manifest == nil {
		return nil, nil, nil
	}
	pod := &corev1.Pod{}
	return pod, manifest.Object, runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, pod)
}

func (w *writer) podKey(name string) object.Key {
	return object.Key{Kind: kinds.Pod, Namespace: w.Workload.Namespace, Name: name}
}

func (w *writer) noteGone(pod *listedPod) {
	record := w.records.of(pod.uid)
	record.Logs = slices.DeleteFunc(record.Logs, func(log archive.Log) bool { return log.File == "" })
	w.index.Notes = append(w.index.Notes, fmt.Sprintf("The Pod %s was gone before it could be read.", pod.name))
	// A Pod that waits for a worker of its own is counted there.
	if w.onlyPods() || !w.archiver.early.isWaiting(w.podKey(pod.name)) {
		w.archiver.env.Metrics.LogsMissed(metrics.PodGone, 1)
	}
}

// listLogs fills the index with the Pods that have just been written, and with the other Pods that have files.
func (w *writer) listLogs(ctx context.Context, written []*listedPod) {
	pods := map[types.UID]*podRecord{}
	for _, pod := range written {
		pods[pod.uid] = w.records.of(pod.uid)
	}
	files := slices.Sorted(maps.Keys(w.folder.earlier))
	for _, file := range files {
		pod, isManifest := archive.PodAt(file)
		if uid := types.UID(pod.UID); isManifest && pods[uid] == nil {
			if pods[uid] = w.records.of(uid); !pods[uid].Final {
				w.readRecord(ctx, pod)
			}
			pods[uid].Name, pods[uid].UID = pod.Name, pod.UID
			if !pods[uid].Final {
				w.index.Notes = append(w.index.Notes, fmt.Sprintf("The Pod %s went after an earlier attempt. "+
					"A log of it that is not in the archive could not be read.", pod.Name))
			}
			pods[uid].Logs = slices.DeleteFunc(pods[uid].Logs, w.folder.lacks)
		}
	}
	// A crash can come between a log and its Pod's index.
	for _, file := range files {
		log, isLog := archive.LogAt(file)
		if pod := pods[types.UID(log.PodUID)]; isLog && pod != nil && !slices.ContainsFunc(pod.Logs, isSameRun(log)) {
			pod.Logs = slices.Insert(pod.Logs, 0, log)
		}
	}
	for _, pod := range slices.SortedFunc(maps.Values(pods), func(a, b *podRecord) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Name, b.Name), cmp.Compare(a.UID, b.UID))
	}) {
		w.index.Pods, w.index.Logs = append(w.index.Pods, pod.Pod), append(w.index.Logs, pod.Logs...)
	}
}
