package integration

import (
	"fmt"
	"slices"

	"github.com/google/go-cmp/cmp"

	f "gleaner/test/fixture"
)

// expectations records which of a test's objects gleaner must delete, and which it must keep.
type expectations struct {
	*testEnv
	gone, kept []f.Object
}

// goes creates an object that gleaner must delete.
func (exp *expectations) goes(o f.Object) f.Object {
	exp.Helper()
	exp.gone = append(exp.gone, exp.create(o))
	return o
}

// stays creates an object that gleaner must keep.
func (exp *expectations) stays(o f.Object) f.Object {
	exp.Helper()
	exp.kept = append(exp.kept, exp.create(o))
	return o
}

// runAndCheck starts gleaner, waits for the expected deletions, and checks that the other objects still exist.
func (exp *expectations) runAndCheck(flags ...string) *gleaner {
	exp.Helper()
	g := exp.start(flags...)
	exp.awaitGone(exp.gone...)
	exp.outlastGrace()
	exp.assertStay(exp.kept...)
	return g
}

// fill creates n due Jobs, n orphaned Services and n orphaned EndpointSlices, and a few objects that must be kept.
func (exp *expectations) fill(prefix string, n int) {
	for i := range n {
		name := fmt.Sprintf("%s-%02d", prefix, i)
		exp.goes(f.Succeeded(name+"-job", longAgo))
		exp.goes(f.Service(name + "-orphan"))
		exp.goes(f.Slice(name+"-stray", "gone"))
	}
	exp.stays(f.Job(prefix + "-running"))
	exp.stays(f.Owned(f.Slice(prefix+"-running", prefix+"-running"), exp.stays(f.Service(prefix+"-running"))))
	exp.stays(f.Annotated(f.Succeeded(prefix+"-kept", longAgo), "gleaner/keep", "true"))
	exp.stays(f.Pod(prefix+"-pod", prefix+"-selects-pod"))
	exp.stays(f.Service(prefix + "-selects-pod"))
}

// assertDeletedAndInHistory waits for the expected deletions. It checks that the history lists
// exactly those objects, and that the other objects still exist. At least one object must
// have been due in the process g, or g exports no series for due objects.
func (exp *expectations) assertDeletedAndInHistory(g *gleaner) {
	exp.Helper()
	exp.awaitGone(exp.gone...)
	var want []string
	for _, o := range exp.gone {
		want = append(want, f.Describe(o))
	}
	exp.await("the history to be complete", func() bool { return len(exp.stored("history")) >= len(want) })
	diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(exp.stored("history"))))
	if diff != "" {
		exp.Errorf("the history: %s", diff)
	}
	g.awaitMetric(0, "gleaner_objects", "action=delete")
	exp.assertStay(exp.kept...)
}

// assertAllTrue checks the objects, the history, the metrics and the log against the expectations.
// It requires that the process g made all the deletions, because metrics and logs do not survive a restart.
func (exp *expectations) assertAllTrue(g *gleaner) {
	exp.Helper()
	exp.assertDeletedAndInHistory(g)
	g.awaitMetric(len(exp.gone), "gleaner_deletions_total")
	g.awaitMetric(len(exp.gone), "gleaner_deletion_lateness_seconds_count")
	g.awaitMetric(len(exp.gone), "gleaner_budget_spent")
	exp.await("a log line for each deletion", g.hasLogged(len(exp.gone), "deleted"))
	if logged := len(g.logs("deleted")); logged != len(exp.gone) {
		exp.Errorf("%d log lines for %d deletions", logged, len(exp.gone))
	}
}
