package integration

import (
	"net/http"
	"os"
	"testing"

	"gleaner/test/controlplane"
	"gleaner/test/fixture"
)

func TestMissingPermissionIsNamed(t *testing.T) {
	s := newScene(t, bare)
	s.actAs("get,list,watch,delete jobs,endpointslices", "get,list,watch services", "get namespaces")
	g := s.launch("--leader-elect")
	g.awaitExit(1)
	s.assertContains(g.Output(), "list pods in namespace "+s.namespace, "delete services in namespace", `update leases.coordination.k8s.io "gleaner" in namespace default`)
}

func TestBadKubeconfigIsExplained(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(*scene) error
		want  string
	}{
		"missing":  {func(s *scene) error { return os.Remove(s.kubeconfig) }, "check --kubeconfig"},
		"not YAML": {func(s *scene) error { return os.WriteFile(s.kubeconfig, []byte("{{"), 0o600) }, "cannot use the kubeconfig"},
		"empty":    {func(s *scene) error { return os.WriteFile(s.kubeconfig, nil, 0o600) }, "found no cluster"},
		"wrong token": {func(s *scene) error {
			s.proxy.Config.BearerToken = "wrong"
			return controlplane.WriteKubeconfig(s.kubeconfig, s.proxy.Config)
		}, "does not accept gleaner's credentials"},
		"wrong authority": {func(s *scene) error {
			s.proxy.Config.CAData = s.plane.Config.CAData
			return controlplane.WriteKubeconfig(s.kubeconfig, s.proxy.Config)
		}, "check the certificate authority"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, bare)
			s.must(test.spoil(s))
			g := s.launch()
			g.awaitExit(1)
			s.assertContains(g.Output(), test.want)
		})
	}
}

func TestRunOutlastsAnAPIServerThatIsAway(t *testing.T) {
	s := newScene(t, private(t))
	s.kubeconfig, s.scope = s.plane.Kubeconfig, nil
	due := s.createDue("before", 3)
	stay := []fixture.Object{s.create(fixture.In("kube-system", fixture.Succeeded("system", longAgo))), s.create(fixture.Job("running")), s.create(fixture.Service("running"))}
	s.plane.KillAPIServer()

	_, stderr, code := s.command("plan")
	if s.assertContains(stderr, "connection refused", "check that the API server can be reached"); code != 1 {
		t.Errorf("plan exited with %d", code)
	}
	g := s.launch()
	g.awaitLog("cannot reach the API server")
	if health, ready := g.status("/healthz"), g.status("/readyz"); health != http.StatusOK || ready == http.StatusOK {
		t.Errorf("/healthz is %d and /readyz %d", health, ready)
	}
	s.must(s.plane.StartAPIServer(t.Context()))
	s.awaitGone(due...)

	orphan := s.create(fixture.Service("orphan"))
	s.plane.KillAPIServer()
	g.awaitMetric(0, "gleaner_watch_up", "kind=job")
	s.must(s.plane.StartAPIServer(t.Context()))
	s.awaitGone(append(s.createDue("after", 3), orphan)...)
	s.assertStay(stay...)
	g.awaitMetric(7, "gleaner_deletions_total")

	s.plane.KillAPIServer()
	g.stop()
}

func TestWorksWithoutStreamingLists(t *testing.T) {
	s := newScene(t, bare)
	s.env = []string{"KUBE_FEATURE_WatchListClient=false"}
	due := s.createDue("due", 3)
	s.start()
	s.awaitGone(due...)
	if query := s.requests("list", "jobs")[0].HTTP.URL.Query(); query.Has("resourceVersion") || !query.Has("limit") {
		t.Errorf("the server pages only a list with a limit and no resourceVersion; got %v", query)
	}
}
