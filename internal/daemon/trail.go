package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/admin"
	"gleaner/internal/archive/audit"
	"gleaner/internal/controller/deleter"
	"gleaner/internal/daemon/storefile"
	"gleaner/store"
)

// This file runs the audit trail, for the leader and for a standby that has led before.

const leaseReadTimeout = 3 * time.Second

func (d *daemon) hasTrail() bool { return d.archive != nil && !d.config.Run.DryRun }

func (d *daemon) newTrail(db *store.Store, current store.Run) *audit.Trail {
	return &audit.Trail{
		Sink: d.archive, Store: db, Current: current, GiveUpWhenFull: d.config.Run.Once,
		Metrics: d.metrics, Log: d.log, Clock: d.client.Clock,
	}
}

// beginRun records that this process is about to delete. It does so without an archive too, so that the trail of a
// later run shows the gap. The returned context ends early if the trail gives up, and finish writes its last entries.
func (d *daemon) beginRun(ctx context.Context, db *store.Store) (_ context.Context, finish func() error, err error) {
	var run store.Run
	if !d.config.Run.DryRun {
		run, err = db.BeginRun(d.releaseID(), d.placeOnLease(ctx))
	}
	if err != nil || !d.hasTrail() {
		return ctx, func() error { return nil }, err
	}
	trail := d.newTrail(db, run)
	d.trail.Store(trail)
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		defer stop()
		trail.Run(ctx)
	})
	return ctx, func() error {
		stop()
		running.Wait()
		return trail.Finish(ctx)
	}, nil
}

// releaseID tells this release's runs from those of others that share the archive.
func (d *daemon) releaseID() string {
	if r := d.config.Run; r.LeaderElect {
		return fmt.Sprint(d.identity.ID(), " ", r.LeaseNamespace, "/", r.LeaseName)
	}
	return fmt.Sprint(d.identity.ID(), d.config.Policy.Namespaces)
}

// placeOnLease uses the count of leaders that a Lease keeps. It is zero if there is no Lease, or that cannot be read.
func (d *daemon) placeOnLease(ctx context.Context) store.Place {
	if d.election == nil {
		return store.Place{}
	}
	ctx, cancel := context.WithTimeout(ctx, leaseReadTimeout)
	defer cancel()
	leases := d.client.Clientset.CoordinationV1().Leases(d.config.Run.LeaseNamespace)
	lease, err := leases.Get(ctx, d.config.Run.LeaseName, metav1.GetOptions{})
	if err != nil || lease.Spec.LeaseTransitions == nil {
		return store.Place{}
	}
	return store.Place{Series: string(lease.UID), Number: int(*lease.Spec.LeaseTransitions)}
}

// deliverAsStandby writes to the trail what this replica deleted while it led. It may never lead again.
func (d *daemon) deliverAsStandby(ctx context.Context) {
	// A replica that gets the Lease at once need not open its store twice.
	if !d.hasTrail() || d.client.Clock.Sleep(ctx, d.config.Run.RetryPeriod) != nil {
		return
	}
	identity, err := d.identifyCluster(ctx)
	if err != nil {
		return
	}
	d.deliverStore(ctx, storefile.Choose(d.config.Run.Store, identity), audit.Interval)
}

// deliverStore returns once the file has nothing left for this replica to deliver.
func (d *daemon) deliverStore(ctx context.Context, file string, interval time.Duration) {
	var outbox store.OutboxSize
	for hasWork := false; ctx.Err() == nil; _ = d.client.Clock.Sleep(ctx, interval) {
		var err error
		if !hasWork {
			outbox, hasWork, err = inspect(file)
		}
		if hasWork {
			if hasWork, err = d.deliverFrom(ctx, file, &outbox); !hasWork {
				d.log.Info("the audit trail has all that this standby deleted while it led")
			}
		}
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, store.ErrLocked) && admin.LeaderAnswers(ctx, file):
			// The replicas share the file, and the leader delivers from it.
			outbox, hasWork, err = store.OutboxSize{}, false, nil
		case errors.Is(err, store.ErrDamaged), errors.Is(err, store.ErrNewer):
			// Waiting mends neither, and only a leader may replace a store.
			d.log.Warn("cannot read this standby's store, so the audit trail may lack what it deleted", "error", err)
			hasWork, err = false, nil
		case err != nil:
			d.log.Warn("cannot write the audit trail; this standby's entries wait in its store, and it keeps trying",
				"error", err)
		}
		d.metrics.SetAudit(err != nil, outbox.Entries, outbox.Bytes)
		if !hasWork && err == nil {
			return
		}
	}
}

// inspect changes nothing.
func inspect(file string) (outbox store.OutboxSize, hasWork bool, err error) {
	db, err := store.OpenReadOnly(file)
	if errors.Is(err, fs.ErrNotExist) {
		return outbox, false, nil
	} else if err != nil {
		return outbox, false, err
	}
	defer func() { _ = db.Close() }()
	outbox = db.Stats().Outbox
	for range db.Runs() {
		return outbox, true, nil
	}
	for range db.Intents() {
		return outbox, true, nil
	}
	return outbox, outbox.Entries > 0, nil
}

// deliverFrom holds the store only briefly, and not while the sink is down, because the commands read it too.
func (d *daemon) deliverFrom(ctx context.Context, file string, outbox *store.OutboxSize) (hasWork bool, err error) {
	if err := audit.Probe(ctx, d.archive); err != nil {
		return true, err
	}
	db, err := store.Open(file, d.storeOptions())
	if err != nil {
		return true, err
	}
	unconfirmed, err := deleter.ResolveStored(ctx, db, d.config.Policy.Features().Deletable(), d.client, d.client.Clock)
	err = errors.Join(err, d.newTrail(db, store.Run{}).Drain(ctx), db.Flush())
	*outbox = db.Stats().Outbox
	err = errors.Join(err, db.Close())
	return unconfirmed > 0 || err != nil, err
}
