// Package election wraps client-go's leader election. It adds what a process that deletes objects needs: a
// check that the Lease is still held, a safe release, a pause switch, and a handover when the disk fails.
package election

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"gleaner/internal/daemon/hold"
)

const releaseTimeout = 3 * time.Second

// Config names the Lease and sets its timing.
type Config struct {
	Namespace, Name                           string
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
	// Release is written on the Lease, for other releases to see.
	Release Release
	// Hold has its record on the Lease too.
	Hold *hold.Hold
}

// Election is one process's participation in the leader election.
type Election struct {
	config   Config
	lock     *lock
	log      *slog.Logger
	pause    *pause
	handover *handover
}

// lock wraps LeaseLock to record when the last successful renewal was sent.
type lock struct {
	*resourcelock.LeaseLock
	renewed atomic.Pointer[time.Time]
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(func() error { return l.LeaseLock.Create(ctx, record) })
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(func() error { return l.LeaseLock.Update(ctx, record) })
}

func (l *lock) renew(write func() error) error {
	sent := time.Now()
	err := write()
	if err == nil {
		l.renewed.Store(&sent)
	}
	return err
}

// New returns an Election with its own API client, so that a backlog of deletes cannot delay a Lease renewal.
func New(restConfig *rest.Config, config Config, disk Disk, log *slog.Logger) (*Election, error) {
	restConfig = rest.CopyConfig(restConfig)
	restConfig.QPS = -1
	// A request that hangs must time out early enough to leave time for a retry before the renew deadline.
	restConfig.Timeout = max(config.RenewDeadline/2, time.Second)
	client, err := coordinationv1.NewForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	identity := host + "_" + string(uuid.NewUUID())
	e := &Election{
		config: config, log: log, pause: &pause{log: log},
		handover: &handover{disk: disk, identity: identity, after: config.RenewDeadline, agreed: make(chan string, 1)},
	}
	e.lock = &lock{LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: config.Namespace, Name: config.Name},
		Client:     leases{client.Leases(config.Namespace), e.pause, e.handover, config.Release, config.Hold},
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}}
	return e, nil
}

// Held reports whether the last renewal is recent enough that no other replica can have taken over.
// If the process was frozen, Held returns false as soon as the process resumes, whereas
// client-go's elector would take a whole renew deadline to notice.
func (e *Election) Held() bool {
	renewed := e.lock.renewed.Load()
	if renewed != nil && time.Since(*renewed) >= e.config.RenewDeadline { // guard: frozen-leader
		return false
	}
	return renewed != nil
}

// Run waits to acquire the Lease and then calls lead. The context of lead is cancelled when ctx
// ends or the Lease is lost. Run keeps renewing the Lease until lead returns, and only then releases it.
func (e *Election) Run(ctx context.Context, lead func(context.Context) error) error {
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		// ReleaseOnCancel is off on purpose. With it, after a failed renewal, client-go tries to release
		// the Lease before it cancels the leader's context, so the leader would keep working meanwhile.
		Lock: e.lock, Name: e.config.Name,
		LeaseDuration: e.config.LeaseDuration, RenewDeadline: e.config.RenewDeadline, RetryPeriod: e.config.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leaderCtx context.Context) { elected <- leaderCtx },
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

	var successor string
	select {
	case <-ctx.Done():
	case leaderCtx := <-elected:
		successor, err = e.leadUntilHandover(ctx, leaderCtx, lead)
		if leaderCtx.Err() != nil {
			const lost = "lost Lease %s, and stopped deleting; check that the API server can be reached"
			return errors.Join(err, fmt.Errorf(lost, e.lock.Describe()))
		}
	}
	stopElecting()
	<-stopped
	if releaseErr := e.release(context.WithoutCancel(ctx), successor); releaseErr != nil {
		e.log.Warn("cannot give the Lease up; a standby will take over when the Lease expires", "error", releaseErr)
	}
	return err
}

// leadUntilHandover calls lead.
// If it has stopped lead for a standby to take over, it returns that standby's identity and an error.
func (e *Election) leadUntilHandover(ctx, leaderCtx context.Context, lead func(context.Context) error) (string, error) {
	var successor string
	work, stopWork := context.WithCancel(ctx)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		defer stopWork()
		select {
		case successor = <-e.handover.agreed:
		case <-leaderCtx.Done():
		case <-work.Done():
		}
	})
	err := lead(work)
	stopWork()
	waiting.Wait()
	if successor != "" {
		err = fmt.Errorf("cannot write the store, and so gave Lease %s to the standby %q; check this replica's disk",
			e.lock.Describe(), successor)
	}
	return successor, err
}

// release gives the Lease to successor, or to whoever takes it first if successor is empty.
// It does so only if a fresh read shows that this process is still the holder.
func (e *Election) release(ctx context.Context, successor string) error {
	if e.lock.renewed.Swap(nil) == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	record, _, err := e.lock.Get(ctx)
	if err != nil || record.HolderIdentity != e.lock.Identity() {
		return err
	}
	record.HolderIdentity = successor
	if successor == "" {
		record.LeaseDurationSeconds = 1
	} else {
		record.LeaderTransitions++
	}
	return e.lock.LeaseLock.Update(ctx, *record)
}
