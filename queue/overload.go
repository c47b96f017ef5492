package queue

import "time"

const (
	// overloadedAfter is how many namespaces in a row must get a 429 before all others wait too.
	// Fewer could be throttled for reasons of their own.
	overloadedAfter    = 5
	maxOverloadBackoff = 30 * time.Second
)

// overload is the one backoff that all namespaces share while the API server answers 429. The lock of Turns guards it.
type overload struct {
	// throttled holds the namespaces that have had a 429 since the last success or backoff.
	throttled map[string]bool
	backoff   time.Duration
	until     time.Time
}

// note counts a 429, and reports whether that has begun a backoff.
func (o *overload) note(namespace string, retryAfter time.Duration, now time.Time) bool {
	if now.Before(o.until) {
		return false
	}
	if o.throttled[namespace] = true; len(o.throttled) < overloadedAfter {
		return false
	}
	clear(o.throttled)
	o.backoff = max(time.Second, min(2*o.backoff, maxOverloadBackoff), retryAfter)
	o.until = now.Add(o.backoff)
	return true
}

func (o *overload) reset() {
	clear(o.throttled)
	o.backoff = 0
}

// IsOverloaded reports whether the API server has asked for a rest. No attempt should begin meanwhile.
func (t *Turns) IsOverloaded() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.options.Now().Before(t.overload.until)
}
