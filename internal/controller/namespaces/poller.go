package namespaces

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/verify"
	"gleaner/internal/worker"
	"gleaner/metrics"
	"gleaner/queue"
)

const pollInterval = 10 * time.Second

// Config is what a Checker or a Poller needs.
type Config struct {
	Policy  *policy.Policy
	Tracker *tracker.Tracker
	Cluster verify.Cluster
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Clock measures how long things take, and ClusterClock tells the API server's time.
	Clock, ClusterClock clock.Clock
}

// Poller stands in for an informer on the Namespaces of Rules.Namespaces.
//
// A Role can grant get on its own Namespace, but not watch. With only Roles, a Namespace is therefore read at the start, before
// each deletion in it, and regularly while one of its gleaner/* annotations keeps an object that would otherwise be due.
type Poller struct {
	config Config
	queue  *queue.Queue[object.Key]
	reads  *verify.SharedReads[struct{}]

	// mu is taken inside the Tracker's lock, so the Tracker must not be called while mu is held.
	mu     sync.Mutex
	byName map[string]*namespace
	unread int
}

type namespace struct {
	read bool
	// object is nil if the Namespace did not exist at the last read.
	object *object.Object
	// keptByMarks holds the objects that the Namespace's marks keep, each with the time from which the flags alone would delete it.
	keptByMarks map[object.Key]time.Time
	// nextPoll is zero if no read is planned.
	nextPoll time.Time
}

// NewPoller queues the first read of each Namespace.
func NewPoller(config Config) *Poller {
	p := &Poller{config: config, queue: queue.New(queue.Options[object.Key]{Now: config.ClusterClock.Now}), byName: map[string]*namespace{}}
	p.reads = verify.NewSharedReads(config.Clock, p.read)
	for _, name := range config.Policy.Namespaces {
		p.byName[name] = &namespace{keptByMarks: map[object.Key]time.Time{}}
		p.queue.Add(object.NamespaceKey(name))
	}
	p.unread = len(p.byName)
	config.Tracker.Observe(tracker.Observer{Changed: p.objectChanged, Evaluated: p.objectEvaluated})
	return p
}

// Pool makes the reads that no deletion asks for.
func (p *Poller) Pool() worker.Pool {
	return worker.Pool{Name: "namespaces", Queue: p.queue, Workers: 4, Process: p.poll}
}

// Refresh makes sure that the Tracker's copy of the Namespace is recent, and returns until when a DELETE may rely on it.
func (p *Poller) Refresh(ctx context.Context, name string) (validUntil time.Time, err error) {
	_, validUntil, err = p.reads.Get(ctx, cluster.Query{Kind: kinds.Namespace, Namespace: name}, time.Time{})
	return validUntil, err
}

// read never runs twice at a time for one namespace, so an older reply cannot overwrite a newer one.
func (p *Poller) read(ctx context.Context, query cluster.Query) (none struct{}, err error) {
	current, err := p.config.Cluster.Get(ctx, object.NamespaceKey(query.Namespace))
	p.config.Metrics.SetNamespaceUnwatched(kinds.Namespace.Name, query.Namespace, err != nil)
	if err != nil {
		p.config.Tracker.ListFailed(kinds.Namespace, query.Namespace)
		return none, unreadable(err)
	}
	p.mu.Lock()
	n := p.byName[query.Namespace]
	old, wasUnread, wasLastUnread := n.object, !n.read, !n.read && p.unread == 1
	if !n.read {
		p.unread--
	}
	n.read, n.object = true, current
	p.mu.Unlock()

	p.config.Tracker.Changed(old, current)
	if wasUnread {
		p.config.Tracker.WatchingIn(kinds.Namespace, query.Namespace, true)
		p.config.Tracker.Listed(kinds.Namespace, query.Namespace)
	}
	if wasLastUnread {
		p.config.Tracker.Filled(kinds.Namespace)
	}
	return none, nil
}

func (p *Poller) poll(ctx context.Context, key object.Key) {
	if _, err := p.Refresh(ctx, key.Name); err != nil {
		tries := p.queue.Retry(key, 0)
		if ctx.Err() == nil {
			p.config.Log.Warn("will try again", "kind", key.Kind.Name, "name", key.Name, "tries", tries, "error", err)
		}
		return
	}
	hasObjects := p.config.Tracker.HasObjectsIn(key.Name)
	p.mu.Lock()
	defer p.mu.Unlock()
	n := p.byName[key.Name]
	p.queue.Forget(key)
	n.nextPoll = time.Time{}
	// If objects exist without their Namespace, it must have been created since the read. And any change to its labels may select another rule.
	if (n.object == nil && hasObjects) || slices.ContainsFunc(p.config.Policy.Named, func(rule *policy.Rule) bool { return rule.NamespaceSelector != nil }) {
		p.pollAfter(key.Name, time.Time{})
	}
	for _, dueAt := range n.keptByMarks {
		p.pollAfter(key.Name, dueAt)
	}
}

// pollAfter plans a read for one interval after the given time, unless an earlier read is planned. The caller holds mu.
func (p *Poller) pollAfter(name string, from time.Time) {
	if now := p.config.ClusterClock.Now(); from.Before(now) {
		from = now
	}
	if n, at := p.byName[name], from.Add(pollInterval); n.nextPoll.IsZero() || at.Before(n.nextPoll) {
		n.nextPoll = at
		p.queue.AddAt(object.NamespaceKey(name), at)
	}
}

// objectChanged has a missing Namespace read again when an object turns up in it.
func (p *Poller) objectChanged(_, current *object.Object) {
	if current == nil || current.Kind.ClusterScoped {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if key := object.NamespaceKey(current.Namespace); p.byName[key.Name].object == nil && !p.queue.Scheduled(key) {
		p.queue.Add(key)
	}
}

// objectEvaluated notes whether a mark on the Namespace keeps the object. Nothing else would notice that the mark has been removed.
func (p *Poller) objectEvaluated(e tracker.Evaluation) {
	var withoutMarks policy.Verdict
	if e.Verdict.ByNamespace && e.Verdict.Action != policy.Delete {
		withoutMarks = p.config.Policy.EvaluateWithoutNamespaceMarks(e.Object, e.Facts, policy.Memory{SeenParents: e.Memory.SeenParents}, p.config.ClusterClock.Now())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	n := p.byName[e.Key.Namespace]
	switch {
	case n == nil:
		// The store held a record from a namespace that is no longer in scope.
	case !withoutMarks.Pending():
		delete(n.keptByMarks, e.Key)
	default:
		dueAt := withoutMarks.DeleteAt
		if withoutMarks.Timer.Running() {
			// An orphan's grace period does not even start until the mark is gone.
			dueAt = withoutMarks.Since
		}
		n.keptByMarks[e.Key] = dueAt
		p.pollAfter(e.Key.Namespace, dueAt)
	}
}
