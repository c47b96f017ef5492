package controller

import (
	"cmp"
	"slices"
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// catchUp is how long a watch that was down gets to deliver what it missed.
const catchUp = 2 * time.Second

// watch is a kind in one namespace, or in all if that is empty.
type watch struct {
	kind      *kinds.Kind
	namespace string
}

type cacheState struct {
	up bool
	// trustedFrom is when the cache counts as fresh again after its watch was down.
	trustedFrom time.Time
}

// canJudge reports whether the kind is in scope and every cache that its rule reads is filled.
func (c *Controller) canJudge(kind *kinds.Kind) bool {
	reads := c.reads[kind]
	return reads != nil && !slices.ContainsFunc(reads, func(read *kinds.Kind) bool { return !c.index.Complete(read) })
}

func (c *Controller) unfilled() kinds.Set {
	return c.Rules.Cached().Where(func(kind *kinds.Kind) bool { return !c.index.Complete(kind) })
}

// Filled starts the judging of the kinds that waited for this cache.
func (c *Controller) Filled(filled *kinds.Kind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.index.MarkComplete(filled)
	// A Job that went before its Service was listed could not restart the Service's clock then.
	for _, o := range c.early {
		c.affect(o, true)
	}
	if !slices.ContainsFunc(c.unfilled(), func(kind *kinds.Kind) bool { return kind.Custom == nil }) {
		c.early = nil
	}
	c.enqueueAll(func(kind *kinds.Kind) bool {
		// Jobs do not wait for the Services, but are reported if theirs is missing.
		return c.canJudge(kind) && (c.reads[kind].Has(filled) || (kind == kinds.Job && filled == kinds.Service))
	})
	if len(c.unfilled()) == 0 {
		c.Metrics.SetReady(true)
		c.Log.Info("the caches are filled")
	}
}

// Watching is WatchingIn for all namespaces.
func (c *Controller) Watching(kind *kinds.Kind, up bool) { c.WatchingIn(kind, "", up) }

// WatchingIn notes whether a cache is being kept fresh. Evidence never crosses namespaces,
// so one whose Role has gone holds up no other.
func (c *Controller) WatchingIn(kind *kinds.Kind, namespace string, up bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.caches[watch{kind, namespace}]
	if up && !state.up && !state.trustedFrom.IsZero() {
		state.trustedFrom = c.Clock.Now().Add(catchUp)
	} else if state.up && !up {
		state.trustedFrom = c.Clock.Now()
	}
	state.up = up
	c.caches[watch{kind, namespace}] = state
}

// staleCache returns a cache that key's rule reads and whose watch of its namespace is down, or nil.
// The preconditions of a DELETE cover the kind's own, unless --keep-last takes evidence from it.
func (c *Controller) staleCache(key object.Key) *kinds.Kind {
	ranked := c.Rules.KeepLast > 0 && key.Kind.Rule == kinds.WorkloadRule
	for _, read := range c.reads[key.Kind] {
		state := cmp.Or(c.caches[watch{read, key.Namespace}], c.caches[watch{read, ""}])
		if (read != key.Kind || ranked) && (!state.up || c.Clock.Now().Before(state.trustedFrom)) {
			return read
		}
	}
	return nil
}
