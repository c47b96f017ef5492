package integration

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "gleaner/test/fixture"
	"gleaner/test/process"
	"gleaner/test/proxy"
)

// neighbour returns the environment of a second namespace, which is in the scope of both environments.
func (env *testEnv) neighbour() *testEnv {
	name := env.namespace + "-neighbour"
	env.must(env.plane.Create(env.Context(), f.Labelled(f.Namespace(name), "test", name)))
	env.scope = append(env.scope, "--namespace", name)
	other := *env
	other.namespace = name
	return &other
}

func TestObjectWithAbsurdValuesHarmsNoOther(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	exp.stays(f.Succeeded("far-future", time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)))
	exp.goes(f.Of("gone", f.Role(strings.Repeat("r", 33_000))))
	exp.goes(f.Succeeded("due", longAgo))
	if verdict := exp.plan()["job/far-future"]; verdict != "keep no-finish-time" {
		t.Errorf("got %q", verdict)
	}
	exp.runAndCheck("--kinds=job,service,role").awaitMetric(0, "gleaner_store_write_errors_total")
}

func TestWebhookThatIsDownInOneNamespaceHoldsNoBudget(t *testing.T) {
	env := newTestEnv(t, bare)
	broken := env.neighbour()
	closed, err := process.FreeAddress()
	env.must(err)
	webhook := f.Parse(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
		metadata: {name: ` + broken.namespace + `}, webhooks: [{
		name: down.example.com, clientConfig: {url: "https://` + closed + `"}, admissionReviewVersions: [v1],
		sideEffects: None, namespaceSelector: {matchLabels: {test: ` + broken.namespace + `}},
		rules: [{apiGroups: [batch], apiVersions: [v1], operations: [DELETE], resources: [jobs]}]}]}`)
	env.must(env.plane.Create(t.Context(), webhook))
	held := broken.createDue("held", 30)
	env.await("the webhook to take effect", func() bool {
		dryRun := metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
		return env.plane.Resource(held[0]).Delete(t.Context(), held[0].GetName(), dryRun) != nil
	})
	g := env.start("--delete-budget=11")
	g.awaitMetric(1, "gleaner_namespace_parked", "namespace="+broken.namespace)
	env.awaitGone(env.createDue("due", 10)...)
	// An unconfirmed DELETE would hold its part of the budget for much longer than an attempt takes.
	g.awaitMetric(10, "gleaner_budget_spent")
	// While an attempt is under way it holds the last of the budget, and explain names that first.
	env.assertEventually("explain to name the failures", func() bool {
		return strings.Contains(broken.explain("job/held-029"), "keep failing")
	})
	env.assertContains(env.output("status", "--store", env.store), broken.namespace+"; deletions there keep failing")
}

func TestNamespaceThatHasLostItsRoleStopsNoOther(t *testing.T) {
	env := newTestEnv(t, bare)
	lost := env.neighbour()
	waiting := lost.createDue("due", 1)
	env.actWithRolesAlone()
	g := env.start()
	g.awaitLog("gleaner lacks permissions in some of its namespaces")
	env.awaitGone(env.createDue("due", 1)...)
	env.outlastGrace()
	g.awaitMetric(1, "gleaner_namespace_unwatched", "kind=job", "namespace="+lost.namespace)

	roles, rolesErr := env.plane.Client.RbacV1().Roles(env.namespace).List(t.Context(), metav1.ListOptions{})
	bindings, err := env.plane.Client.RbacV1().RoleBindings(env.namespace).List(t.Context(), metav1.ListOptions{})
	env.must(rolesErr)
	env.must(err)
	named := metav1.ObjectMeta{Name: roles.Items[0].Name}
	lost.create(&rbacv1.Role{ObjectMeta: named, Rules: roles.Items[0].Rules})
	binding := bindings.Items[0]
	lost.create(&rbacv1.RoleBinding{ObjectMeta: named, RoleRef: binding.RoleRef, Subjects: binding.Subjects})
	env.awaitGone(waiting...)
	env.await("the metric to go", func() bool { return len(g.series("gleaner_namespace_unwatched")) == 0 })
}

func TestOnceEndsIfItMayNotResolveAnIntent(t *testing.T) {
	env := newTestEnv(t, bare)
	env.loseFirstReply(make(chan struct{}))
	jobs := env.createDue("due", 1)
	g := env.start()
	env.awaitGone(jobs...)
	g.Kill()
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("jobs", "list") && r.HTTP.URL.Query().Has("fieldSelector") {
			proxy.Fail(w, 403, metav1.StatusReasonForbidden)
			return
		}
		forward(w)
	})
	g = env.launch("--once")
	g.awaitExit(1)
	env.assertContains(g.Output(), "due-000: cannot learn what became of an earlier DELETE")
}

func TestLargeObjectsComeInSmallPages(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	for i := range 24 {
		pod := f.Pod(fmt.Sprintf("large-%02d", i), fmt.Sprint("job-", i))
		exp.create(f.Annotated(pod, "note", strings.Repeat("x", 250_000)))
	}
	manyLabels := f.Pod("many-labels", "labelled")
	for i := range 100 {
		manyLabels.Labels[fmt.Sprint("label-", i)] = ""
	}
	exp.create(manyLabels)
	exp.stays(f.Service("labelled"))
	exp.stays(f.Service("job-23"))
	exp.goes(f.Service("orphan"))
	fill := func(c *corev1.ConfigMap) { c.Data["x"] = strings.Repeat("<", 500_000) }
	exp.goes(f.Changed(f.Of("gone", f.ConfigMap("large")), fill))
	exp.runAndCheck("--kinds=service,configmap").stop()
	paged := exp.proxy.Requests(func(r proxy.Request) bool {
		return r.Is("pods", "list") && r.HTTP.URL.Query().Has("continue")
	})
	restored := exp.output("restore", "cm/large", "-n", exp.namespace, "--store", exp.store)
	if len(paged) == 0 || strings.Count(restored, "<") != 500_000 {
		t.Errorf("%d further pages, and a manifest of %d bytes", len(paged), len(restored))
	}
	// bbolt doubles its file as it grows, and the intent took as much room as the history's entry.
	if info, err := os.Stat(exp.store); err != nil || info.Size() > 4<<20 {
		t.Errorf("the store is too large: %v, %v", info, err)
	}
}
