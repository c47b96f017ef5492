package deleter

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/controller/record"
	"gleaner/internal/controller/stage"
	"gleaner/internal/object"
)

// This file finds out what became of the DELETEs whose reply was lost, or that a crash cut short.

// mayTakeEffectFor is how long after its intent was begun a DELETE without a reply may still take effect.
const mayTakeEffectFor = attemptTimeout + cluster.RequestTimeout

// loadIntents takes every intent in the store for unconfirmed.
// The intent of a kind that is not enabled waits in the store until the kind is.
func (d *Deleter) loadIntents() error {
	for deletion, err := range d.env.Store.Intents() {
		if err != nil {
			return err
		}
		key, ok := record.Key(deletion.Ref, deletion.APIVersion, d.env.Policy.Features().Deletable())
		if ok { // guard: resolve-after-crash
			d.intents.markUnconfirmed(key, deletion)
			d.unresolved.Add(key)
		}
	}
	return nil
}

// Unconfirmed returns the objects for which it is not known whether a DELETE took effect.
func (d *Deleter) Unconfirmed() []object.Key { return d.intents.unconfirmedKeys() }

// ResolveIfChanged has an unconfirmed DELETE resolved at once if its object has changed, which may be its effect.
func (d *Deleter) ResolveIfChanged(e stage.Evaluation) {
	current := d.intents.get(e.Key)
	hasChanged := e.Object == nil || e.Object.ResourceVersion() != current.deletion.ResourceVersion
	if current.state == unconfirmed && hasChanged {
		d.unresolved.Add(e.Key)
	}
}

// resolveSoon is called when an attempt has ended, which may have left its intent unconfirmed.
func (d *Deleter) resolveSoon(key object.Key) {
	if d.intents.get(key).isUnconfirmed() {
		d.unresolved.Forget(key)
		d.unresolved.Retry(key, 0)
	}
}

func (d *Deleter) processUnresolved(ctx context.Context, key object.Key) {
	if err := d.resolve(ctx, key); err != nil && ctx.Err() == nil {
		d.env.ReportRetry(ctx, "will try again", key, d.unresolved.Failures(key)+1, err)
	}
	// A worker may leave a new unconfirmed DELETE between these two checks. In this order, its retry is never cancelled.
	if !d.intents.get(key).isUnconfirmed() {
		d.unresolved.Forget(key)
	}
	if d.intents.get(key).isUnconfirmed() {
		d.unresolved.Retry(key, 0)
	}
}

// resolve ends the object's unconfirmed intent, if it has one and the API server shows what became of the DELETE.
func (d *Deleter) resolve(ctx context.Context, key object.Key) error {
	current := d.intents.get(key)
	if current.state != unconfirmed {
		return nil
	}
	deletion, askedAt := current.deletion, d.env.ClusterClock.Now()
	live, err := d.config.Cluster.Find(ctx, key)
	if err != nil {
		return fmt.Errorf("cannot learn what became of an earlier DELETE: %w", err)
	}
	switch {
	case tookEffect(deletion, live):
		d.config.Tracker.MarkDeleted(key, types.UID(deletion.UID))
		if d.intents.resolve(key, deletion, true) {
			d.reportDeleted(ctx, key, deletion)
		}
	case cannotTakeEffect(deletion, live, askedAt):
		d.intents.resolve(key, deletion, false)
	}
	return nil
}
