// Package reports keeps the ConfigMap gleaner-report in each namespace that has something to report.
//
// It reads what goes next and what went lately from the store, so it needs the Tracker's lock only to look up a
// Namespace, and what the listed objects own. It looks at a namespace only after something has changed there, and no
// deletion ever waits for a write of it.
package reports

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"gleaner/internal/controller/stage"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/queue"
)

const (
	// writeGap is the least time between two writes to one report.
	writeGap = time.Minute
	// gatherTime lets changes that come together end up in one write.
	gatherTime = 3 * time.Second
	// gatherPerRecord makes the looks at a namespace rarer as they get more expensive.
	gatherPerRecord = time.Millisecond
	// With several workers, a webhook that hangs in some namespaces leaves the others their turn.
	workers         = 8
	writesPerSecond = 20
	pollInterval    = time.Second
	// listTimeout is how long a single run waits for the list of the existing reports.
	listTimeout = 15 * time.Second
)

// Config is what a Reporter needs beside its stage.Env.
type Config struct {
	Client typedcorev1.ConfigMapsGetter
	// Release tells this gleaner from another that works in the same namespace. It must outlast a restart.
	Release string
	// Selector is that of --selector, or nil.
	Selector labels.Selector
	// Retention is how long the history keeps a deletion.
	Retention time.Duration
	// Standstill is asked every second, so it must be quick.
	Standstill func() Standstill
}

// Standstill says why nothing is deleted at present. It is zero while gleaner deletes.
type Standstill struct {
	Paused    bool
	HeldUntil time.Time
}

// Reporter is safe for concurrent use.
type Reporter struct {
	env     *stage.Env
	tracker *tracker.Tracker
	config  Config
	queue   *queue.Queue
	pace    *rate.Limiter
	cluster *configMaps
	lately  *lately

	mu         sync.Mutex
	namespaces map[string]*namespace
}

// namespace is what is remembered of one that has, or has had, something to report.
type namespace struct {
	// changed is set while a look is scheduled that will see the latest change.
	changed bool
	// pending is about how many deletions are pending. It is zero only if none is.
	pending int
	progress
}

// New sends no request.
func New(env *stage.Env, t *tracker.Tracker, config Config) *Reporter {
	r := &Reporter{
		env: env, tracker: t, config: config, namespaces: map[string]*namespace{},
		queue: queue.New(queue.Options{Now: env.Clock.Now}), pace: rate.NewLimiter(writesPerSecond, 1),
	}
	r.cluster = newConfigMaps(env, config, r.reportChanged)
	r.lately = newLately(env, config.Retention, r.touch)
	return r
}

// Follow is shown every evaluation. It may be called on nil.
func (r *Reporter) Follow(e stage.Evaluation) {
	if r == nil || e.Key.Namespace == "" {
		return
	}
	if e.Object == nil {
		r.lately.mayBeBehind.Store(true)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch n := r.namespaces[e.Key.Namespace]; {
	case e.Verdict.Pending():
		n = r.schedule(e.Key.Namespace)
		n.pending = max(n.pending, 1)
	case n == nil:
	case e.Key.Kind == kinds.Namespace, n.pending > 0 && (e.Object == nil || e.ReasonChanged):
		r.schedule(e.Key.Namespace)
	}
}

// reportChanged passes over the echo of gleaner's own write. now is nil if the ConfigMap is gone.
func (r *Reporter) reportChanged(name string, now *existing) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.namespaces[name]; n == nil || now == nil || now.ResourceVersion != n.writtenVersion {
		r.schedule(name)
	}
}

func (r *Reporter) touch(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.schedule(name)
}

// schedule is called with mu held.
func (r *Reporter) schedule(name string) *namespace {
	n := r.namespaces[name]
	if n == nil {
		n = &namespace{}
		r.namespaces[name] = n
	}
	if !n.changed {
		n.changed = true
		r.queue.AddAt(object.NamespaceKey(name), r.nextLook(n))
	}
	return n
}

func (r *Reporter) nextLook(n *namespace) time.Time {
	gathered := r.env.Clock.Now().Add(min(gatherTime+time.Duration(n.pending)*gatherPerRecord, writeGap))
	if gathered.Before(n.notBefore) {
		return n.notBefore
	}
	return gathered
}

func (r *Reporter) known() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.namespaces))
}

// Run keeps the reports until ctx ends. It starts once allEvaluated is true, because before that a report would lack
// objects, and be written again for nothing.
func (r *Reporter) Run(ctx context.Context, allEvaluated func() bool) {
	r.cluster.watch(ctx)
	// The queues can look empty while a worker has the last key, so once is not enough.
	for inARow := 0; inARow < 2; inARow++ {
		if r.env.Clock.Sleep(ctx, pollInterval) != nil {
			return
		}
		if !allEvaluated() {
			inARow = -1
		}
	}
	var running sync.WaitGroup
	defer running.Wait()
	standstill := r.config.Standstill()
	running.Go(func() { queue.Pool{Queue: r.queue, Workers: workers, Process: r.process}.Run(ctx, func() {}) })
	wait.UntilWithContext(ctx, func(context.Context) {
		if r.lately.mayBeBehind.Load() {
			// A store that fails is reported elsewhere, and the next poll tries again.
			_ = r.lately.catchUp()
		}
		if now := r.config.Standstill(); now.Paused != standstill.Paused || !now.HeldUntil.Equal(standstill.HeldUntil) {
			standstill = now
			for _, name := range r.known() {
				r.touch(name)
			}
		}
	}, pollInterval)
}

// RunOnce makes one attempt at each report, after a drain.
func (r *Reporter) RunOnce(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r.cluster.watch(ctx)
	r.cluster.awaitLists(ctx, listTimeout)
	if err := r.lately.catchUp(); err != nil {
		r.env.Log.Warn("cannot read the history, so no report for tenants is written", "error", err)
		return
	}
	var looks errgroup.Group
	looks.SetLimit(workers)
	for _, name := range r.known() {
		looks.Go(func() error {
			r.process(ctx, object.NamespaceKey(name))
			return nil
		})
	}
	_ = looks.Wait()
}

// process looks at one namespace, and schedules the next look if one will be needed without a further change.
func (r *Reporter) process(ctx context.Context, key object.Key) {
	r.mu.Lock()
	n := r.namespaces[key.Name]
	if n == nil {
		r.mu.Unlock()
		return
	}
	n.changed = false
	l := look{Reporter: r, name: key.Name, progress: n.progress}
	r.mu.Unlock()

	err := l.update(ctx)

	r.mu.Lock()
	defer r.mu.Unlock()
	n.progress = l.progress
	if err != nil {
		// With changed set, no change cuts the backoff short.
		n.changed = true
		r.queue.Retry(key, l.notBefore.Sub(r.env.Clock.Now()))
		return
	}
	r.queue.Forget(key)
	switch {
	case n.changed || l.postponed:
		n.changed, n.pending = true, max(n.pending, l.pending)
		r.queue.AddAt(key, r.nextLook(n))
	case l.namespaceIsGone:
		delete(r.namespaces, key.Name)
	default:
		n.pending = l.pending
		if l.validFor > 0 {
			r.queue.AddAt(key, r.env.Clock.Now().Add(l.validFor))
		}
	}
}
