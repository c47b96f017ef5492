// Package controller gathers facts, has policy judge them, and carries the
// verdicts out. It is the only place that sends a DELETE.
//
// Work flows through two queues. One goroutine takes keys from the first, judges
// them and records the verdict (judge.go). What is due goes into the second, where
// workers wait for pace, confirm and delete (delete.go). So no wait for pace,
// budget or the API server ever holds up judging. Two small queues beside them serve
// what must not wait: one settles DELETEs whose outcome is unknown (outcome.go), and
// one runs errands, which are reads of Namespaces and warning Events.
package controller

import (
	"context"
	"log/slog"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/metrics"
	"gleaner/queue"
	"gleaner/store"
)

// leastWorkers leaves some to go on with when, at a slow pace, a few requests hang.
const leastWorkers = 8

// Cluster is the API server, as package cluster provides it.
type Cluster interface {
	Get(ctx context.Context, key object.Key) (*object.Object, error)
	List(ctx context.Context, q cluster.Query, visit func(*object.Object)) (string, error)
	ListLabels(ctx context.Context, q cluster.Query, visit func(name string, labels labels.Set)) error
	Delete(ctx context.Context, o *object.Object) error
	Manifest(ctx context.Context, o *object.Object) ([]byte, error)
	Emit(ctx context.Context, event cluster.Event) error
	SetOwner(ctx context.Context, o, owner *object.Object) error
}

// Config is all that a Controller needs.
type Config struct {
	Rules   *policy.Rules
	DryRun  bool
	Workers int
	// Rate is deletes a second and Budget deletes an hour; each is +Inf if unlimited.
	Rate, Budget float64
	Events       Events
	// ReadNamespaces has the controller read Rules.Namespaces itself, since no informer may watch them.
	ReadNamespaces bool
	// Once prepares for Drain in place of Run.
	Once bool
	// MayDelete is asked right before each DELETE.
	MayDelete func() bool

	Cluster Cluster
	Store   *store.Store
	Metrics *metrics.Metrics
	Log     *slog.Logger
	Clock   Clock
}

// Controller implements informer.Handler.
type Controller struct {
	Config
	toJudge, due, toSettle, errands *queue.Queue[object.Key]
	pace                            *queue.Pace
	witness                         *witness
	// reads is Rules.Reads of each kind in scope.
	reads map[*kinds.Kind]kinds.Set

	// mu makes a change to the index and the restart of the clocks that it affects one step.
	// It is never held across a request or a disk write.
	mu      sync.Mutex
	index   *index.Index
	entries map[object.Key]*entry
	// backlog holds whole namespaces that wait to be judged. feed keeps the queue from being empty while it is not.
	backlog [][]*object.Object
	// doubts are the DELETEs that may or may not have taken effect.
	doubts map[object.Key]store.Deletion
	// sending holds the keys whose intent is staged and whose attempt has not ended.
	sending map[object.Key]bool
	// resets is how many replacements of the store the entries reflect.
	resets int
	caches map[watch]cacheState
	// early holds what changed or went before the objects that link to it had all been listed. It is nil after that.
	early      map[types.UID]*object.Object
	namespaces namespaceReads
	// drain is nil unless Once is set.
	drain *drain
}

// New loads the store's records. They are neither used nor dropped until the caches are filled.
func New(config Config) (*Controller, error) {
	c := &Controller{
		Config:  config,
		pace:    queue.NewPace(config.Rate),
		witness: newWitness(config.Cluster, config.Clock.Now),
		reads:   map[*kinds.Kind]kinds.Set{},
		index:   index.New(),
		entries: map[object.Key]*entry{},
		doubts:  map[object.Key]store.Deletion{},
		sending: map[object.Key]bool{},
		resets:  config.Store.Stats().Resets,
		early:   map[types.UID]*object.Object{},
		caches:  map[watch]cacheState{},
	}
	c.toJudge = queue.New(queue.Options[object.Key]{Now: c.Clock.Now, Name: "judge", Metrics: c.Metrics.Workqueue()})
	byKind := func(key object.Key) string { return key.Kind.Name }
	c.due = queue.New(queue.Options[object.Key]{Now: c.Clock.Now, Name: "delete", Metrics: c.Metrics.Workqueue(), Lane: byKind})
	c.toSettle = queue.New(queue.Options[object.Key]{Now: c.Clock.Now})
	c.errands = queue.New(queue.Options[object.Key]{Now: c.Clock.Now, Lane: byKind})
	if c.startNamespaceReads(); c.Once {
		c.drain = newDrain(c.Clock.Now())
	}
	for _, kind := range c.Rules.Kinds {
		c.reads[kind] = c.Rules.Reads(kind)
	}
	return c, c.load()
}

// Run works until ctx ends, and returns once nothing more will be deleted. The caller flushes the store.
func (c *Controller) Run(ctx context.Context) {
	var running sync.WaitGroup
	work := func(q *queue.Queue[object.Key], workers int, handle func(context.Context, object.Key)) {
		running.Go(func() { q.Run(ctx) })
		for range workers {
			running.Go(func() {
				for ctx.Err() == nil && q.Next(func(key object.Key) { handle(ctx, key) }) {
					c.relieveStore()
				}
			})
		}
	}
	running.Go(func() { c.keepFlushing(ctx) })
	work(c.toJudge, 1, func(_ context.Context, key object.Key) { c.judge(key) })
	// Each worker holds a turn, so more than a second's worth would only make new work wait longer.
	work(c.due, int(min(float64(c.Workers), max(c.Rate, leastWorkers))), c.carryOut)
	work(c.toSettle, 1, c.keepSettling)
	work(c.errands, 1, c.runErrand)
	running.Wait()
}

// runErrand does the work that must not wait for pace, budget or the end of a pause.
func (c *Controller) runErrand(ctx context.Context, key object.Key) {
	if key.Kind != kinds.Namespace {
		c.warn(ctx, key)
	} else if err := c.pollNamespace(ctx, key); err != nil && ctx.Err() == nil {
		c.Log.Warn("will try again", "kind", key.Kind.Name, "name", key.Name, "tries", c.errands.Retry(key, 0), "error", err)
	}
}
