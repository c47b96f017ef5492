package integration

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"gleaner/test/fixture"
	"gleaner/test/proxy"
)

func (env *testEnv) createMixed() []fixture.Object {
	return []fixture.Object{
		env.create(fixture.Succeeded("old", longAgo)),
		env.create(fixture.Failed("broken", longAgo)),
		env.create(fixture.Service("orphan")),
		env.create(fixture.Slice("stray", "gone")),
		env.create(fixture.Succeeded("recent", time.Now())),
		env.create(fixture.Job("running")),
		env.create(fixture.Service("running")),
		env.create(fixture.Service("selects-pod")),
		env.create(fixture.Pod("pod", "selects-pod")),
	}
}

func TestDryRunNamesExactlyWhatARealRunDeletes(t *testing.T) {
	env := newTestEnv(t, bare)
	objects := env.createMixed()
	env.actAs(guardRights, "get jobs,services,endpointslices,namespaces")
	dry := env.start("--dry-run", "--delete-budget=1")
	env.await("four dry-run deletions", func() bool { return len(dry.logged("would delete")) >= 4 })
	env.must(env.annotate(objects[0], "touched", "yes"))
	// This Service falls due after the touched Job has been evaluated again, which must not name that Job twice.
	late := env.create(fixture.Service("late"))
	env.await("a second grace to pass", func() bool { return len(dry.logged("would delete")) >= 5 })
	env.assertStay(objects...)
	n := dry.metricOrZero("gleaner_deletions_total") + dry.metric("gleaner_budget_spent")
	if n != 0 || dry.metric("gleaner_dry_run") != 1 {
		t.Errorf("the dry run counted %v deletions", n)
	}
	dry.awaitMetric(5, "gleaner_objects", "action=delete")
	dry.stop()
	if writes := env.proxy.Requests(func(r proxy.Request) bool {
		return !r.Is(r.Resource, "get", "list", "watch") && !isReview(r)
	}); len(writes) > 0 {
		t.Errorf("the dry run sent %v", writes)
	}

	env.actAs(guardRights, "get,delete jobs,services,endpointslices", "get namespaces")
	env.store = filepath.Join(env.dir, "live.db")
	live := env.start()
	env.awaitGone(append(objects[:4:4], late)...)
	live.awaitMetric(5, "gleaner_deletions_total")
	live.awaitMetric(0, "gleaner_objects", "action=delete")
	env.assertStay(objects[4:]...)
	env.await("a log line for each deletion", live.hasLogged(5, "deleted"))
	if diff := cmp.Diff(dry.logged("would delete"), live.logged("deleted")); diff != "" {
		t.Error(diff)
	}
}

func TestPlanNeedsOnlyGetAndListAndChecksPods(t *testing.T) {
	env := newTestEnv(t, bare)
	objects := env.createMixed()
	env.actAs(strings.Replace(guardRights, "list,watch", "get,list", 1), "get namespaces")
	got := env.plan()
	if diff := cmp.Diff(map[string]string{
		"job/old": "delete succeeded", "job/broken": "delete failed", "job/recent": "wait succeeded",
		"job/running":    "keep unfinished",
		"service/orphan": "wait job-gone", "service/running": "keep job-exists", "service/selects-pod": "keep in-use",
		"endpointslice/stray": "wait service-gone",
	}, got); diff != "" {
		t.Error(diff)
	}
	env.assertContains(env.output("plan", "-n", env.namespace, "--delete-rate=0.5"), "job-exists",
		"2 to delete now, 3 waiting, 3 kept.", "takes 4s for what is due")
	env.assertContains(env.output("plan", "-n", env.namespace, "-o", "wide"),
		`There is no Job "orphan", and --orphan-grace is 30m.`)

	var fromYAML document
	env.must(yaml.UnmarshalStrict([]byte(env.output("plan", "-n", env.namespace, "--kinds=Jobs", "-o=yaml")), &fromYAML))
	diff := cmp.Diff(env.items("plan", "-n", env.namespace, "--kinds=job"), fromYAML.Items)
	if diff != "" || len(fromYAML.Items) != 3 {
		t.Errorf("YAML has %d items, and differs from JSON by: %s", len(fromYAML.Items), diff)
	}
	env.assertStay(objects...)

	_, stderr, code := env.command("plan")
	env.assertContains(stderr, "cannot list", "--namespace")
	if code != 1 {
		t.Errorf("plan without permissions exited with %d", code)
	}
}
