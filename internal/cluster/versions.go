package cluster

import (
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/kinds"
)

// versions finds out that etcd has been restored from a backup.
// A watch does not end then: it waits in silence for a resourceVersion that the cluster has yet to reach again.
// Resources can live in separate etcds, so each is compared only with itself.
type versions struct {
	mu      sync.Mutex
	highest map[schema.GroupResource]uint64
	rewinds int
}

// BeginList is called before a consistent list is asked for.
// Its result takes that list's resourceVersion, which cannot be below one that was seen before.
func (c *Client) BeginList(kind *kinds.Kind) (listed func(version string)) {
	v := c.versions
	v.mu.Lock()
	defer v.mu.Unlock()
	seenBefore, rewindsBefore := v.highest[kind.GVR().GroupResource()], v.rewinds
	return func(version string) {
		v.mu.Lock()
		// All lists that are under way show the same rewind, which counts once.
		number, err := strconv.ParseUint(version, 10, 64)
		if err == nil && number < seenBefore && v.rewinds == rewindsBefore { // guard: version-went-back
			clear(v.highest)
			v.rewinds++
		}
		v.mu.Unlock()
		c.SawVersion(kind, version)
	}
}

// SawVersion takes the resourceVersion of a watch event.
func (c *Client) SawVersion(kind *kinds.Kind, version string) {
	number, err := strconv.ParseUint(version, 10, 64)
	c.versions.mu.Lock()
	defer c.versions.mu.Unlock()
	if resource := kind.GVR().GroupResource(); err == nil && number > c.versions.highest[resource] {
		c.versions.highest[resource] = number
	}
}

// Rewinds counts how often a resourceVersion has gone back.
func (c *Client) Rewinds() int {
	c.versions.mu.Lock()
	defer c.versions.mu.Unlock()
	return c.versions.rewinds
}
