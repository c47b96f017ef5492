// Package namespaces makes sure that a Namespace's labels and annotations are at most a few seconds old at a DELETE.
package namespaces

import (
	"context"
	"fmt"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/verify"
)

// Checker compares the watched Namespaces with the API server's, because a watch can stall without a sign.
type Checker struct {
	config Config
	reads  *verify.SharedReads[*object.Object]
}

// NewChecker reads a Namespace by listing its name, which the permission for the watch allows.
func NewChecker(config Config) *Checker {
	return &Checker{config: config, reads: verify.NewSharedReads(config.Clock, func(ctx context.Context, q cluster.Query) (*object.Object, error) {
		return config.Cluster.Find(ctx, object.NamespaceKey(q.Namespace))
	})}
}

// Check fails unless the Tracker's copy of the Namespace agrees with a recent read. It returns until when a DELETE may rely on that.
func (c *Checker) Check(ctx context.Context, name string) (validUntil time.Time, err error) {
	// A read that is shared may be older than the cache, so only a new one can show that the cache is behind.
	for _, notBefore := range []time.Time{{}, c.config.Clock.Now()} {
		live, validUntil, err := c.reads.Get(ctx, cluster.Query{Kind: kinds.Namespace, Namespace: name}, notBefore)
		if err != nil {
			return validUntil, unreadable(err)
		}
		if differ(live, c.config.Tracker.Namespace(name)) { // guard: namespace-differs
			continue
		}
		return validUntil, nil
	}
	return validUntil, fmt.Errorf("%w: the Namespace has changed", verify.ErrStaleCache)
}

func differ(a, b *object.Object) bool {
	if a == nil || b == nil {
		return a != b
	}
	return !a.SameNamespaceFacts(b)
}

func unreadable(err error) error {
	return fmt.Errorf("cannot read the Namespace, whose annotations may keep the object: %w", err)
}
