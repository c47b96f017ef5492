// Package archiver writes a workload's manifest, Pods and logs to the archive: a Pod as soon as a container has ended,
// and the rest when the workload has finished. It has a workqueue and workers of its own, so a slow sink holds up only
// the deletions that need it, and a pause holds up no archive.
package archiver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gleaner/internal/archive"
	"gleaner/internal/cluster"
	"gleaner/internal/controller/stage"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/verify"
	"gleaner/metrics"
	"gleaner/queue"
)

// workers is how many workloads and Pods are archived at once.
const workers = 16

// Cluster is the API server, as package cluster provides it.
type Cluster interface {
	Whole(ctx context.Context, key object.Key) (*unstructured.Unstructured, error)
	ListMetadata(ctx context.Context, q cluster.Query, visit func(metav1.Object)) error
	Log(ctx context.Context, run cluster.LogRun, w io.Writer) error
}

// Config says where archives go.
type Config struct {
	Archive *archive.Archive
	// MaxLog is the most bytes that are kept of a log.
	MaxLog int64
	// Early is false to archive only what a DELETE waits for.
	Early bool
}

// Archiver is safe for concurrent use. nil stands for no archive.
type Archiver struct {
	env     *stage.Env
	config  Config
	tracker *tracker.Tracker
	cluster Cluster
	turns   *queue.Turns
	pods    *verify.SharedReads[*podList]
	nodes   *nodes
	early   *early
	// writing keeps two workers from writing the files of one Pod, or the manifest of one workload.
	writing locks

	mu sync.Mutex
	// requested has an entry for a key from when a DELETE first waits for it until the key is no longer due.
	requested map[object.Key]*progress
	// held counts the entries that have a failure.
	held int
}

// New returns an Archiver that has archived nothing.
func New(env *stage.Env, t *tracker.Tracker, api Cluster, config Config) *Archiver {
	a := &Archiver{env: env, config: config, tracker: t, cluster: api, requested: map[object.Key]*progress{}}
	a.turns = queue.NewTurns(queue.Options{Now: env.Clock.Now, Name: "archive", Metrics: env.Metrics.Workqueue()},
		queue.Limits{Workers: workers, Rate: math.Inf(1), Urgent: kinds.Pod, Parked: a.parked})
	a.pods = verify.NewSharedReads(env.Clock, a.listPods)
	a.nodes = &nodes{clock: env.Clock, byName: map[string]*node{}}
	a.early = newEarly(env.Metrics)
	env.Metrics.SetArchiveHeld(0)
	env.Metrics.LogsMissed(metrics.PodGone, 0)
	env.Metrics.LogsMissed(metrics.LogGone, 0)
	return a
}

func (a *Archiver) parked(namespace string, parked bool) {
	if parked {
		a.env.Log.Warn("archives in this namespace keep failing, so gleaner tries them slowly until one succeeds",
			"namespace", namespace)
	}
}

// Pool returns the workers.
func (a *Archiver) Pool() queue.Pool {
	return queue.Pool{Name: "archive", Queue: a.turns.Queue, Workers: workers, Process: a.process}
}

// Follow is given every evaluation, and queues the key if there is something to archive. It may be called on nil.
func (a *Archiver) Follow(e stage.Evaluation) {
	if a == nil || (!e.Key.Kind.IsWorkload() && e.Key.Kind.Category != kinds.ExpiryCategory) {
		return
	}
	isWanted := a.config.Early && a.followEarly(e.Key)
	if !e.Due {
		a.withdraw(e.Key)
	} else if a.Lacks(e.Verdict) {
		a.request(e)
		isWanted = true
	}
	if isWanted {
		a.turns.Add(e.Key)
	} else if !e.Due {
		a.turns.Forget(e.Key)
	}
}

// URLOf returns where a workload's archive is, or will be. It is empty for a Namespace, which has none of its own.
func (a *Archiver) URLOf(o *object.Object) string {
	if !o.Kind.IsWorkload() {
		return ""
	}
	return a.config.Archive.URL.Of(archive.WorkloadOf(o).Folder())
}

func (a *Archiver) process(ctx context.Context, key object.Key) {
	var failure error
	tries, err := a.turns.Try(ctx, key, func(ctx context.Context, attempt *queue.Attempt) error {
		if failure = a.attempt(ctx, attempt); errors.Is(failure, ErrLog) {
			// The workload is retried, but its namespace must not be parked.
			return queue.ErrDeferred
		}
		return failure
	})
	if err != nil {
		message := "cannot archive a workload or a Pod yet; will try again"
		if a.isRequested(key) {
			message = "cannot archive a workload, so it stays; will try again"
		}
		a.env.ReportRetry(ctx, message, key, tries, failure)
	}
}

// attempt archives what a key still needs, and hands the key back to be routed again.
func (a *Archiver) attempt(ctx context.Context, attempt *queue.Attempt) (err error) {
	key := attempt.Key
	var due policy.Verdict
	if a.isRequested(key) {
		_, due, err = a.tracker.Due(key)
	}
	if a.Lacks(due) {
		err = a.archiveForDelete(ctx, attempt, due)
		a.early.covered(due.Cascade.Root, due.Archive, err)
	} else if a.config.Early {
		// A watch that is down puts off a DELETE, but no log waits for it.
		err = cmp.Or(a.archiveEarly(ctx, attempt), err)
	}
	switch {
	case err == nil:
		a.update(key, func(p *progress) { p.failure = "" })
		a.tracker.Requeue(key)
	case ctx.Err() == nil && (errors.Is(err, ErrLog) || !errors.Is(err, queue.ErrDeferred)):
		a.update(key, func(p *progress) { p.failure = fmt.Sprintf("%.500s", err) })
		source := "cluster"
		if errors.Is(err, errSink) {
			source = "sink"
		}
		a.env.Metrics.ArchiveFailed(key.Kind.Name, source)
	}
	return err
}
