package integration

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

// firstOfEach has fault answer the first request of each verb for each object or list.
func (s *scene) firstOfEach(fault proxy.Fault, verbs ...string) {
	var seen sync.Map
	s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if _, again := seen.LoadOrStore(r.Verb+r.Resource+r.Name, true); again || !slices.Contains(verbs, r.Verb) {
			forward(w)
			return
		}
		fault(w, r, forward)
	})
}

func TestFaultyRequests(t *testing.T) {
	every := []string{"get", "list", "watch", "delete", "create"}
	for name, test := range map[string]struct {
		verbs []string
		code  string
		fault proxy.Fault
	}{
		"429": {every, "429", func(w http.ResponseWriter, _ proxy.Request, _ func(http.ResponseWriter)) {
			w.Header().Set("Retry-After", "1")
			proxy.Fail(w, 429, metav1.StatusReasonTooManyRequests)
		}},
		"500": {every, "500", func(w http.ResponseWriter, _ proxy.Request, _ func(http.ResponseWriter)) {
			proxy.Fail(w, 500, metav1.StatusReasonInternalError)
		}},
		"a gateway's 502": {every, "502", func(w http.ResponseWriter, _ proxy.Request, _ func(http.ResponseWriter)) {
			http.Error(w, "bad gateway", http.StatusBadGateway)
		}},
		"hang": {[]string{"get", "delete"}, "timeout", func(_ http.ResponseWriter, r proxy.Request, _ func(http.ResponseWriter)) { proxy.Hang(r) }},
		"reply lost": {[]string{"delete"}, "network", func(_ http.ResponseWriter, _ proxy.Request, forward func(http.ResponseWriter)) {
			forward(httptest.NewRecorder())
			panic(http.ErrAbortHandler)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c := &cast{scene: newScene(t, bare)}
			c.fill("x", 4)
			c.firstOfEach(test.fault, test.verbs...)
			g := c.start()
			c.assertAllTrue(g)
			g.awaitMetric(len(c.gone), "gleaner_deletion_errors_total", "code="+test.code)
		})
	}
}

func TestFaultPodListIsTooSlowToRelyOn(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	service := c.goes(f.Service("train"))
	c.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("pods", "list") {
			time.Sleep(5500 * time.Millisecond)
		}
		forward(w)
	})
	g := c.start()
	c.await("a timeout", func() bool { return g.metric("gleaner_confirmation_errors_total", "code=timeout") > 0 })
	c.assertStay(service)
	c.proxy.Set(nil)
	c.assertAllTrue(g)
}

func TestFaultAPIServerRestartsDuringADrain(t *testing.T) {
	c := &cast{scene: newScene(t, private(t))}
	c.kubeconfig = c.plane.Kubeconfig
	c.fill("x", 10)
	g := c.start("--delete-rate=5")
	c.await("some deletions", func() bool { return len(g.logs("deleted")) > 12 })
	c.plane.KillAPIServer()
	g.awaitMetric(0, "gleaner_watch_up", "kind=job")
	c.must(c.plane.StartAPIServer(t.Context()))
	c.assertAllTrue(g)
}

func TestFaultRightsAreRevokedMidway(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	c.fill("x", 8)
	c.actWithRolesAlone()
	g := c.start("--delete-rate=5")
	g.awaitLog("deleted")
	bindings := c.plane.Client.RbacV1().RoleBindings(c.namespace)
	list, err := bindings.List(t.Context(), metav1.ListOptions{})
	c.must(err)
	c.must(bindings.Delete(t.Context(), list.Items[0].Name, metav1.DeleteOptions{}))
	c.await("refusals", func() bool {
		return g.metric("gleaner_deletion_errors_total", "code=403")+g.metric("gleaner_confirmation_errors_total", "code=403") > 5
	})
	c.proxy.Disconnect()
	g.awaitMetric(0, "gleaner_watch_up", "kind=job")

	list.Items[0].ResourceVersion = ""
	c.create(&list.Items[0])
	c.assertAllTrue(g)
}

func TestFaultAdmissionPolicyRefusesSomeDeletes(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	c.fill("x", 4)
	c.fill("protected", 4)
	policy := f.Parse(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: ` + c.namespace + `}, spec: {
		matchConstraints: {namespaceSelector: {matchLabels: {test: ` + c.namespace + `}}, resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [DELETE], resources: ["*"]}]},
		validations: [{expression: "!oldObject.metadata.name.startsWith('protected')"}]}}`)
	binding := f.Parse(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: ` + c.namespace + `},
		spec: {policyName: ` + c.namespace + `, validationActions: [Deny]}}`)
	c.must(c.plane.Create(t.Context(), policy))
	c.must(c.plane.Create(t.Context(), binding))
	protected := slices.DeleteFunc(slices.Clone(c.gone), func(o f.Object) bool { return !strings.HasPrefix(o.GetName(), "protected") })
	c.await("the policy to take effect", func() bool {
		return c.plane.Resource(protected[0]).Delete(t.Context(), protected[0].GetName(), metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}) != nil
	})

	g := c.start("--workers=2")
	g.awaitMetric(12, "gleaner_deletions_total")
	c.await("refusals", func() bool { return g.metric("gleaner_deletion_errors_total", "code=422") >= 24 })
	c.assertStay(protected...)
	c.delete(binding)
	c.assertAllTrue(g)
}

func TestFaultLeaderIsFrozenPastItsLease(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	c.fill("x", 8)
	first, firstProxy := c.replica("first", "--delete-rate=1")
	first.awaitLog("deleted")
	// Halfway between two turns, no DELETE is under way.
	time.Sleep(400 * time.Millisecond)
	first.Signal(syscall.SIGSTOP)
	second, _ := c.replica("second", "--delete-rate=2")
	second.awaitLog("deleted")

	// The Lease is out of reach, so that only gleaner's own reckoning can stop it.
	firstProxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Resource == "leases" {
			proxy.Hang(r)
			return
		}
		forward(w)
	})
	woken := time.Now()
	first.Signal(syscall.SIGCONT)
	first.awaitExit(1)
	if late := firstProxy.Requests(func(r proxy.Request) bool { return isDelete(r) && r.At.After(woken) }); len(late) > 0 {
		t.Errorf("after waking, the old leader sent %d DELETEs", len(late))
	}
	c.awaitGone(c.gone...)
	c.assertStay(c.kept...)
	second.awaitMetric(len(c.gone)-len(first.logs("deleted")), "gleaner_deletions_total")
	if second.metric("gleaner_leader") != 1 {
		t.Error("the old leader took the Lease from its successor")
	}
}

func TestFaultKillsAtRandomMomentsOfADrain(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	c.fill("x", 25)
	random := rand.New(rand.NewPCG(1, 1))
	for range 8 {
		// Each life ends before, during or after one of its first few requests to delete.
		var deletes atomic.Int32
		fatal, moment, launched := int32(1+random.IntN(8)), random.IntN(3), make(chan *gleaner, 1)
		c.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
			if !isDelete(r) || deletes.Add(1) != fatal {
				forward(w)
				return
			}
			if moment > 0 {
				forward([]http.ResponseWriter{httptest.NewRecorder(), w}[moment-1])
			}
			go (<-launched).Kill()
			if moment < 2 {
				proxy.Hang(r)
			}
		})
		g := c.launch("--delete-rate=50")
		launched <- g
		g.awaitExit(-1)
	}
	c.proxy.Set(nil)
	g := c.start()
	c.assertHistoryTrue(g)
	g.awaitMetric(len(c.gone), "gleaner_budget_spent")
}
