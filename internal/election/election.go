// Package election runs client-go's Lease election, and adds what a process
// that deletes needs on top of it.
package election

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const releaseTimeout = 3 * time.Second

// Config names the Lease and sets its timing.
type Config struct {
	Namespace, Name                           string
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
}

// Election is one candidacy.
type Election struct {
	config Config
	lock   *lock
	log    *slog.Logger
	paused atomic.Bool
}

// lock notes when each successful renewal was sent.
type lock struct {
	*resourcelock.LeaseLock
	renewed atomic.Pointer[time.Time]
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(ctx, record, l.LeaseLock.Create)
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(ctx, record, l.LeaseLock.Update)
}

func (l *lock) renew(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	sent := time.Now()
	err := write(ctx, record)
	if err == nil {
		l.renewed.Store(&sent)
	}
	return err
}

// New gives the Lease a client of its own, so that no backlog of deletes can delay a renewal.
func New(restConfig *rest.Config, config Config, log *slog.Logger) (*Election, error) {
	restConfig = rest.CopyConfig(restConfig)
	restConfig.QPS = -1
	// One request that hangs must leave time for another before the deadline.
	restConfig.Timeout = max(config.RenewDeadline/2, time.Second)
	client, err := coordinationv1.NewForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	e := &Election{config: config, log: log}
	e.lock = &lock{LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: config.Namespace, Name: config.Name},
		Client:     leases{client.Leases(config.Namespace), e},
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}}
	return e, nil
}

// Held reports whether the last renewal is recent enough that no other replica can
// have taken over. A process that was frozen fails this at once on waking, while
// the elector would take a whole renew deadline to notice.
func (e *Election) Held() bool {
	renewed := e.lock.renewed.Load()
	return renewed != nil && time.Since(*renewed) < e.config.RenewDeadline
}

// Run waits for the Lease and calls lead, whose context ends with ctx or with the Lease.
// The Lease is renewed until lead returns, and only then given up.
func (e *Election) Run(ctx context.Context, lead func(context.Context) error) error {
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		// ReleaseOnCancel stays off: with it, a failed renewal tries to release before it stops the leader.
		Lock: e.lock, Name: e.config.Name,
		LeaseDuration: e.config.LeaseDuration, RenewDeadline: e.config.RenewDeadline, RetryPeriod: e.config.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	electing, stopElecting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopElecting()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		elector.Run(electing)
	}()

	select {
	case <-ctx.Done():
	case term := <-won:
		work, stopWork := context.WithCancel(ctx)
		defer stopWork()
		defer context.AfterFunc(term, stopWork)()
		err = lead(work)
		if term.Err() != nil {
			return errors.Join(err, fmt.Errorf("lost Lease %s, and stopped deleting; check that the API server can be reached", e.lock.Describe()))
		}
	}
	stopElecting()
	<-stopped
	if releaseErr := e.release(context.WithoutCancel(ctx)); releaseErr != nil {
		e.log.Warn("cannot give the Lease up; a standby takes over when it runs out", "error", releaseErr)
	}
	return err
}

// release blanks the Lease only if a fresh read still names this process.
func (e *Election) release(ctx context.Context) error {
	if e.lock.renewed.Swap(nil) == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	record, _, err := e.lock.Get(ctx)
	if err != nil || record.HolderIdentity != e.lock.Identity() {
		return err
	}
	record.HolderIdentity, record.LeaseDurationSeconds = "", 1
	return e.lock.LeaseLock.Update(ctx, *record)
}
