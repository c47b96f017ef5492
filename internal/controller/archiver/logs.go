package archiver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/archive"
	"gleaner/internal/cluster"
	"gleaner/queue"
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

// writeLogs goes on after a log that cannot be read.
func (w *writer) writeLogs(ctx context.Context, runs []run, record *podRecord) (failure error) {
	logs := make([]archive.Log, len(runs))
	var unread []int
	for i, r := range runs {
		logs[i] = record.find(archive.Log{Pod: r.Pod.Name, PodUID: string(r.Pod.UID), Container: r.Container, Run: r.number})
		if logs[i].Final { // guard: final-log-is-not-read-again
			continue
		}
		unread = append(unread, i)
	}
	defer func() { record.take(logs) }()
	for ; len(unread) > 0 && !errors.Is(failure, errSink) && ctx.Err() == nil; unread = unread[1:] {
		i := unread[0]
		switch err := w.writeLog(ctx, runs[i], &logs[i]); {
		case errors.Is(err, errAskAgain):
			// The container's last run is next in runs, and shows whether the runtime is up.
			if next := i + 1; next < len(runs) && !slices.Contains(unread, next) {
				unread = append(unread, next)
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
	var isFinal bool
	if absent == nil {
		if isFinal, absent, err = w.confirm(ctx, r); err != nil {
			return err
		}
	}
	switch file, content := log.Path(), end.content(); {
	case w.folder.had(file) && (absent != nil || content.Size() < w.folder.earlier[file]): // guard: log-never-shrinks
		log.File, log.Note = file, olderNote
	case absent != nil:
		log.Note, w.hasMissed = absent.Reason, w.hasMissed || (log.Note == "" && !r.endedAt().IsZero())
	default:
		if err := w.folder.put(ctx, file, content); err != nil {
			return err
		}
		if at := r.endedAt(); !at.IsZero() && (!w.folder.had(file) || content.Size() > w.folder.earlier[file]) {
			w.archiver.env.Metrics.LogArchived(w.archiver.env.ClusterClock.Now().Sub(at))
		}
		log.File, log.Note = file, end.note()
		if content.Size() == 0 {
			log.Note = emptyNote
		}
		log.Final = content.Size() > 0 && isFinal
	}
	return nil
}

// confirm follows the reading of a log, which is asked for by names that can since have come to mean another.
// It returns a cause if the log is another Pod's, and an error if it may be another run's.
func (w *writer) confirm(ctx context.Context, r run) (isFinal bool, absent *cluster.NoLogError, err error) {
	later, _, err := w.readPod(ctx, r.Pod.Name)
	switch {
	case later == nil:
		return r.isOver() && hasFinished(r.Pod), nil, err
	case later.UID != r.Pod.UID: // guard: pod-replaced-during-read
		return false, &cluster.NoLogError{Reason: "another Pod took its name before the log could be read"}, nil
	case !hasFinished(r.Pod) && !r.isAskedForAlike(later): // guard: restart-during-read
		return false, nil, fmt.Errorf("%w: the container was restarted while its log was read", queue.ErrDeferred)
	}
	return r.isOver(), nil, err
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
	case !r.isLast && !r.askedAgain: // guard: ask-kubelet-twice
		return errAskAgain
	case r.isLast: // guard: runtime-down-holds
		return fmt.Errorf("%w: the container runtime on %s is down, or has lost the container; to give the log up, "+
			"delete the Pod: %s", ErrLog, r.Pod.Spec.NodeName, absent.Reason)
	}
	return nil
}
