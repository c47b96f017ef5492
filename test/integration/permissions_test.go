package integration

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

// guardRights are what the default guards need of a Role.
const guardRights = "list,watch jobs,services,endpointslices,pods,persistentvolumeclaims,configmaps,secrets," +
	"serviceaccounts,ingresses,cronjobs,deployments,statefulsets,daemonsets"

// forbid refuses the matching requests for as long as the result is true.
func (env *testEnv) forbid(matches func(proxy.Request) bool) *atomic.Bool {
	forbidden := &atomic.Bool{}
	forbidden.Store(true)
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if forbidden.Load() && matches(r) {
			proxy.Fail(w, http.StatusForbidden, metav1.StatusReasonForbidden)
			return
		}
		forward(w)
	})
	return forbidden
}

func TestMissingPermissionIsNamedAndStopsOnlyItsNamespace(t *testing.T) {
	for resource, permission := range map[string]string{
		"persistentvolumeclaims": "list persistentvolumeclaims", "deployments": "list deployments.apps",
	} {
		t.Run(resource, func(t *testing.T) {
			env := newTestEnv(t, bare)
			other := env.namespace + "-other"
			env.must(env.plane.Create(t.Context(), f.Namespace(other)))
			blind := env.create(f.Succeeded("a", longAgo))
			seen := env.create(f.In(other, f.Succeeded("a", longAgo)))
			slice := env.create(f.Slice("stray", "gone"))
			marked := env.create(f.In(other, f.Succeeded("b", longAgo)))
			env.create(f.In(other, f.Kept(f.Owned(f.Claim("data"), marked))))
			forbidden := env.forbid(func(r proxy.Request) bool {
				return isReview(r) || (r.Resource == resource && r.Namespace == env.namespace)
			})
			if verdict := env.plan()["job/a"]; verdict != "keep missing-permission" {
				t.Errorf("plan says %q", verdict)
			}
			g := env.start("-n", other)
			env.awaitGone(seen, slice)
			env.assertStay(blind, marked)
			g.awaitMetric(1, "gleaner_permission_missing", "namespace="+env.namespace)
			g.assertPrints(permission + " in namespace " + env.namespace)
			env.assertContains(env.output("status", "--store", env.store), permission+" in namespace "+env.namespace)

			forbidden.Store(false)
			env.awaitGone(blind)
			env.await("the metric to go", func() bool { return g.series("gleaner_permission_missing") == nil })
		})
	}
}

func TestMissingPermissionToReadAManifestIsNamedAtTheStart(t *testing.T) {
	env := newTestEnv(t, bare)
	env.actAs(guardRights, "delete jobs,services", "get jobs,namespaces")
	// EndpointSlices are left out, because their live check needs the same permission.
	g := env.launch("--kinds=job,service")
	g.awaitExit(1)
	env.assertContains(g.Output(), "missing permission to get services in namespace "+env.namespace)
}

func TestServiceStaysWhileItsManifestCannotBeRead(t *testing.T) {
	env := newTestEnv(t, bare)
	// Only a small Service has its manifest in the cache.
	service := env.create(f.Changed(f.Service("train"), func(service *corev1.Service) {
		service.Annotations = map[string]string{"note": strings.Repeat("x", 1000)}
	}))
	forbidden := env.forbid(func(r proxy.Request) bool { return r.Is("services", "get") })
	env.start()
	env.assertStayUntil("two refusals", func() bool { return len(env.requests("get", "services/train")) >= 2 }, service)
	forbidden.Store(false)
	env.awaitGone(service)
}

func TestWithRolesAloneABoundClaimKeepsItsOwner(t *testing.T) {
	env := newTestEnv(t, bare)
	job, plain := env.create(f.Succeeded("a", longAgo)), env.create(f.Succeeded("b", longAgo))
	claim := f.Owned(f.Claim("data"), env.create(f.Owned(f.FinishedPod("a-0", "a", longAgo), job)))
	f.Bound(claim, env.namespace)
	env.create(claim)
	env.actAs(guardRights, "delete jobs", "get namespaces")
	g := env.start("--kinds=job")
	env.awaitGone(plain)
	env.assertContains(env.explain("job/a"), "dependent-kept", "guardKinds")
	env.assertContains(env.output("status", "--store", env.store), "all up", "list persistentvolumes")
	alerting := g.series("gleaner_permission_missing")
	if alerting != nil || g.series("gleaner_watch_up", "kind=persistentvolume") != nil {
		t.Error("an installation with Roles alone would alert for ever")
	}
	g.stop()
	env.start("--kinds=job", "--guard-kinds=pod,pvc")
	env.awaitGone(job)
}

func TestGuardKindsCanDoWithoutSecrets(t *testing.T) {
	env := newTestEnv(t, bare)
	env.start("--guard-kinds=pod,service,pvc,pv,cm")
	env.awaitGone(env.createDue("due", 1)...)
	sent := env.proxy.Requests(func(r proxy.Request) bool {
		return r.Resource == "secrets" || r.Resource == "serviceaccounts"
	})
	if len(sent) > 0 {
		t.Errorf("gleaner sent %s %s", sent[0].Verb, sent[0].Resource)
	}
}
