package integration

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

// These tests have a few objects, or one slow kind, that must not hold up the rest of their namespace.

// denyDeletion has an admission policy protect the Jobs whose names start with a prefix, and returns its binding.
func (env *testEnv) denyDeletion(prefix string, example f.Object) f.Object {
	const header = `apiVersion: admissionregistration.k8s.io/v1, metadata: {name: %[1]s}, `
	policy := f.Parse(fmt.Sprintf(`{`+header+`kind: ValidatingAdmissionPolicy, spec: {
		matchConstraints: {resourceRules: [{apiGroups: [batch], apiVersions: [v1], operations: [DELETE], resources: [jobs]}]},
		validations: [{expression: "!oldObject.metadata.name.startsWith('%[2]s')"}]}}`, env.namespace, prefix))
	binding := f.Parse(fmt.Sprintf(`{`+header+`kind: ValidatingAdmissionPolicyBinding, spec: {policyName: %[1]s,
		validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {test: %[1]s}}}}}`, env.namespace))
	env.must(env.plane.Create(env.Context(), policy))
	env.must(env.plane.Create(env.Context(), binding))
	env.await("the policy to take effect", func() bool {
		dryRun := metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
		return env.plane.Resource(example).Delete(env.Context(), example.GetName(), dryRun) != nil
	})
	return binding
}

func TestRefusedDeletesHoldUpNoOtherJob(t *testing.T) {
	env := newTestEnv(t, bare)
	refused, allowed := env.createDue("a", 200), env.createDue("b", 20)
	binding := env.denyDeletion("a", refused[0])
	g := env.start()
	env.assertGo(allowed...)
	if g.metricOrZero("gleaner_namespace_parked") > 0 {
		t.Error("the namespace is parked")
	}
	env.assertContains(env.explain("job/a-000"), "has refused")
	env.assertContains(env.output("status", "--store", env.store), "200 objects, which the log names")
	env.delete(binding)
	env.assertGo(refused...)
}

func TestOnceGoesOnPastRefusedDeletes(t *testing.T) {
	env := newTestEnv(t, bare)
	refused, allowed := env.createDue("a", 100), env.createDue("b", 5)
	env.denyDeletion("a", refused[0])
	env.launch("--once").awaitExit(1)
	env.assertGo(allowed...)
}

func TestServicesGoWithoutAListOfEveryPod(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	for i := range 510 {
		exp.create(f.Pod(fmt.Sprint("bystander-", i), "other"))
	}
	stalled := exp.stallWatches("pods")
	g := exp.start()
	stalled.Store(true)
	// No list of all the Pods ends from now on.
	exp.proxy.Add(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("pods", "list") && r.HTTP.URL.Query().Has("continue") {
			proxy.Hang(r)
			return
		}
		forward(w)
	})
	// These Pods are on the second page, and in no cache.
	exp.create(f.Pod("unseen", "in-use"))
	exp.create(f.Labelled(f.Pod("unseen-too", "in-use"), "app", "web"))
	inUse := []f.Object{exp.create(f.Service("in-use")), exp.create(f.Of("gone", f.Selecting("web", "app", "web")))}
	for i := range 40 {
		exp.goes(f.Service(fmt.Sprint("orphan-", i)))
	}
	exp.assertGo(exp.gone...)
	bothSaved := func() bool { return len(slices.Compact(g.logged("not an orphan after all"))) == 2 }
	exp.assertStayUntil("the live checks", bothSaved, inUse...)
}

func TestSlowPodListIsBroughtUpToDate(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	var stalled atomic.Bool
	exp.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		// Only the cache's own watch stalls.
		if r.Is("pods", "watch") && !stalled.Load() {
			w = proxy.Muted(w, stalled.Load)
		}
		forward(w)
	})
	g := exp.start("--kinds=service,configmap")
	stalled.Store(true)

	// The Pod comes when both lists, of labels and of whole Pods, have been answered but have not arrived.
	used := f.Of("gone", f.ConfigMap("used"))
	var answered sync.Map
	podExists := make(chan struct{})
	exp.proxy.Add(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if !r.Is("pods", "list") {
			forward(w)
			return
		}
		reply := httptest.NewRecorder()
		forward(reply)
		answered.Store(r.HTTP.Header.Get("Accept"), true)
		select {
		case <-podExists:
		case <-r.HTTP.Context().Done():
		}
		time.Sleep(5500 * time.Millisecond)
		maps.Copy(w.Header(), reply.Header())
		_, _ = reply.Body.WriteTo(w)
	})
	inUse := []f.Object{exp.create(f.Service("in-use")), exp.create(used)}
	exp.await("both lists", func() bool {
		var lists int
		answered.Range(func(_, _ any) bool { lists++; return true })
		return lists == 2
	})
	exp.create(f.UserOf(used, f.Pod("late", "in-use")))
	close(podExists)
	bothSaved := func() bool { return len(slices.Compact(g.logged("not an orphan after all"))) == 2 }
	exp.assertStayUntil("the live checks", bothSaved, inUse...)
	exp.assertGo(exp.create(f.Service("orphan")), exp.create(f.Of("gone", f.ConfigMap("orphan"))))
}

func TestSlowPodListIsNoEvidenceIfItsWatchBreaks(t *testing.T) {
	env := newTestEnv(t, bare)
	g := env.start()
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		switch {
		case r.Is("pods", "list"):
			time.Sleep(5500 * time.Millisecond)
		case r.Is("pods", "watch"):
			// The watch is slow to open, and then breaks at once.
			time.Sleep(2500 * time.Millisecond)
			w.Header().Set("Content-Type", "application/json")
			return
		}
		forward(w)
	})
	service := env.create(f.Service("train"))
	failed := func() bool { return g.metricOrZero("gleaner_confirmation_errors_total") > 0 }
	env.assertStayUntil("the live check to fail", failed, service)
}

func TestAnnouncementThatIsStrippedIsWrittenEverMoreSlowly(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(f.Succeeded("x", longAgo))
	g := env.start("--notice=1h")
	warned := g.hasLogged(1, "something keeps changing")
	env.await("a warning, or many writes", func() bool {
		env.must(env.annotate(job, "gleaner/delete-at", ""))
		return warned() || len(env.requests("patch", "jobs")) > 20
	})
	if !warned() {
		t.Error("gleaner wrote the annotation over 20 times, and did not warn")
	}
	env.assertEventually("the annotation to come back", func() bool { return env.deadlineOn(job) != "" })
}
