package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/cluster"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/store"
)

const (
	// attemptTimeout bounds the confirmation and the DELETE together.
	attemptTimeout = 30 * time.Second
	// replyGrace lets a DELETE that has been sent get its reply when gleaner stops.
	replyGrace = time.Second
)

// errPutOff marks an attempt that gleaner itself called off. It is retried without a warning.
var errPutOff = errors.New("put off")

// attempt is one try at carrying out a verdict.
type attempt struct {
	object  *object.Object
	entry   *entry
	verdict policy.Verdict
	// intent is what the store holds while the DELETE is under way.
	intent store.Deletion
}

// carryOut is a worker's handling of one key of the due queue.
func (c *Controller) carryOut(ctx context.Context, key object.Key) {
	// A key that changed during a failed attempt comes round again at once. Its backoff still holds.
	if c.due.Scheduled(key) {
		return
	}
	err := c.settle(ctx, key)
	if err == nil {
		err = c.try(ctx, key)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		seconds, _ := apierrors.SuggestsClientDelay(err)
		level, tries := slog.LevelWarn, c.due.Retry(key, time.Duration(seconds)*time.Second)
		if errors.Is(err, errPutOff) {
			level = slog.LevelDebug
		}
		c.Log.Log(ctx, level, "will try again", "kind", key.Kind.Name, "namespace", key.Namespace, "name", key.Name, "tries", tries, "error", err)
		c.giveUp(key, tries, err)
	default:
		c.due.Forget(key)
	}
}

// try is the one path to a DELETE: pace, judge again, record, confirm, judge again, send.
func (c *Controller) try(ctx context.Context, key object.Key) error {
	// Looking first keeps an object that is no longer due from using up a turn.
	if a, err := c.prepare(key); a == nil {
		return err
	}
	if err := c.awaitTurn(ctx); err != nil {
		return err
	}
	a, err := c.prepare(key)
	if a == nil {
		return err
	}
	defer c.track()()
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if a.verdict.AdoptBy != nil {
		return c.adopt(ctx, a)
	}
	if c.DryRun {
		return c.rehearse(ctx, a)
	}
	// The disk comes first, so that however slow it is, the confirmation is fresh at the DELETE.
	if err := c.saveManifest(ctx, a); err != nil {
		return err
	}
	if err := c.begin(a); err != nil {
		return err
	}
	defer c.end(a)
	if err := c.flush(); err != nil {
		c.withdraw(a)
		return fmt.Errorf("%w: %w", errPutOff, err)
	}
	if confirmed, err := c.confirm(ctx, a); !confirmed {
		c.withdraw(a)
		return err
	}
	return c.send(ctx, a)
}

// prepare returns an attempt if key is due now.
func (c *Controller) prepare(key object.Key) (*attempt, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o, e, v := c.evaluate(key)
	if !hasWork(e, v) {
		if v.Action == policy.Wait {
			c.toJudge.Add(key)
		}
		return nil, nil
	}
	if stale := c.staleCache(key); stale != nil {
		return nil, fmt.Errorf("%w: the watch of %s is down", errPutOff, stale.Qualified())
	}
	return &attempt{object: o, entry: e, verdict: v}, nil
}

func (c *Controller) saveManifest(ctx context.Context, a *attempt) (err error) {
	if a.object.Kind.WhyNotRestorable() != "" {
		return nil
	}
	if a.intent.Manifest, err = c.Cluster.Manifest(ctx, a.object); err != nil {
		c.Metrics.ConfirmFailed(a.object.Kind.Name, cluster.Code(err))
		return fmt.Errorf("cannot read its manifest: %w", err)
	}
	if a.intent.Manifest == nil {
		return fmt.Errorf("%w: the cache is behind", errPutOff)
	}
	return nil
}

// confirm has the API server confirm the verdict, and then checks that it still stands.
func (c *Controller) confirm(ctx context.Context, a *attempt) (bool, error) {
	key := a.object.Key
	found, err := c.witness.examine(ctx, a.object, a.verdict)
	if err == nil && found.objection == nil {
		err = c.refreshNamespace(ctx, key.Namespace, &found)
	}
	if err == nil && found.objection == nil && found.expired(c.Clock.Now()) {
		err = fmt.Errorf("it took over %v, so its first part is stale: %w", listLife, context.DeadlineExceeded)
	}
	if err != nil {
		c.Metrics.ConfirmFailed(key.Kind.Name, cluster.Code(err))
		return false, fmt.Errorf("cannot confirm the verdict: %w", err)
	}
	if found.objection != nil {
		c.Log.Info("not an orphan after all; its clock restarts", about(newRecord(a.object, *found.objection))...)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.entries[key] == a.entry {
			c.restartClock(key, a.entry)
		}
		c.drain.spare(key)
		c.toJudge.Add(key)
		return false, nil
	}
	again, err := c.prepare(key)
	switch {
	case again == nil:
		return false, err
	case again.object != a.object || again.verdict.Reason != a.verdict.Reason || again.verdict.Clock != a.verdict.Clock:
		return false, fmt.Errorf("%w: it changed meanwhile", errPutOff)
	case !c.MayDelete():
		return false, fmt.Errorf("%w: deleting has stopped", errPutOff)
	}
	return ctx.Err() == nil, ctx.Err()
}

func (c *Controller) rehearse(ctx context.Context, a *attempt) error {
	confirmed, err := c.confirm(ctx, a)
	if confirmed {
		c.Log.Info("would delete", about(newRecord(a.object, a.verdict))...)
		c.markHandled(a)
	}
	return err
}

func (c *Controller) markHandled(a *attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.entry.handled = true; a.verdict.Action == policy.Delete {
		c.drain.done(a.object.Kind.Name)
	}
	// The verdict may have moved on meanwhile, and the mark must not outlive it.
	c.toJudge.Add(a.object.Key)
}

func (c *Controller) send(ctx context.Context, a *attempt) error {
	request, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(replyGrace, cancel) })()

	err := c.Cluster.Delete(request, a.object)
	switch {
	case err == nil:
		a.intent.At = c.Clock.Now()
		c.mu.Lock()
		c.bookDeletion(a.object.Key, a.intent)
		c.mu.Unlock()
		c.reportDeletion(request, a.object.Key, a.intent)
		return nil
	case cluster.IsGone(err):
		c.withdraw(a)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.markGone(a.object.Key, a.object.UID)
		return nil
	case cluster.Refused(err):
		c.withdraw(a)
	default:
		c.doubt(a)
	}
	c.Metrics.DeleteFailed(a.object.Kind.Name, cluster.Code(err))
	return fmt.Errorf("cannot delete it: %w", err)
}
