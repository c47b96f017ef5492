// Package tracker keeps a current verdict for every cached object. It holds the index, the grace
// timers, the health of the caches, and the queue of keys to evaluate.
//
// It sends no request, and while it holds its lock it only stages changes in the store.
// So no slow disk or API server can hold up an evaluation.
package tracker

import (
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/controller/stage"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/queue"
)

// Tracker implements informer.Handler. It is safe for concurrent use.
type Tracker struct {
	env   *stage.Env
	queue *queue.Queue
	// evaluated are the kinds whose keys go through the queue. followsPods is Features.FollowsPods.
	evaluated   kinds.Set
	followsPods bool

	// mu makes a change to the index, and the restart of the grace timers that the change affects, one step.
	// Otherwise a worker could see that a Job is gone, and still find the old timer of the Job's Service.
	mu      sync.Mutex
	index   *index.Index
	states  *states
	health  *cacheHealth
	ready   bool
	backlog backlog
	// eventsBeforeSync holds, by namespace, the objects that changed or were removed before the objects that
	// link to them had all been listed. It is nil once it is no longer needed. remembered counts its events.
	eventsBeforeSync map[string]map[types.UID]*object.Object
	remembered       int
	// waitingForWatch holds, by kind and namespace, the keys that are due but wait for a watch.
	waitingForWatch map[object.Key]*waitingGroup
	liveVerdicts    map[object.Key]liveVerdict
	// announced holds the writes to gleaner/delete-at that the cache does not show yet.
	announced map[object.Key]announcement
	recent    recentDeletions
	// storeResets is how many replacements of the store the states reflect.
	storeResets  int
	onCheckpoint func(idle bool, health Health)
}

// New loads the store's records. One is neither used nor dropped until the caches that its kind needs have synced.
func New(env *stage.Env) (*Tracker, error) {
	features := env.Policy.Features()
	t := &Tracker{
		evaluated: features.Evaluated(), followsPods: features.FollowsPods(),
		env: env, index: env.Policy.NewIndex(), storeResets: env.Store.Stats().Resets,
		states:           &states{store: env.Store, metrics: env.Metrics},
		eventsBeforeSync: map[string]map[types.UID]*object.Object{}, waitingForWatch: map[object.Key]*waitingGroup{},
		liveVerdicts: map[object.Key]liveVerdict{}, announced: map[object.Key]announcement{},
		backlog: backlog{kindsIn: map[string]kinds.Set{}},
	}
	t.health = newCacheHealth(env.Policy, t.index)
	// Dashboards know this queue's metrics by the name "judge".
	t.queue = queue.New(queue.Options{
		Now: t.now, Name: "judge", Metrics: env.Metrics.Workqueue(), FIFO: true, MaxFired: 2 * rescanBatch,
	})
	return t, errors.Join(t.states.load(features.Deletable()), t.recent.load(env.Store, features.Kinds))
}

func (t *Tracker) now() time.Time { return t.env.ClusterClock.Now() }
