package controller

import (
	"context"
	"errors"
	"maps"
	"time"

	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

const (
	fillTimeout = 5 * time.Minute
	drainTick   = 200 * time.Millisecond
	// A drain gives an object up after failTries failures, or after putOffTries attempts of any kind, which is about a minute.
	failTries   = 3
	putOffTries = 9
)

// checkpoint goes through the judge queue like an object's key. When it comes out, all that went in before has been judged.
var checkpoint = object.Key{}

// drain is the state of gleaner run --once, guarded by the controller's lock. The controller
// works as it always does; the drain only decides when enough has been done.
type drain struct {
	began time.Time
	// left holds the deadlines of the objects that the drain waits for.
	left map[object.Key]time.Time
	// closed is set once the first judging is over. From then on only orphans of the
	// drain's own making are added, so that it ends in a busy cluster too.
	closed   bool
	followed map[object.Key]bool
	// dropped objects are not waited for again.
	dropped  map[object.Key]bool
	tally    report.Drain
	underWay int
	ticks    chan report.Drain
}

func newDrain(now time.Time) *drain {
	return &drain{
		began: now,
		left:  map[object.Key]time.Time{}, followed: map[object.Key]bool{}, dropped: map[object.Key]bool{},
		tally: report.Drain{Done: map[string]int{}, Failed: map[string]string{}}, ticks: make(chan report.Drain, 1),
	}
}

// Drain runs until what is due has gone, and the orphans that were found have had their grace. It needs Config.Once.
func (c *Controller) Drain(ctx context.Context, progress func(report.Drain)) report.Drain {
	running, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		c.Run(running)
	}()
	for over := false; !over && c.Clock.Sleep(ctx, drainTick) == nil; {
		c.toJudge.Add(checkpoint)
		select {
		case tally := <-c.drain.ticks:
			progress(tally)
			over = tally.Over
		case <-ctx.Done():
		}
	}
	stop()
	<-stopped
	c.mu.Lock()
	defer c.mu.Unlock()
	tally := c.drainTally()
	tally.Interrupted = ctx.Err() != nil
	return tally
}

// reachCheckpoint runs on the judging goroutine, so no other key is being judged.
func (c *Controller) reachCheckpoint() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.feed()
	d, unfilled := c.drain, c.unfilled()
	overdue := c.Clock.Now().Sub(d.began) > fillTimeout
	if overdue {
		for _, kind := range unfilled {
			d.tally.Failed[kind.Qualified()] = "they cannot be listed, so nothing that depends on them was judged"
		}
	}
	idle := (len(unfilled) == 0 || overdue) && c.toJudge.Len() == 0
	d.closed = d.closed || idle
	tally := c.drainTally()
	inDoubt := false
	for key := range c.doubts {
		inDoubt = inDoubt || !d.dropped[key]
	}
	tally.Over = idle && d.underWay == 0 && !inDoubt && (len(d.left) == 0 || tally.BudgetSpent)
	d.ticks <- tally
}

func (c *Controller) drainTally() report.Drain {
	d, now := c.drain, c.Clock.Now()
	tally := d.tally
	tally.Done, tally.Failed = maps.Clone(tally.Done), maps.Clone(tally.Failed)
	tally.Counted, tally.DryRun, tally.Rate = d.closed, c.DryRun, c.Rate
	for key, deadline := range d.left {
		if e := c.entries[key]; e != nil && !e.deleted {
			tally.Left++
			tally.GraceLeft = max(tally.GraceLeft, deadline.Sub(now))
		}
	}
	tally.BudgetSpent = tally.Left > 0 && !c.hasBudget()
	return tally
}

// The methods below do nothing on a nil drain, which is what a daemon has.

func (d *drain) judged(key object.Key, e *entry, v policy.Verdict) {
	if d == nil {
		return
	}
	_, waitedFor := d.left[key]
	inGrace := v.Action == policy.Wait && !v.Clock.Since.IsZero() && v.Reason != policy.ServiceMissing
	if (hasWork(e, v) || inGrace) && (waitedFor || !d.closed || d.followed[key]) && !d.dropped[key] {
		d.left[key] = v.DeleteAt
	} else {
		delete(d.left, key)
	}
}

// follow extends the drain to what the going of one of its objects affects.
func (d *drain) follow(cause, affected object.Key) {
	if d == nil {
		return
	}
	if _, waitedFor := d.left[cause]; waitedFor {
		d.followed[affected] = true
	}
}

func (d *drain) done(kind string) {
	if d != nil {
		d.tally.Done[kind]++
	}
}

// spare is for an orphan that turned out to be in use. Its next grace is not waited for.
func (d *drain) spare(key object.Key) {
	if d != nil && !d.dropped[key] {
		d.dropped[key] = true
		d.tally.InUse++
	}
}

// track counts an attempt as under way until the function that it returns is called.
func (c *Controller) track() (done func()) {
	add := func(n int) {
		if c.drain != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.drain.underWay += n
		}
	}
	add(1)
	return func() { add(-1) }
}

// giveUp ends a drain's wait for an object that keeps failing.
func (c *Controller) giveUp(key object.Key, tries int, err error) {
	if c.drain == nil || tries < failTries || (errors.Is(err, errPutOff) && tries < putOffTries) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drain.dropped[key] = true
	c.drain.tally.Failed[key.Kind.Name+" "+key.Path()] = err.Error()
	if e := c.entries[key]; e != nil {
		e.handled = true
	}
	c.enqueue(key)
}
