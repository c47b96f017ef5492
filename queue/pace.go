package queue

import (
	"sync"
	"time"
)

// Pace spaces deletes evenly. It allows no burst, however long it has been idle.
type Pace struct {
	mu       sync.Mutex
	interval time.Duration
	next     time.Time
}

// NewPace allows perSecond deletes a second, or any number if it is +Inf.
func NewPace(perSecond float64) *Pace {
	return &Pace{interval: time.Duration(float64(time.Second) / perSecond)}
}

// Reserve takes the next free turn, and returns how long it is until then.
func (p *Pace) Reserve(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := max(p.next.Sub(now), 0)
	p.next = now.Add(wait + p.interval)
	return wait
}
