package integration

import (
	"fmt"
	"slices"

	"github.com/google/go-cmp/cmp"

	f "gleaner/test/fixture"
)

// expectations sorts a scenario's objects into those that must go and those that must stay.
type expectations struct {
	*testEnv
	gone, kept []f.Object
}

func (exp *expectations) goes(o f.Object) f.Object {
	exp.Helper()
	exp.gone = append(exp.gone, exp.create(o))
	return o
}

func (exp *expectations) stays(o f.Object) f.Object {
	exp.Helper()
	exp.kept = append(exp.kept, exp.create(o))
	return o
}

func (exp *expectations) runAndCheck(flags ...string) *gleaner {
	exp.Helper()
	g := exp.start(flags...)
	exp.awaitGone(exp.gone...)
	exp.outlastGrace()
	exp.assertStay(exp.kept...)
	return g
}

// fill creates n each of due Jobs, orphaned Services and stray slices, beside what must stay.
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

// assertHistoryTrue waits until every leftover has gone, and checks that nothing else has and that the history lists just those.
func (exp *expectations) assertHistoryTrue(g *gleaner) {
	exp.Helper()
	exp.awaitGone(exp.gone...)
	var want []string
	for _, o := range exp.gone {
		want = append(want, f.Describe(o))
	}
	exp.await("the history to be complete", func() bool { return len(exp.stored("history")) >= len(want) })
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(exp.stored("history")))); diff != "" {
		exp.Errorf("the history: %s", diff)
	}
	g.awaitMetric(0, "gleaner_objects", "action=delete")
	exp.assertStay(exp.kept...)
}

// assertAllTrue is for a gleaner that made every deletion in one life.
func (exp *expectations) assertAllTrue(g *gleaner) {
	exp.Helper()
	exp.assertHistoryTrue(g)
	g.awaitMetric(len(exp.gone), "gleaner_deletions_total")
	g.awaitMetric(len(exp.gone), "gleaner_deletion_lateness_seconds_count")
	g.awaitMetric(len(exp.gone), "gleaner_budget_spent")
	if logged := len(g.logs("deleted")); logged != len(exp.gone) {
		exp.Errorf("%d log lines for %d deletions", logged, len(exp.gone))
	}
}
