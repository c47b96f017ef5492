package integration

import (
	"net/http"
	"os"
	"testing"

	"gleaner/test/controlplane"
	"gleaner/test/fixture"
)

func TestMissingPermissionIsNamed(t *testing.T) {
	env := newTestEnv(t, bare)
	env.actAs("get,list,watch,delete jobs,endpointslices", "get,list,watch services", "get namespaces")
	g := env.launch("--leader-elect")
	g.awaitExit(1)
	env.assertContains(g.Output(), "list pods in namespace "+env.namespace, "delete services in namespace",
		`update leases.coordination.k8s.io "gleaner" in namespace default`)
}

func TestBadKubeconfigIsExplained(t *testing.T) {
	for name, test := range map[string]struct {
		damage func(*testEnv) error
		want   string
	}{
		"missing": {func(env *testEnv) error { return os.Remove(env.kubeconfig) }, "check --kubeconfig"},
		"not YAML": {
			func(env *testEnv) error { return os.WriteFile(env.kubeconfig, []byte("{{"), 0o600) }, "cannot use the kubeconfig",
		},
		"empty": {func(env *testEnv) error { return os.WriteFile(env.kubeconfig, nil, 0o600) }, "found no cluster"},
		"wrong token": {func(env *testEnv) error {
			env.proxy.Config.BearerToken = "wrong"
			return controlplane.WriteKubeconfig(env.kubeconfig, env.proxy.Config)
		}, "does not accept gleaner's credentials"},
		"wrong authority": {func(env *testEnv) error {
			env.proxy.Config.CAData = env.plane.Config.CAData
			return controlplane.WriteKubeconfig(env.kubeconfig, env.proxy.Config)
		}, "check the certificate authority"},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, bare)
			env.must(test.damage(env))
			g := env.launch()
			g.awaitExit(1)
			env.assertContains(g.Output(), test.want)
		})
	}
}

func TestRunOutlastsAnAPIServerThatIsAway(t *testing.T) {
	env := newTestEnv(t, private(t))
	env.kubeconfig, env.scope = env.plane.Kubeconfig, nil
	due := env.createDue("before", 3)
	stay := []fixture.Object{
		env.create(fixture.In("kube-system", fixture.Succeeded("system", longAgo))), env.create(fixture.Job("running")),
		env.create(fixture.Service("running")),
	}
	env.plane.KillAPIServer()

	_, stderr, code := env.command("plan")
	env.assertContains(stderr, "connection refused", "check that the API server can be reached")
	if code != 1 {
		t.Errorf("plan exited with %d", code)
	}
	g := env.launch()
	g.awaitLog("cannot reach the API server")
	if health, ready := g.status("/healthz"), g.status("/readyz"); health != http.StatusOK || ready == http.StatusOK {
		t.Errorf("/healthz is %d and /readyz %d", health, ready)
	}
	env.must(env.plane.StartAPIServer(t.Context()))
	env.awaitGone(due...)

	orphan := env.create(fixture.Service("orphan"))
	env.plane.KillAPIServer()
	g.awaitMetric(0, "gleaner_watch_up", "kind=job")
	env.must(env.plane.StartAPIServer(t.Context()))
	env.awaitGone(append(env.createDue("after", 3), orphan)...)
	env.assertStay(stay...)
	g.awaitMetric(7, "gleaner_deletions_total")

	env.plane.KillAPIServer()
	g.stop()
}

func TestWorksWithoutStreamingLists(t *testing.T) {
	env := newTestEnv(t, bare)
	env.extraEnv = []string{"KUBE_FEATURE_WatchListClient=false"}
	due := env.createDue("due", 3)
	env.start()
	env.awaitGone(due...)
	if query := env.requests("list", "jobs")[0].HTTP.URL.Query(); query.Has("resourceVersion") || !query.Has("limit") {
		t.Errorf("the server pages only a list with a limit and no resourceVersion; got %v", query)
	}
}
