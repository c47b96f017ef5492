package integration

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"gleaner/internal/report"
	f "gleaner/test/fixture"
)

// keeping returns the flags of a policy that is held for an hour, and keeps one tier.
func (env *testEnv) keeping(tier string, more ...string) []string {
	file := env.writeFile(tier+".yaml",
		"{dryRun: false, changeHold: 1h, rules: [{name: prod, match: {selector: tier="+tier+"}, keep: true}]}")
	return append([]string{"--config", file}, more...)
}

// hold waits until the daemon has counted what will go.
func (env *testEnv) hold() (hold report.Hold) {
	env.Helper()
	env.assertEventually("a hold with its count", func() bool {
		var status report.Status
		env.must(json.Unmarshal([]byte(env.output("status", "--store", env.store, "-o=json")), &status))
		if status.Hold != nil {
			hold = *status.Hold
		}
		return hold.Kinds != nil || len(env.proxy.Requests(isDelete)) > 0
	})
	if sent := env.proxy.Requests(isDelete); len(sent) > 0 {
		env.Fatalf("during the hold, gleaner sent %v", sent)
	}
	return hold
}

func TestChangedPolicyIsHeldUntilItIsTakenBack(t *testing.T) {
	env := newTestEnv(t, bare)
	prod := env.create(f.Labelled(f.Succeeded("prod", longAgo), "tier", "prod"))
	env.create(f.Labelled(f.Succeeded("due-in-the-hold", time.Now().Add(-23*time.Hour-30*time.Minute)), "tier", "prod"))
	env.create(f.Labelled(f.Succeeded("due-soon-after", time.Now().Add(-22*time.Hour-30*time.Minute)), "tier", "prod"))
	env.create(f.Labelled(f.Succeeded("due-later", time.Now()), "tier", "prod"))
	g, _ := env.replica("first", env.keeping("prod", "--change-hold=1s")...)
	env.awaitGone(env.createDue("first", 1)...)
	g.stop()

	g, _ = env.replica("typo", env.keeping("prd", "--orphan-grace=1h")...)
	hold := env.hold()
	if left := time.Until(hold.Until); hold.Deletions != 2 || hold.Kinds["job"] != 2 || left < 50*time.Minute {
		t.Errorf("the hold is %+v", hold)
	}
	g.awaitMetric(2, "gleaner_change_hold_deletions", "kind=job")
	g.awaitLog("this is what will go when the hold ends")
	status := env.output("status", "--store", env.store)
	env.assertContains(status, "Hold:", "2 objects will go then (job: 2), and 1 more by")
	env.assertContains(env.explain("job/prod"), "the policy is new")
	env.hold()
	g.stop()

	// Each replica has an empty store.
	g, _ = env.replica("restarted", env.keeping("prd", "--orphan-grace=1h", "--log-level=debug")...)
	if again := env.hold(); !again.Until.Equal(hold.Until) {
		t.Errorf("the hold ended at %v, and after a restart at %v", hold.Until, again.Until)
	}
	g.stop()

	g, _ = env.replica("rolled-back", env.keeping("prod")...)
	env.assertGo(env.createDue("later", 1)...)
	g.awaitMetric(0, "gleaner_change_hold_remaining_seconds")
	env.assertStay(prod)
	if held := env.leaseAnnotation("policy.gleaner/held"); held != "" {
		t.Errorf("the Lease still holds %s", held)
	}
}

func TestWithoutALeaseTheStoreRecordsTheHold(t *testing.T) {
	env := newTestEnv(t, bare)
	jobs := env.createDue("due", 1)
	g := env.start("--change-hold=1h")
	first := env.hold()
	g.Kill()
	g = env.start("--change-hold=2h")
	if longer := env.hold(); longer.Until.Sub(first.Until) != time.Hour {
		t.Errorf("an hour's hold ends at %v, and that of two hours at %v", first.Until, longer.Until)
	}
	g.stop()
	env.launch("--change-hold=1s", "--once").awaitExit(0)
	env.assertGo(jobs...)
	env.start("--change-hold=1h")
	env.assertGo(env.createDue("same-policy", 1)...)
}

func TestResumeEndsAHoldAndAPauseOutlastsOne(t *testing.T) {
	env := newTestEnv(t, bare)
	deployment, release := env.chartDeployment()
	deployment.Spec.Replicas = new(int32(0))
	env.create(deployment)
	jobs := env.createDue("due", 1)
	g, _ := env.replica("first", "--change-hold=1h")
	env.hold()
	// Without a leader, the policy on the Lease may be one that is being rolled back.
	g.stop()
	env.output("resume", release)
	g, _ = env.replica("restarted", "--change-hold=1h")
	env.hold()
	env.assertContains(env.output("resume", release), "The hold is ended")
	env.assertGo(jobs...)
	g.awaitLog("the hold has ended")
	g.stop()

	env.output("pause", release)
	jobs = env.createDue("paused", 1)
	g, _ = env.replica("second", "--change-hold=1s", "--succeeded-ttl=1h")
	env.assertStayUntil("the hold to run out", func() bool {
		return strings.Contains(env.output("status", "--store", env.store), "until you run gleaner resume")
	}, jobs...)
	env.output("resume", release)
	env.assertGo(jobs...)
	g.awaitMetric(0, "gleaner_paused")
}
