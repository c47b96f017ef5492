// Package clock is the controller's only source of time and its only way to wait.
// A test can therefore run all of the controller's workers in an order of its choice.
package clock

import (
	"context"
	"time"
)

// Clock tells the time and waits. Sleep and Wait return ctx's error if ctx ends first.
type Clock interface {
	Now() time.Time
	Sleep(ctx context.Context, d time.Duration) error
	// Wait returns once another goroutine has closed done.
	Wait(ctx context.Context, done <-chan struct{}) error
}

// Real is the machine's clock.
type Real struct{}

// Now implements Clock.
func (Real) Now() time.Time { return time.Now() }

// Sleep implements Clock.
func (Real) Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err()
}

// Wait implements Clock.
func (Real) Wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-done:
		return nil
	}
}

// Stopped is a clock that always tells the same time.
type Stopped struct {
	Real
	At time.Time
}

// Now implements Clock.
func (s Stopped) Now() time.Time { return s.At }
