package informer

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Each listed namespace has a dozen watches. If they all began at once, or all asked about their silence at once, most
// would time out in the API server's queue. Each would then list again, and so keep that queue full.
const (
	// opensPerSecond bounds the lists and watches that all informers begin.
	opensPerSecond = 200
	// opensAtOnce bounds the unanswered ones of each kind, so that a slow API server sets the pace.
	opensAtOnce = 4
	// maxTurn keeps a few namespaces that hang from holding up the others.
	maxTurn = 5 * time.Second
	// After opensInARow, one informer begins only one a second. The reflector does not pause after a watch that has
	// delivered anything.
	opensInARow = 4
)

// pace spaces out the lists and watches of one kind.
type pace struct {
	allKinds *rate.Limiter
	// The checks of silent watches have turns of their own, because no deletion waits for them.
	opens, checks chan struct{}
}

// awaitTurn comes before a request's time-out starts. The caller ends its turn when the API server has answered.
func (r *informerRun) awaitTurn(ctx context.Context, turns chan struct{}) (endTurn func(), err error) {
	if err := r.ownPace.Wait(ctx); err != nil {
		return nil, err
	}
	select {
	case turns <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	release := sync.OnceFunc(func() { <-turns })
	if err := r.pace.allKinds.Wait(ctx); err != nil {
		release()
		return nil, err
	}
	tooLong := time.AfterFunc(maxTurn, release)
	return func() {
		tooLong.Stop()
		release()
	}, nil
}
