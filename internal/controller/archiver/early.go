package archiver

import (
	"context"
	"hash/maphash"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/metrics"
	"gleaner/queue"
)

// This file holds the archiving that no DELETE waits for. A Pod has its own key in the queue, so that the Pods of one
// large Job are read side by side, and go before a backlog of workloads.

// early remembers what has been archived. It is not stored: after a restart, the archive itself says what it has.
type early struct {
	metrics *metrics.Metrics

	mu sync.Mutex
	// done has an entry for as long as an archived object exists, which can be for a week. So it holds only hashes.
	done map[uint64]done
	// waiting holds the Pods that have yet to be archived, each with its workload, which may go first.
	waiting map[object.Key]*waitingPod
}

type done struct {
	// state is what stateOf gave when the object was archived.
	state uint32
	// begun is the hash of a workload's UID, once one of its Pods has been archived.
	begun uint32
	// isShared is set for a workload in whose folder the worker of a Pod may have written.
	isShared bool
}

type waitingPod struct {
	pod, workload     *object.Object
	isBeingRead, gone bool
}

func newEarly(m *metrics.Metrics) *early {
	return &early{metrics: m, done: map[uint64]done{}, waiting: map[object.Key]*waitingPod{}}
}

var hashSeed = maphash.MakeSeed()

func hash[T comparable](value T) uint64 { return maphash.Comparable(hashSeed, value) }

// stateOf is never zero. It leaves out the resourceVersion, so a finished workload that keeps changing costs no writes.
func stateOf(o *object.Object, archiving policy.Archiving) uint32 {
	state := struct {
		uid, workload                 types.UID
		endedRuns                     int
		finishedAt                    int64
		isTerminating, onlyFailedPods bool
	}{uid: o.UID(), workload: archiving.Workload.UID(), endedRuns: o.EndedRuns(), onlyFailedPods: archiving.OnlyFailedPods}
	if o.Finish != nil {
		state.finishedAt = o.Finish.At.Unix()
	} else {
		state.isTerminating = o.Terminating
	}
	return uint32(hash(state)) | 1
}

func (e *early) change(key object.Key, change func(*done)) {
	d := e.done[hash(key)]
	change(&d)
	e.done[hash(key)] = d
}

// begin notes that a workload has a folder, which must therefore be made whole, whatever the workload's outcome.
func (e *early) begin(workload *object.Object) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.change(workload.Key, func(d *done) { d.begun = uint32(hash(workload.UID())) | 1 })
}

func (e *early) hasBegun(workload *object.Object) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.done[hash(workload.Key)].begun == uint32(hash(workload.UID()))|1
}

// share reports whether that is new.
func (e *early) share(workload *object.Object) (isNew bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.change(workload.Key, func(d *done) { isNew, d.isShared = !d.isShared, true })
	return isNew
}

func (e *early) isShared(workload *object.Object) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.done[hash(workload.Key)].isShared
}

// lacks reports whether there is something to archive of o.
func (e *early) lacks(o *object.Object, wanted policy.Early) bool {
	if !wanted.IsSet() || (wanted.OnlyIfBegun && !e.hasBegun(o)) {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.done[hash(o.Key)].state != stateOf(o, wanted.Archiving)
}

// covered takes the result of an attempt for o.
func (e *early) covered(o *object.Object, archiving policy.Archiving, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil && archiving.IsSet() {
		e.change(o.Key, func(d *done) { d.state = stateOf(o, archiving) })
	}
	switch w := e.waiting[o.Key]; {
	case w == nil:
	case err == nil && archiving.IsSet() && w.hasStateOf(o, archiving.Workload):
		delete(e.waiting, o.Key)
	case w.gone:
		e.miss(o.Key)
	default:
		w.isBeingRead = false
	}
}

// savedWithWorkload is for a finished Pod that its workload's worker has archived.
// It must not count as missed when it goes.
func (e *early) savedWithWorkload(key object.Key, uid types.UID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if w := e.waiting[key]; w != nil && !w.isBeingRead && w.pod.UID() == uid && w.pod.Finish != nil {
		e.change(key, func(d *done) { d.state = stateOf(w.pod, policy.Archiving{Workload: w.workload}) })
		delete(e.waiting, key)
	}
}

func (e *early) miss(key object.Key) {
	delete(e.waiting, key)
	e.metrics.LogsMissed(metrics.PodGone, 1)
}

func (w *waitingPod) hasStateOf(pod, workload *object.Object) bool {
	return stateOf(w.pod, policy.Archiving{Workload: w.workload}) == stateOf(pod, policy.Archiving{Workload: workload})
}

// wait adds a Pod to those that wait, and reports whether it has something to archive that it did not have before.
func (e *early) wait(pod, workload *object.Object) (isNew bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	w := e.waiting[pod.Key]
	e.waiting[pod.Key] = &waitingPod{pod: pod, workload: workload, isBeingRead: w != nil && w.isBeingRead}
	return w == nil || !w.hasStateOf(pod, workload)
}

// waitingFor returns nil if the key is not that of a waiting Pod.
func (e *early) waitingFor(key object.Key) (pod, workload *object.Object) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if w := e.waiting[key]; w != nil {
		return w.pod, w.workload
	}
	return nil, nil
}

func (e *early) isWaiting(key object.Key) bool {
	pod, _ := e.waitingFor(key)
	return pod != nil
}

// take is waitingFor for the worker that will call covered.
func (e *early) take(key object.Key) (pod, workload *object.Object) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if w := e.waiting[key]; w != nil {
		w.isBeingRead = true
		return w.pod, w.workload
	}
	return nil, nil
}

func (e *early) cancel(key object.Key) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.waiting, key)
}

// forget is for an object that is gone.
func (e *early) forget(key object.Key) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.done, hash(key))
	if w := e.waiting[key]; w != nil && w.isBeingRead {
		w.gone = true
	} else if w != nil {
		e.miss(key)
	}
}

// followEarly reports whether there is something to archive of the object, although no DELETE waits for it.
func (a *Archiver) followEarly(key object.Key) bool {
	o, wanted := a.tracker.Early(key)
	if o == nil {
		a.early.forget(key)
		return false
	}
	if a.early.lacks(o, wanted) {
		if key.Kind == kinds.Pod && a.early.wait(o, wanted.Workload) {
			// The backoff of an earlier log must not put this one off.
			a.turns.Queue.Forget(key)
		}
		return true
	}
	// A workload with a TTL of zero goes a moment before its Pods, and leaves that moment to read them in.
	pod, workload := a.early.waitingFor(key)
	if pod != nil && pod.UID() == o.UID() && !a.tracker.Holds(workload) {
		return true
	}
	a.early.cancel(key)
	return false
}

func (a *Archiver) archiveEarly(ctx context.Context, attempt *queue.Attempt) error {
	o, wanted := a.tracker.Early(attempt.Key)
	if pod, workload := a.early.take(attempt.Key); pod != nil && !wanted.IsSet() {
		o, wanted = pod, policy.Early{Archiving: policy.Archiving{Workload: workload}, Cascade: index.Cascade{Root: pod}}
	} else if pod == nil && !a.early.lacks(o, wanted) {
		return nil
	}
	w := a.newWriter(wanted.Archiving, wanted.Cascade)
	w.isEarly = true
	// A Job owns its Pods directly, and Jobs finish too often for a list of their namespace's Pods each time.
	if o.Kind.CRD {
		w.listAfter = a.env.Clock.Now()
	}
	err := w.run(ctx, attempt)
	a.early.covered(o, wanted.Archiving, err)
	return err
}
