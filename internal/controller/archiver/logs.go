package archiver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/archive"
	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

var (
	// ErrLog marks a failure that is about one log or one Node, and so says nothing about the rest of the namespace.
	ErrLog = errors.New("cannot read the log")
	// errAskAgain is for an answer that is believed only after the kubelet has been asked for the last run too.
	errAskAgain = errors.New("ask again")
)

const (
	olderNote = "This copy is from an earlier attempt, because less of the log, or none, could be read later."
	emptyNote = "The kubelet sent an empty log twice. " +
		"The container printed nothing, unless both connections broke before their first byte."
)

// writePod writes what the archive lacks of one Pod, and brings the Pod's record up to date.
func (w *writer) writePod(ctx context.Context, listed *listedPod) error {
	record, manifestFile := w.records.of(listed.uid), archive.PodManifestFile(listed.name, string(listed.uid))
	if record.isDone && w.folder.had(manifestFile) && !slices.ContainsFunc(record.logs, w.folder.lacks) {
		return nil
	}
	record.isDone, record.logs = false, slices.DeleteFunc(record.logs, w.folder.lacks)
	key := object.Key{Kind: kinds.Pod, Namespace: w.workload.Namespace, Name: listed.name}
	manifest, err := w.archiver.cluster.Whole(ctx, key)
	if err != nil {
		return fmt.Errorf("cannot read the Pod: %w", err)
	}
	if manifest == nil || manifest.GetUID() != listed.uid {
		w.index.Notes = append(w.index.Notes, fmt.Sprintf("The Pod %s was gone before it could be read.", listed.name))
		record.logs = slices.DeleteFunc(record.logs, func(log archive.Log) bool { return log.File == "" })
		return nil
	}
	pod := &corev1.Pod{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, pod); err != nil {
		return err
	}
	if err := putJSON(ctx, w.folder, manifestFile, manifest.Object); err != nil {
		return err
	}
	w.stillRunning = w.stillRunning || !hasFinished(pod)
	runs := runsOf(pod)
	err = w.writeLogs(ctx, runs, record)
	record.isDone = err == nil && !slices.ContainsFunc(runs, func(r run) bool { return !r.isFinal() })
	return err
}

func hasFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// run is one run of a container whose log the kubelet may have.
type run struct {
	cluster.LogRun
	number     int
	askedAgain bool
}

// isFinal is false for all runs of a Pod that has not finished. The kubelet knows a run only as the last or the
// previous one, so a container that restarts meanwhile gives the log of another.
func (r run) isFinal() bool {
	return hasFinished(r.Pod) && !r.Running // guard: only-an-ended-log-is-final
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
			runs = append(runs, run{LogRun: cluster.LogRun{Pod: pod, Container: container, Previous: true}, number: number - 1})
		}
		last := cluster.LogRun{Pod: pod, Container: container, Running: status.State.Running != nil}
		runs = append(runs, run{LogRun: last, number: number})
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		add(c.Name)
	}
	for _, c := range pod.Spec.EphemeralContainers {
		add(c.Name)
	}
	return runs
}

// writeLogs goes on after a log that cannot be read.
func (w *writer) writeLogs(ctx context.Context, runs []run, record *podRecord) (failure error) {
	logs := make([]archive.Log, len(runs))
	var unread []int
	for i, r := range runs {
		logs[i] = record.find(archive.Log{Pod: r.Pod.Name, PodUID: string(r.Pod.UID), Container: r.Container, Run: r.number})
		if !logs[i].Final {
			unread = append(unread, i)
		}
	}
	record.logs = logs
	for ; len(unread) > 0 && !errors.Is(failure, errSink) && ctx.Err() == nil; unread = unread[1:] {
		i := unread[0]
		switch err := w.writeLog(ctx, runs[i], &logs[i]); {
		case errors.Is(err, errAskAgain):
			// The container's last run is next in runs, and shows whether the runtime is up.
			if !slices.Contains(unread, i+1) {
				unread = append(unread, i+1)
			}
			runs[i].askedAgain, unread = true, append(unread, i)
		case err != nil:
			failure = worse(failure, fmt.Errorf("container %s: %w", runs[i].Container, err))
		}
	}
	return worse(failure, ctx.Err())
}

// writeLog changes log only if it succeeds.
func (w *writer) writeLog(ctx context.Context, r run, log *archive.Log) error {
	end := &tail{limit: w.archiver.config.MaxLog}
	defer end.close()
	absent, err := w.readLog(ctx, r, end)
	if err != nil {
		return err
	}
	switch file, content := log.Path(), end.content(); {
	case w.folder.had(file) && (absent != nil || content.Size() < w.folder.earlier[file]): // guard: log-never-shrinks
		log.File, log.Note = file, olderNote
	case absent != nil:
		log.Note = absent.Reason
	default:
		if err := w.folder.put(ctx, file, content); err != nil {
			return err
		}
		log.File, log.Note = file, end.note()
		if content.Size() == 0 {
			log.Note = emptyNote
		}
		log.Final = content.Size() > 0 && r.isFinal()
	}
	return nil
}

// readLog copies a log to out, unless it returns why there is none, or an error.
func (w *writer) readLog(ctx context.Context, r run, out io.Writer) (absent *cluster.NoLogError, err error) {
	nodes := w.archiver.nodes
	read, err := nodes.begin(r.Pod.Spec.NodeName, !w.hasWaited)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrLog, err)
	}
	r.Patience = read.patience
	err = w.archiver.cluster.Log(ctx, r.LogRun, out)
	absent, isAbsent := errors.AsType[*cluster.NoLogError](err)
	if err != nil && !isAbsent && !errors.Is(err, errSink) && !apierrors.IsTooManyRequests(err) {
		if nodes.end(read, err) {
			w.hasWaited, w.records.of(r.Pod.UID).failedAt = true, w.archiver.env.Clock.Now()
		}
		return nil, fmt.Errorf("%w: %w", ErrLog, err)
	}
	nodes.end(read, nil)
	if !isAbsent {
		return nil, err
	}
	return absent, r.doubt(absent)
}

// doubt returns nil if the log is really gone. A kubelet says the same of a container that it has removed as it does of
// every container while its runtime is down.
func (r run) doubt(absent *cluster.NoLogError) error {
	switch {
	// The kubelet removes all containers of such a Pod.
	case !absent.Doubtful || r.Pod.DeletionTimestamp != nil || r.Pod.Status.Reason == "Evicted":
	// It may remove a previous run too. If the runtime was down, the last run holds the workload, or it is back by then.
	case r.Previous && !r.askedAgain: // guard: ask-kubelet-twice
		return errAskAgain
	case !r.Previous: // guard: runtime-down-holds
		return fmt.Errorf("%w: the container runtime on %s is down, or has lost the container; to give the log up, "+
			"delete the Pod: %s", ErrLog, r.Pod.Spec.NodeName, absent.Reason)
	}
	return nil
}
