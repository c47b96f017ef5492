package queue

import (
	"sync"
	"time"
)

// Pace is a rate limiter that spaces deletes evenly. It allows no burst, even after a long idle period.
type Pace struct {
	mu       sync.Mutex
	interval time.Duration
	next     time.Time
}

// NewPace returns a rate limiter that allows perSecond deletes per second. +Inf means no limit.
func NewPace(perSecond float64) *Pace {
	return &Pace{interval: time.Duration(float64(time.Second) / perSecond)}
}

// Reserve reserves the next free rate-limit slot, and returns how long the caller must wait for it.
func (p *Pace) Reserve(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	wait := max(p.next.Sub(now), 0)
	p.next = now.Add(wait + p.interval)
	return wait
}
