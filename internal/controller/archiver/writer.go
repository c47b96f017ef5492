package archiver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/archive"
	"gleaner/internal/archive/sink"
	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/queue"
)

var (
	errSink = errors.New("the archive's sink failed")
	// The kubelet removes previous runs as a matter of course, but a last
	// run that it cannot find may only mean that its runtime is restarting.
	errDoubtful = fmt.Errorf("%w: the kubelet cannot find a container, so gleaner asks again before it gives the log up",
		queue.ErrDeferred)
)

// writer is one attempt to archive one version of a workload.
type writer struct {
	archiver *Archiver
	workload *object.Object
	cascade  index.Cascade
	index    archive.Index
	// earlier holds the sizes of the files of earlier attempts. A log is taken out once this attempt has dealt with it.
	earlier map[string]int64
	// stillRunning is set if one of the Pods has not finished.
	stillRunning bool
	// askedBefore is set if an earlier attempt has ended with errDoubtful, and doubtful if this attempt must.
	askedBefore, doubtful bool
	// failedNodes holds the Nodes from which a log could not be read, so that one which hangs is waited for only once.
	failedNodes map[string]bool
}

func (w *writer) write(ctx context.Context) (err error) {
	w.index = archive.Index{Format: archive.Format, Workload: archive.WorkloadOf(w.workload), Logs: []archive.Log{}}
	w.index.ResourceVersion = w.workload.ResourceVersion()
	// The sink is asked first, so that one which is down costs the API server nothing.
	if w.earlier, err = w.archiver.config.Archive.Files(ctx, w.index.Folder()); err != nil {
		return fmt.Errorf("%w: %w", errSink, err)
	}
	pods, err := w.writeManifest(ctx)
	if err != nil {
		return err
	}
	if err := w.writePods(ctx, pods); err != nil { // guard: failed-pod-holds
		return err
	}
	// The logs that are left belong to Pods that have gone since an earlier attempt, or to earlier runs.
	var kept []archive.Log
	for _, file := range slices.Sorted(maps.Keys(w.earlier)) {
		if log, isLog := archive.LogAt(file); isLog {
			kept = append(kept, log)
		}
	}
	w.index.Logs, w.index.ArchivedAt = slices.Insert(w.index.Logs, 0, kept...), w.archiver.env.Clock.Now().UTC()
	return putJSON(ctx, w, archive.IndexFile, w.index)
}

// writeManifest also finds the workload's Pods, which the manifest may name.
func (w *writer) writeManifest(ctx context.Context) ([]*listedPod, error) {
	o := w.workload
	manifest, err := w.archiver.cluster.Whole(ctx, o.Key)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the workload: %w", err)
	case manifest == nil || manifest.GetUID() != o.UID() || manifest.GetResourceVersion() != o.ResourceVersion():
		return nil, fmt.Errorf("%w: the workload has changed since it was cached", queue.ErrDeferred)
	}
	w.index.CreatedAt = manifest.GetCreationTimestamp().UTC()
	if err := putJSON(ctx, w, archive.ManifestFile, manifest.Object); err != nil {
		return nil, err
	}
	return w.pods(ctx, manifest)
}

// writePods goes on after a Pod that cannot be read, because the
// other Pods' Nodes may be gone by the time of the next attempt.
func (w *writer) writePods(ctx context.Context, pods []*listedPod) (first error) {
	for _, pod := range pods {
		err := w.writePod(ctx, pod)
		if err != nil && first == nil {
			first = fmt.Errorf("pod/%s: %w", pod.name, err)
		}
		if errors.Is(err, errSink) || ctx.Err() != nil {
			return cmp.Or(first, ctx.Err())
		}
	}
	if first == nil && w.doubtful {
		return errDoubtful
	}
	return first
}

