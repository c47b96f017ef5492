package deleter

import (
	"context"
	"fmt"
	"time"

	"gleaner/internal/cluster/clock"
	"gleaner/internal/controller/record"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/store"
)

// tookEffect reports whether the object of an unconfirmed DELETE is gone. live is nil if there is no such object.
func tookEffect(d store.Deletion, live *object.Object) bool {
	return live == nil || string(live.UID()) != d.UID || live.Terminating
}

// cannotTakeEffect reports whether the precondition of a DELETE no longer holds, or the API server has given up on it.
func cannotTakeEffect(d store.Deletion, live *object.Object, askedAt time.Time) bool {
	return live.ResourceVersion() != d.ResourceVersion || askedAt.Sub(d.At) >= mayTakeEffectFor
}

// ResolveStored resolves the intents of a store that no Deleter works with, as a standby's.
// It only reads from the cluster, and returns how many DELETEs may still take effect.
func ResolveStored(
	ctx context.Context, db *store.Store, enabled kinds.Set, api Cluster, clusterClock clock.Clock,
) (unconfirmed int, err error) {
	for d, err := range db.Intents() {
		if err != nil {
			return 0, err
		}
		key, isEnabled := record.Key(d.Ref, d.APIVersion, enabled)
		if !isEnabled {
			continue
		}
		askedAt := clusterClock.Now()
		switch live, err := api.Find(ctx, key); {
		case err != nil:
			return 0, fmt.Errorf("cannot learn what became of an earlier DELETE: %w", err)
		case tookEffect(d, live):
			db.Complete(d) // guard: standby-resolves
		case cannotTakeEffect(d, live, askedAt):
			db.Abandon(d)
		default:
			unconfirmed++
		}
	}
	return unconfirmed, nil
}
