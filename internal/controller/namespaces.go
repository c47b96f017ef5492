package controller

import (
	"context"
	"fmt"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// A Role can grant get on its own Namespace, but not watch. With ReadNamespaces, a Namespace is
// therefore read at the start, before each deletion there, and while its marks hold something back.

const namespacePoll = 10 * time.Second

// namespaceReads is guarded by the controller's lock, but for shared, which has its own.
type namespaceReads struct {
	shared *shared[struct{}]
	// unread are the namespaces whose first read has yet to succeed.
	unread map[string]bool
	// heldBack counts the objects that would be due but for their Namespace's marks.
	heldBack map[string]int
}

func (c *Controller) startNamespaceReads() {
	c.namespaces = namespaceReads{shared: newShared(c.Clock.Now, c.readNamespace), unread: map[string]bool{}, heldBack: map[string]int{}}
	if c.ReadNamespaces {
		for _, name := range c.Rules.Namespaces {
			c.namespaces.unread[name] = true
			c.errands.Add(object.NamespaceKey(name))
		}
	}
}

// readNamespace runs once at a time for a namespace, so that an older read cannot overwrite a newer.
func (c *Controller) readNamespace(ctx context.Context, query cluster.Query) (none struct{}, err error) {
	key := object.NamespaceKey(query.Namespace)
	current, err := c.Cluster.Get(ctx, key)
	if err != nil {
		return none, fmt.Errorf("cannot read the Namespace's marks: %w", err)
	}
	c.mu.Lock()
	old, last := c.index.Get(key), len(c.namespaces.unread) == 1 && c.namespaces.unread[key.Name]
	delete(c.namespaces.unread, key.Name)
	c.mu.Unlock()
	c.Changed(old, current)
	if last {
		c.Watching(kinds.Namespace, true)
		c.Filled(kinds.Namespace)
	}
	return none, nil
}

// refreshNamespace makes sure that the next judgement there goes by marks that are at most 5 s old.
func (c *Controller) refreshNamespace(ctx context.Context, name string, found *testimony) error {
	if !c.ReadNamespaces {
		return nil
	}
	_, goodUntil, err := c.namespaces.shared.get(ctx, cluster.Query{Kind: kinds.Namespace, Namespace: name}, time.Time{})
	found.relyOn(goodUntil)
	return err
}

// pollNamespace is the errand for a Namespace's key.
func (c *Controller) pollNamespace(ctx context.Context, key object.Key) error {
	query := cluster.Query{Kind: kinds.Namespace, Namespace: key.Name}
	if _, _, err := c.namespaces.shared.get(ctx, query, time.Time{}); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.errands.Forget(key)
	// Objects in a Namespace that was not there mean that it has been created since.
	if c.namespaces.heldBack[key.Name] > 0 || (c.index.Get(key) == nil && c.index.Holds(key.Name)) {
		c.errands.AddAt(key, c.Clock.Now().Add(namespacePoll))
	}
	return nil
}

// wantNamespace has a Namespace read that an object has turned up in.
func (c *Controller) wantNamespace(o *object.Object) {
	key := object.NamespaceKey(o.Namespace)
	if c.ReadNamespaces && !o.Kind.ClusterScoped() && c.index.Get(key) == nil && !c.errands.Scheduled(key) {
		c.errands.Add(key)
	}
}

// watchMarks notes whether a Namespace's marks hold o back. If they will, it returns from when.
func (c *Controller) watchMarks(o *object.Object, e *entry, v policy.Verdict) (from time.Time) {
	held := false
	if c.ReadNamespaces && v.ByNamespace && v.Action != policy.Delete {
		usual := c.Rules.JudgeByFlags(o, c.index, c.Clock.Now())
		if held = usual.Action == policy.Delete || !usual.Clock.Since.IsZero(); !held {
			from = usual.DeleteAt
		}
	}
	c.setHeldBack(o.Namespace, e, held)
	return from
}

func (c *Controller) setHeldBack(namespace string, e *entry, held bool) {
	if e.heldBack == held {
		return
	}
	counts, key := c.namespaces.heldBack, object.NamespaceKey(namespace)
	if e.heldBack = held; !held {
		counts[namespace]--
		return
	}
	if counts[namespace]++; !c.errands.Scheduled(key) {
		c.errands.AddAt(key, c.Clock.Now().Add(namespacePoll))
	}
}
