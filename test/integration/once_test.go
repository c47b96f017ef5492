package integration

import (
	"strings"
	"syscall"
	"testing"
	"time"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func TestOnceDrainsAndExits(t *testing.T) {
	env := newTestEnv(t, bare)
	objects := env.createMixed()
	itsService := env.create(f.Service("old"))

	dry := env.launch("--once", "--dry-run")
	dry.awaitExit(0)
	env.assertContains(dry.Output(), "Would delete 4 (endpointslice 1, job 2, service 1), 0 failed, 0 found in use.")
	env.assertStay(objects...)

	g := env.launch("--once")
	g.awaitExit(0)
	env.assertContains(g.Output(), "Deleted 5 (endpointslice 1, job 2, service 2), 0 failed, 0 found in use.",
		" done, about ")
	if strings.ContainsAny(g.Output(), "\r\x1b") {
		t.Errorf("output to a pipe contains terminal control codes: %q", g.Output())
	}
	for _, o := range append(objects[:4:4], itsService) {
		if env.get(o) != nil {
			t.Errorf("%s is left", f.Describe(o))
		}
	}
	env.assertStay(objects[4:]...)
}

func TestOnceExitsWith1IfADeleteFailed(t *testing.T) {
	env := newTestEnv(t, bare)
	env.createDue("due", 3)
	env.forbid(func(r proxy.Request) bool { return r.Verb == "delete" && r.Name == "due-001" })
	g := env.launch("--once")
	g.awaitExit(1)
	env.assertContains(g.Output(), "Deleted 2 (job 2), 1 failed", "job "+env.namespace+"/due-001: the DELETE failed")
}

func TestOnceStopsAtItsBudget(t *testing.T) {
	env := newTestEnv(t, bare)
	env.createDue("due", 5)
	g := env.launch("--once", "--delete-budget=3")
	g.awaitExit(0)
	env.assertContains(g.Output(), "Deleted 3 (job 3)", "--delete-budget is spent, with 2 left")
}

func TestInterruptedDrainLosesNothing(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(f.Service("orphan"))
	g := env.launch("--once", "--orphan-grace=1h")
	env.await("progress", func() bool { return strings.Contains(g.Output(), "0 of 1 done, about ") })
	g.Signal(syscall.SIGINT)
	g.awaitExit(0)
	env.assertContains(g.Output(), "Stopped with 1 left")

	first := env.records()["service/orphan"].Since
	// A grace period that started afresh would now show another second.
	time.Sleep(time.Second)
	g = env.launch("--once")
	g.awaitExit(0)
	if since := g.awaitLog("deleted").Since; since != first.UTC().Format(time.RFC3339) {
		t.Errorf("the grace counted from %s, not from %v", since, first)
	}
}
