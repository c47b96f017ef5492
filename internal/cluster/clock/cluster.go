package clock

import (
	"sync"
	"time"
)

// minJump is the least step forward that counts as a jump. It is well above what one cluster's API servers differ by.
const minJump = time.Minute

// Cluster tells the API server's time. Every timestamp in the cluster is by that
// clock, so a TTL that was measured by this machine's could end early.
type Cluster struct {
	Real
	// start has a monotonic reading, so that setting this machine's clock changes nothing.
	start time.Time

	mu       sync.Mutex
	offset   time.Duration
	observed bool
	jumps    int
}

// NewCluster returns a clock that tells this machine's time until Observe shows that to be wrong.
func NewCluster() *Cluster { return &Cluster{start: time.Now()} }

func (c *Cluster) uncorrected(at time.Time) time.Time { return c.start.Round(0).Add(at.Sub(c.start)) }

// Now implements Clock.
func (c *Cluster) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.uncorrected(time.Now()).Add(c.offset)
}

// Observe takes the Date header of a response, and the times by this machine at which the request was sent and
// answered. The header has only whole seconds, so the clock is set only if it contradicts the header, and then to
// the earliest time that fits.
func (c *Cluster) Observe(date, sent, received time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	least, most := date.Sub(c.uncorrected(received)), date.Add(time.Second).Sub(c.uncorrected(sent))
	if c.observed && least-c.offset >= minJump {
		c.jumps++
	}
	if c.offset < least || c.offset > most { // guard: cluster-clock
		c.offset = least
	}
	c.observed = true
}

// Skew returns how far this machine's clock is ahead of the API server's.
func (c *Cluster) Skew() time.Duration { return time.Now().Round(0).Sub(c.Now()) }

// IsSkewed reports whether the two clocks differ by enough to be worth a warning.
func (c *Cluster) IsSkewed() bool { return c.Skew().Abs() > 5*time.Second }

// Jumps counts how often the time has jumped forward, as when the API server's clock is set or this machine suspended.
func (c *Cluster) Jumps() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.jumps
}
