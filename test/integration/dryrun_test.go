package integration

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"gleaner/internal/report"
	"gleaner/test/fixture"
	"gleaner/test/proxy"
)

func (s *scene) createMixed() []fixture.Object {
	return []fixture.Object{
		s.create(fixture.Succeeded("old", longAgo)),
		s.create(fixture.Failed("broken", longAgo)),
		s.create(fixture.Service("orphan")),
		s.create(fixture.Slice("stray", "gone")),
		s.create(fixture.Succeeded("recent", time.Now())),
		s.create(fixture.Job("running")),
		s.create(fixture.Service("running")),
		s.create(fixture.Service("selects-pod")),
		s.create(fixture.Pod("pod", "selects-pod")),
	}
}

func TestDryRunNamesExactlyWhatARealRunDeletes(t *testing.T) {
	s := newScene(t, bare)
	objects := s.createMixed()
	s.actAs("get,list,watch jobs,services,endpointslices", "list pods", "get namespaces")
	dry := s.start("--dry-run", "--delete-budget=1")
	s.await("four rehearsals", func() bool { return len(dry.logged("would delete")) >= 4 })
	s.must(s.annotate(objects[0], "touched", "yes"))
	s.await("a second grace to pass", func() bool { return len(dry.logs("not an orphan after all")) >= 2 })
	s.assertStay(objects...)
	if n := dry.metric("gleaner_deletions_total") + dry.metric("gleaner_budget_spent"); n != 0 || dry.metric("gleaner_dry_run") != 1 {
		t.Errorf("the dry run counted %v deletions", n)
	}
	dry.awaitMetric(4, "gleaner_objects", "action=delete")
	dry.stop()
	if writes := s.proxy.Requests(func(r proxy.Request) bool {
		return !r.Is(r.Resource, "get", "list", "watch") && r.Resource != "selfsubjectaccessreviews"
	}); len(writes) > 0 {
		t.Errorf("the dry run sent %v", writes)
	}

	s.actAs("get,list,watch,delete jobs,services,endpointslices", "list pods", "get namespaces")
	s.store = filepath.Join(s.dir, "live.db")
	live := s.start()
	s.awaitGone(objects[:4]...)
	s.await("a second grace to pass", func() bool { return len(live.logs("not an orphan after all")) >= 2 })
	s.assertStay(objects[4:]...)
	if diff := cmp.Diff(dry.logged("would delete"), live.logged("deleted")); diff != "" {
		t.Error(diff)
	}
}

func TestPlanNeedsOnlyGetAndListAndChecksPods(t *testing.T) {
	s := newScene(t, bare)
	objects := s.createMixed()
	s.actAs("get,list jobs,services,endpointslices,pods,namespaces")
	s.await("the Role to take effect", func() bool {
		_, _, code := s.command("plan", "-n", s.namespace)
		return code == 0
	})
	got := s.plan()
	if diff := cmp.Diff(map[string]string{
		"job/old": "delete succeeded", "job/broken": "delete failed", "job/recent": "wait succeeded", "job/running": "keep unfinished",
		"service/orphan": "wait job-gone", "service/running": "keep job-exists", "service/selects-pod": "keep in-use",
		"endpointslice/stray": "wait service-gone",
	}, got); diff != "" {
		t.Error(diff)
	}
	s.assertContains(s.output("plan", "-n", s.namespace, "--delete-rate=0.5"), "job-exists", "2 to delete now, 3 waiting, 3 kept.", "takes 4s for what is due")
	s.assertContains(s.output("plan", "-n", s.namespace, "-o", "wide"), `There is no Job "orphan", and --orphan-grace is 30m.`)

	var fromYAML struct{ Items []report.Item }
	s.must(yaml.UnmarshalStrict([]byte(s.output("plan", "-n", s.namespace, "--kinds=Jobs", "-o=yaml")), &fromYAML))
	if diff := cmp.Diff(s.items("plan", "-n", s.namespace, "--kinds=job"), fromYAML.Items); diff != "" || len(fromYAML.Items) != 3 {
		t.Errorf("YAML has %d items, and differs from JSON by: %s", len(fromYAML.Items), diff)
	}
	s.assertStay(objects...)

	_, stderr, code := s.command("plan")
	if s.assertContains(stderr, "cannot list", "--namespace"); code != 1 {
		t.Errorf("plan without rights exited with %d", code)
	}
}
