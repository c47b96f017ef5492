package integration

import (
	"fmt"
	"slices"

	"github.com/google/go-cmp/cmp"

	f "gleaner/test/fixture"
)

// cast sorts a scenario's objects into those that must go and those that must stay.
type cast struct {
	*scene
	gone, kept []f.Object
}

func (c *cast) goes(o f.Object) f.Object {
	c.Helper()
	c.gone = append(c.gone, c.create(o))
	return o
}

func (c *cast) stays(o f.Object) f.Object {
	c.Helper()
	c.kept = append(c.kept, c.create(o))
	return o
}

func (c *cast) play(flags ...string) *gleaner {
	c.Helper()
	g := c.start(flags...)
	c.awaitGone(c.gone...)
	c.outlastGrace()
	c.assertStay(c.kept...)
	return g
}

// fill creates n each of due Jobs, orphaned Services and stray slices, beside what must stay.
func (c *cast) fill(prefix string, n int) {
	for i := range n {
		name := fmt.Sprintf("%s-%02d", prefix, i)
		c.goes(f.Succeeded(name+"-job", longAgo))
		c.goes(f.Service(name + "-orphan"))
		c.goes(f.Slice(name+"-stray", "gone"))
	}
	c.stays(f.Job(prefix + "-running"))
	c.stays(f.Owned(f.Slice(prefix+"-running", prefix+"-running"), c.stays(f.Service(prefix+"-running"))))
	c.stays(f.Annotated(f.Succeeded(prefix+"-kept", longAgo), "gleaner/keep", "true"))
	c.stays(f.Pod(prefix+"-pod", prefix+"-selects-pod"))
	c.stays(f.Service(prefix + "-selects-pod"))
}

// assertHistoryTrue waits until every leftover has gone, and checks that nothing else has and that the history lists just those.
func (c *cast) assertHistoryTrue(g *gleaner) {
	c.Helper()
	c.awaitGone(c.gone...)
	var want []string
	for _, o := range c.gone {
		want = append(want, f.Describe(o))
	}
	c.await("the history to be complete", func() bool { return len(c.stored("history")) >= len(want) })
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(c.stored("history")))); diff != "" {
		c.Errorf("the history: %s", diff)
	}
	g.awaitMetric(0, "gleaner_objects", "action=delete")
	c.assertStay(c.kept...)
}

// assertAllTrue is for a gleaner that made every deletion in one life.
func (c *cast) assertAllTrue(g *gleaner) {
	c.Helper()
	c.assertHistoryTrue(g)
	g.awaitMetric(len(c.gone), "gleaner_deletions_total")
	g.awaitMetric(len(c.gone), "gleaner_deletion_lateness_seconds_count")
	g.awaitMetric(len(c.gone), "gleaner_budget_spent")
	if logged := len(g.logs("deleted")); logged != len(c.gone) {
		c.Errorf("%d log lines for %d deletions", logged, len(c.gone))
	}
}