func (w *writer) writePod(ctx context.Context, listed *listedPod) error {
	key := object.Key{Kind: kinds.Pod, Namespace: w.workload.Namespace, Name: listed.name}
	manifest, err := w.archiver.cluster.Whole(ctx, key)
	if err != nil {
		return fmt.Errorf("cannot read the Pod: %w", err)
	}
	if manifest == nil || manifest.GetUID() != listed.uid {
		w.index.Notes = append(w.index.Notes, fmt.Sprintf("The Pod %s was gone before it could be read.", listed.name))
		return nil
	}
	pod := &corev1.Pod{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, pod); err != nil {
		return err
	}
	if err := putJSON(ctx, w, archive.PodManifestFile(pod.Name, string(pod.UID)), manifest.Object); err != nil {
		return err
	}
	w.stillRunning = w.stillRunning || (pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed)
	for _, run := range runsOf(pod) {
		if w.failedNodes[pod.Spec.NodeName] {
			return fmt.Errorf("another log on the Node %s could not be read", pod.Spec.NodeName)
		}
		if err := w.writeLog(ctx, run); err != nil {
			w.failedNodes[pod.Spec.NodeName] = true
			return fmt.Errorf("the log of the container %s: %w", run.Container, err)
		}
	}
	return nil
}

// run is one run of a container whose log the kubelet may have.
type run struct {
	cluster.LogRun
	number int
}

func runsOf(pod *corev1.Pod) (runs []run) {
	statuses := map[string]corev1.ContainerStatus{}
	s := pod.Status
	for _, status := range slices.Concat(s.InitContainerStatuses, s.ContainerStatuses, s.EphemeralContainerStatuses) {
		statuses[status.Name] = status
	}
	add := func(container string) {
		status := statuses[container]
		number := int(status.RestartCount)
		// While a container waits to be restarted, the kubelet serves
		// the run that has ended as both the last and the previous one.
		if (number > 0 || status.LastTerminationState.Terminated != nil) && status.State.Waiting == nil {
			number = max(number, 1)
			runs = append(runs, run{cluster.LogRun{Pod: pod, Container: container, Previous: true}, number - 1})
		}
		runs = append(runs, run{cluster.LogRun{Pod: pod, Container: container, Running: status.State.Running != nil}, number})
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		add(c.Name)
	}
	for _, c := range pod.Spec.EphemeralContainers {
		add(c.Name)
	}
	return runs
}

func (w *writer) writeLog(ctx context.Context, r run) error {
	end := &tail{limit: w.archiver.config.MaxLog}
	defer end.close()
	err := w.archiver.cluster.Log(ctx, r.LogRun, end)
	absent, isAbsent := errors.AsType[*cluster.NoLogError](err)
	if err != nil && !isAbsent {
		return err
	}
	if isAbsent && absent.Doubtful && !r.Previous && !w.askedBefore { // guard: ask-kubelet-twice
		w.doubtful = true
	}
	log := archive.Log{Pod: r.Pod.Name, PodUID: string(r.Pod.UID), Container: r.Container, Run: r.number}
	earlierSize, hasEarlier := w.earlier[log.Path()]
	delete(w.earlier, log.Path())
	switch content := end.content(); {
	case hasEarlier && (isAbsent || content.Size() < earlierSize): // guard: log-never-shrinks
		log.File = log.Path()
		log.Note = "This copy is from an earlier attempt, because less of the log, or none, could be read later."
	case isAbsent:
		log.Note = absent.Reason
	default:
		log.File, log.Note = log.Path(), end.note()
		if err := w.put(ctx, log.File, content); err != nil {
			return err
		}
	}
	w.index.Logs = append(w.index.Logs, log)
	return nil
}

func (w *writer) put(ctx context.Context, file string, content *io.SectionReader) error {
	err := w.archiver.config.Archive.Put(ctx, w.index.Folder()+"/"+file, content)
	if err != nil { // guard: failed-write-holds
		return fmt.Errorf("%w: %w", errSink, err)
	}
	return nil
}

func putJSON[T archive.Index | map[string]any](ctx context.Context, w *writer, file string, document T) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(document); err != nil {
		return err
	}
	return w.put(ctx, file, sink.Bytes(data.Bytes()))
}
