package integration

import (
	"fmt"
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

// failFirstOfEach applies fault to the first request for each combination of verb, resource and name.
func (env *testEnv) failFirstOfEach(fault proxy.Fault, verbs ...string) {
	var seen sync.Map
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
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
		"hang": {
			[]string{"get", "delete"}, "timeout",
			func(_ http.ResponseWriter, r proxy.Request, _ func(http.ResponseWriter)) { proxy.Hang(r) },
		},
		"reply lost": {[]string{"delete"}, "network",
			func(_ http.ResponseWriter, _ proxy.Request, forward func(http.ResponseWriter)) {
				forward(httptest.NewRecorder())
				panic(http.ErrAbortHandler)
			}},
	} {
		t.Run(name, func(t *testing.T) {
			exp := &expectations{testEnv: newTestEnv(t, bare)}
			exp.fill("x", 4)
			exp.failFirstOfEach(test.fault, test.verbs...)
			g := exp.start()
			exp.assertAllTrue(g)
			g.awaitMetric(len(exp.gone), "gleaner_deletion_errors_total", "code="+test.code)
		})
	}
}

func TestFaultLaterCheckOutlastsThePodList(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	service := exp.goes(f.Service("train"))
	exp.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("jobs", "get") {
			time.Sleep(5500 * time.Millisecond)
		}
		forward(w)
	})
	g := exp.start()
	timedOut := func() bool { return g.metricOrZero("gleaner_confirmation_errors_total", "code=timeout") > 0 }
	exp.assertStayUntil("a timeout", timedOut, service)
	exp.proxy.Set(nil)
	exp.assertAllTrue(g)
}

func TestFaultAPIServerRestartsDuringADrain(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, private(t))}
	exp.kubeconfig = exp.plane.Kubeconfig
	exp.fill("x", 10)
	g := exp.start("--delete-rate=5")
	exp.await("some deletions", func() bool { return len(g.logs("deleted")) > 12 })
	exp.plane.KillAPIServer()
	g.awaitMetric(0, "gleaner_watch_up", "kind=job")
	exp.must(exp.plane.StartAPIServer(t.Context()))
	exp.assertAllTrue(g)
}

func TestFaultRightsAreRevokedMidway(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	exp.fill("x", 8)
	exp.actWithRolesAlone()
	g := exp.start("--delete-rate=5")
	g.awaitLog("deleted")
	bindings := exp.plane.Client.RbacV1().RoleBindings(exp.namespace)
	list, err := bindings.List(t.Context(), metav1.ListOptions{})
	exp.must(err)
	exp.must(bindings.Delete(t.Context(), list.Items[0].Name, metav1.DeleteOptions{}))
	exp.await("refusals", func() bool {
		deletes := g.metricOrZero("gleaner_deletion_errors_total", "code=403")
		return deletes+g.metricOrZero("gleaner_confirmation_errors_total", "code=403") > 5
	})
	exp.proxy.Disconnect()
	g.awaitMetric(0, "gleaner_watch_up", "kind=job")

	list.Items[0].ResourceVersion = ""
	exp.create(&list.Items[0])
	exp.assertAllTrue(g)
}

func TestFaultAdmissionPolicyRefusesSomeDeletes(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	exp.fill("x", 4)
	exp.fill("protected", 4)
	policy := f.Parse(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy,
		metadata: {name: ` + exp.namespace + `}, spec: {
		matchConstraints: {namespaceSelector: {matchLabels: {test: ` + exp.namespace + `}},
			resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [DELETE], resources: ["*"]}]},
		validations: [{expression: "!oldObject.metadata.name.startsWith('protected')"}]}}`)
	binding := f.Parse(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
		metadata: {name: ` + exp.namespace + `}, spec: {policyName: ` + exp.namespace + `, validationActions: [Deny]}}`)
	exp.must(exp.plane.Create(t.Context(), policy))
	exp.must(exp.plane.Create(t.Context(), binding))
	protected := slices.DeleteFunc(slices.Clone(exp.gone), func(o f.Object) bool {
		return !strings.HasPrefix(o.GetName(), "protected")
	})
	exp.await("the policy to take effect", func() bool {
		return exp.plane.Resource(protected[0]).
			Delete(t.Context(), protected[0].GetName(), metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}) != nil
	})

	g := exp.start("--workers=2")
	g.awaitMetric(12, "gleaner_deletions_total")
	exp.await("refusals", func() bool { return g.metricOrZero("gleaner_deletion_errors_total", "code=422") >= 24 })
	exp.assertStay(protected...)
	exp.delete(binding)
	exp.assertAllTrue(g)
}

func TestFaultLeaderIsFrozenPastItsLease(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	exp.fill("x", 8)
	first, firstProxy := exp.replica("first", "--delete-rate=1", "--workers=1")
	first.awaitLog("deleted")
	// Freeze the leader while its only worker waits for a live check, so that no DELETE is in flight.
	check := exp.holdFirst(func(r proxy.Request) bool { return r.Is("jobs", "get") || r.Is("services", "get") })
	check.awaitHeld()
	first.Signal(syscall.SIGSTOP)
	second, _ := exp.replica("second", "--delete-rate=2")
	second.awaitLog("deleted")

	// Make Lease requests hang, so that only gleaner's own check of its last renewal time can stop the deletes.
	firstProxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Resource == "leases" {
			proxy.Hang(r)
			return
		}
		forward(w)
	})
	check.release()
	woken := time.Now()
	first.Signal(syscall.SIGCONT)
	first.awaitExit(1)
	if late := firstProxy.Requests(func(r proxy.Request) bool { return isDelete(r) && r.At.After(woken) }); len(late) > 0 {
		t.Errorf("after waking, the old leader sent %d DELETEs", len(late))
	}
	exp.awaitGone(exp.gone...)
	exp.assertStay(exp.kept...)
	second.awaitMetric(len(exp.gone)-len(first.logs("deleted")), "gleaner_deletions_total")
	if second.metric("gleaner_leader") != 1 {
		t.Error("the old leader took the Lease from its successor")
	}
}

func TestFaultKillsAtRandomMomentsOfADrain(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	exp.fill("x", 25)
	random := rand.New(rand.NewPCG(1, 1))
	for round := range 8 {
		// A kill can come several DELETEs late. The next process must still find enough to delete.
		for left := len(slices.DeleteFunc(slices.Clone(exp.gone), exp.isDeleted)); left < 16; left++ {
			exp.goes(f.Succeeded(fmt.Sprint("more-", round, "-", left), longAgo))
		}
		// Each process is killed before, during or after one of its first few DELETE requests.
		var deletes atomic.Int32
		fatal, moment, launched := int32(1+random.IntN(8)), random.IntN(3), make(chan *gleaner, 1)
		exp.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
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
		g := exp.launch("--delete-rate=50")
		launched <- g
		g.awaitExit(-1)
	}
	exp.proxy.Set(nil)
	// The killed processes may have finished the drain. Give the last process a Job to delete,
	// so that it always exports a series for due objects.
	exp.goes(f.Succeeded("last", longAgo))
	g := exp.start()
	exp.assertDeletedAndInHistory(g)
	g.awaitMetric(len(exp.gone), "gleaner_budget_spent")
}
