// Package hold implements --change-hold: a policy that differs from the last one that ran deletes nothing for a while.
package hold

import (
	"log/slog"
	"sync"
	"time"

	"gleaner/internal/cluster/clock"
	"gleaner/store"
)

// Record is kept on the Lease or, without leader election, in the store.
type Record = store.PolicyRecord

// Config describes this process.
type Config struct {
	// Policy is the fingerprint of its policy.
	Policy string
	Period time.Duration
	DryRun bool
}

// Hold is safe for concurrent use.
type Hold struct {
	config Config
	clock  clock.Clock
	log    *slog.Logger

	mu sync.Mutex
	// seen is the record that was last read or written. written is the last that this process wrote.
	seen, written Record
}

// New returns a Hold that holds until it has seen a record that says otherwise.
func New(config Config, c clock.Clock, log *slog.Logger) *Hold {
	return &Hold{config: config, clock: c, log: log}
}

// Next returns the record that the leader must write in place of current.
func (h *Hold) Next(current Record, isPaused bool) Record {
	h.mu.Lock()
	defer h.mu.Unlock()
	if current == (Record{}) { // guard: hold-outlives-lease
		current = h.seen
	}
	policy, now := h.config.Policy, h.clock.Now()
	// A hold that is left behind would run out unseen, and its policy could come back without one.
	if h.config.DryRun || current.LastRun == policy {
		return Record{LastRun: current.LastRun}
	}
	next := Record{LastRun: current.LastRun, Held: policy, Since: current.Since}
	start := now.Truncate(time.Second).Add(time.Second).UTC()
	if current.Held != policy || current.Since.IsZero() { // guard: each-policy-has-its-own-hold
		next.Since = start
	}
	// A hold that ran out while its policy was not running, as after a rollback to an older gleaner, has warned nobody.
	if h.written.Held != policy && !now.Before(current.Until) { // guard: hold-ran-out-unseen
		next.Since = start
	}
	next.Until = next.Since.Add(h.config.Period)
	switch {
	case h.config.Period == 0:
	case now.Before(next.Until): // guard: hold-lasts
		return next
	// A policy that was paused throughout has never run, and a rollback must not be taken for a change.
	case isPaused: // guard: paused-policy-has-not-run
		return next
	}
	return Record{LastRun: policy}
}

// Saw takes a record that has been read.
func (h *Hold) Saw(r Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r != (Record{}) {
		h.seen = r
	}
}

// Wrote takes a result of Next that has been saved.
func (h *Hold) Wrote(r Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case r.Held != "" && h.written.Held == "":
		why := "the policy differs from the last one that ran"
		if r.LastRun == "" {
			why = "no earlier policy is on record"
		}
		h.log.Warn("holding: "+why+", so nothing is deleted until the hold ends; "+
			"gleaner resume or a rollback ends it sooner", "until", r.Until.Format(time.RFC3339), "policy", r.Held)
	case r.Held == "" && h.written.Held != "":
		h.log.Info("the hold has ended", "policy", r.LastRun)
	case r.Held == "" && h.seen.Held != "" && h.seen.Held != h.config.Policy:
		h.log.Info("the policy that was being held has been taken back", "policy", h.seen.Held)
	}
	h.seen, h.written = r, r
}

// AllowsDeleting is true only once the policy is on record as the last that ran.
// Otherwise a crash could let a rollback pass for no change, although another policy had been deleting.
func (h *Hold) AllowsDeleting() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.config.Period == 0 || h.config.DryRun || h.written.LastRun == h.config.Policy
}

// Until returns when the hold ends, or the zero time if there is none. The time can have passed during a pause.
func (h *Hold) Until() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.written.Until
}
