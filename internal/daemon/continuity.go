package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"gleaner/informer"
	"gleaner/internal/cluster"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/verify"
)

const (
	pulse = time.Second
	// maxGap is the longest that the process may stand still.
	// After a shorter gap the caches are no older than a live check may be.
	maxGap = verify.MaxAge
)

// continuity notices the breaks after which every watch still looks healthy, but no cache can be
// trusted: the process was frozen, the time has jumped, or etcd has been restored. It then has every kind listed again.
type continuity struct {
	client    *cluster.Client
	informers *informer.Informers
	tracker   *tracker.Tracker
	log       *slog.Logger

	// mu is held until the watches count as down, so that no caller of check can get ahead of that.
	mu             sync.Mutex
	lastPulse      time.Time
	jumps, rewinds int
	skewed         bool
}

// CheckCaches implements deleter.Daemon. It checks again, because after a freeze a worker may wake before the pulse.
func (d *daemon) CheckCaches(ctx context.Context) error {
	err := d.continuity.informers.LookForCRDs(ctx)
	if errors.Is(err, informer.ErrNewCRD) {
		err = fmt.Errorf("%w: %w", verify.ErrStaleCache, err)
	}
	d.continuity.check()
	return err
}

func (c *continuity) check() {
	c.mu.Lock()
	defer c.mu.Unlock()
	gap, jumps, rewinds := time.Since(c.lastPulse), c.client.Clock.Jumps(), c.client.Rewinds()
	var cause string
	switch {
	case jumps != c.jumps: // guard: clock-jumped
		cause = "the API server's clock has jumped forward, or this machine was suspended"
		c.tracker.RestartGraceTimers()
	case rewinds != c.rewinds: // guard: etcd-restored
		cause = "a resourceVersion has gone back, as after etcd is restored from a backup"
	case !c.lastPulse.IsZero() && gap > maxGap: // guard: process-frozen
		cause = fmt.Sprintf("the process did not run for %v", gap.Round(time.Second))
	}
	if cause != "" {
		c.informers.ListAgain()
		c.log.Warn("the caches may be stale, so nothing is deleted until every kind has been listed again", "cause", cause)
	}
	if skewed := c.client.Clock.IsSkewed(); skewed != c.skewed {
		c.skewed = skewed
		c.client.WarnOfSkew(c.log)
	}
	c.lastPulse, c.jumps, c.rewinds = time.Now(), jumps, rewinds
}
