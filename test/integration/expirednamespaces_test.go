package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"gleaner/internal/report"
	"gleaner/internal/verify"
	"gleaner/test/controlplane"
	f "gleaner/test/fixture"
	"gleaner/test/kubelet"
	"gleaner/test/proxy"
)

// expireNamespace marks a Namespace that exists. Without a namespace controller, it stays terminating once deleted.
func (env *testEnv) expireNamespace(name string) f.Object {
	namespace, err := env.plane.Client.CoreV1().Namespaces().Get(env.Context(), name, metav1.GetOptions{})
	env.must(err)
	env.must(env.annotate(namespace, "gleaner/expires", "2020-01-01"))
	return namespace
}

func TestNamespacesExpireWithAllThatIsInThem(t *testing.T) {
	env := newTestEnv(t, private(t))
	env.scope = nil
	_, err := env.plane.Install(t.Context(), f.Route)
	env.must(err)
	env.must(env.plane.StartControllers(t.Context(), controlplane.Namespaces))
	namespace := func(name string, contents ...f.Object) f.Object {
		o := expired(f.Namespace(name))
		env.must(env.plane.Create(t.Context(), o))
		for _, content := range contents {
			env.create(f.In(name, content))
		}
		return o
	}
	// Nothing here would take the finalizer off a claim, so that Namespace stays terminating.
	withData := namespace("with-data", f.Claim("data"), f.StartedJob("running", longAgo, 0))
	plain := namespace("plain", f.Deployment("web"), f.Secret("token"), f.Route.New("web"))
	mark := f.Kept(f.Secret("token"))
	marked, unwatched := namespace("marked", mark), namespace("unwatched", f.Kept(f.Route.New("web")))
	leases, byDefault := namespace("leases"), env.expireNamespace("default")

	var plan struct {
		Items  []report.Item
		Totals report.Totals
	}
	env.must(json.Unmarshal([]byte(env.output("plan", "--kinds=ns", "--all", "-o=json")), &plan))
	if plan.Totals.Claims.Count != 1 || plan.Totals.Claims.GiB == 0 {
		t.Errorf("plan counts the claims as %v", plan.Totals.Claims)
	}
	if verdict := env.plan("--kinds=ns")["namespace/unwatched"]; verdict != "keep dependent-kept" {
		t.Errorf("plan says %q of a Namespace with a marked custom resource", verdict)
	}
	env.assertContains(env.output("explain", "job/running", "-n=with-data", "--kinds=ns,job"),
		"follows namespace/with-data")

	g := env.start("--kinds=ns", "--leader-elect", "--leader-elect-resource-namespace=leases")
	env.assertGo(plain)
	env.assertIsDeleted(withData)
	env.assertStayUntil("the live check", g.hasLogged(1, "still needed"), marked, unwatched, leases, byDefault)
	env.must(env.annotate(mark, "gleaner/keep", ""))
	env.assertGo(marked)
	env.assertStay(unwatched, leases, byDefault)
	env.assertContains(env.output("history", "--store", env.store), "plain", "expired", "data", "with-owner")
}

func TestNamespaceThatGleanerRunsInNeverExpires(t *testing.T) {
	env := newTestEnv(t, bare)
	namespace := env.expireNamespace(env.namespace)
	// In a Pod, the ServiceAccount's namespace takes the place of the context's.
	config, err := clientcmd.LoadFromFile(env.kubeconfig)
	env.must(err)
	config.Contexts[config.CurrentContext].Namespace = env.namespace
	env.must(clientcmd.WriteToFile(*config, env.kubeconfig))
	g := env.start("--kinds=namespace")
	env.assertStayUntil("its verdict", g.exports(1, "gleaner_objects", "reason=protected"), namespace)
}

func TestNamespaceStaysIfItsContentsCannotBeListed(t *testing.T) {
	for code, reason := range map[int]string{
		http.StatusForbidden: "keep missing-permission", http.StatusServiceUnavailable: "keep held",
	} {
		t.Run(reason, func(t *testing.T) {
			env := newTestEnv(t, bare)
			namespace := env.expireNamespace(env.namespace)
			env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
				if r.Is("roles", "list") {
					proxy.Fail(w, code, map[int]metav1.StatusReason{http.StatusForbidden: metav1.StatusReasonForbidden}[code])
					return
				}
				forward(w)
			})
			if verdict := env.plan("--kinds=namespace")[f.Describe(namespace)]; verdict != reason {
				t.Errorf("plan says %q", verdict)
			}
			g := env.start("--kinds=namespace")
			env.assertStayUntil("the live check", g.hasLogged(1, "still needed"), namespace)
			g.assertPrints("list roles.rbac.authorization.k8s.io")
		})
	}
}

func TestNamespaceGetsItsNoticeAndWaitsForTheLogsInIt(t *testing.T) {
	env := newTestEnv(t, bare)
	repaired := make(chan struct{})
	env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
		select {
		case <-repaired:
			describeRun(w, r)
		default:
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	var jobs []f.Object
	for i := range 2 {
		job, _ := env.failedWithPod(fmt.Sprint("etl-", i))
		jobs = append(jobs, job)
	}
	namespace := env.expireNamespace(env.namespace)
	g := env.start("--kinds=namespace", "--notice=1s", env.archiveFlag())
	env.assertStayUntil("the Namespace to be held", g.exports(1, "gleaner_archive_held"), namespace)
	if env.get(namespace).GetAnnotations()["gleaner/delete-at"] == "" {
		t.Error("the Namespace was not announced")
	}
	close(repaired)
	env.assertIsDeleted(namespace)
	for _, job := range jobs {
		env.assertWhole(job)
		env.assertContains(env.logsOf(f.Describe(job)), job.GetName()+" main")
	}
}

func TestNamespaceThatOnlyTheLiveCheckKeepsGetsAFreshNotice(t *testing.T) {
	env := newTestEnv(t, bare)
	namespace, role := env.expireNamespace(env.namespace), env.create(f.Role("admin"))
	g := env.start("--kinds=namespace", "--notice=2s")
	env.await("the notice", g.hasLogged(1, "announced"))
	// A far date must not put the next check off until then.
	env.must(env.annotate(role, "gleaner/expires", "2099-01-01"))
	env.assertStayUntil("the notice to be withdrawn", g.hasLogged(1, "withdrew the announcement"), namespace)
	env.assertStayUntil("another check", g.hasLogged(2, "still needed"), namespace)
	if notices := len(g.logs("announced")); notices != 1 {
		t.Fatalf("a Namespace that is kept has had %d notices", notices)
	}
	env.delete(role)
	env.assertStayUntil("a new notice", g.hasLogged(2, "announced"), namespace)
	env.assertIsDeleted(namespace)
}

func TestMarkThatIsSetDuringASlowCheckSavesTheNamespace(t *testing.T) {
	env := newTestEnv(t, bare)
	namespace, role := env.expireNamespace(env.namespace), env.create(f.Role("admin"))
	slow := env.holdFirst(func(r proxy.Request) bool { return r.Is("limitranges", "list") })
	g := env.start("--kinds=namespace")
	slow.awaitHeld()
	env.await("the list of Roles", func() bool { return len(env.requests("list", "roles")) > 0 })
	time.Sleep(verify.MaxAge)
	env.must(env.annotate(role, "gleaner/keep", "true"))
	slow.release()
	env.assertStayUntil("the next check", g.hasLogged(1, "still needed"), namespace)
}

func TestWorkloadThatTheCacheLacksHoldsUpItsNamespace(t *testing.T) {
	env := newTestEnv(t, bare)
	stalled := env.stallWatches("jobs")
	g := env.start("--kinds=namespace", "--log-level=debug")
	stalled.Store(true)
	env.create(f.Failed("unseen", anHourAgo()))
	namespace := env.expireNamespace(env.namespace)
	env.assertStayUntil("the live check", func() bool { return strings.Contains(g.Output(), "job/unseen has changed") },
		namespace)
}

func TestReplicaSetWithoutAnOwnerKeepsItsNamespaceUntilItsTime(t *testing.T) {
	env := newTestEnv(t, bare)
	set := f.Annotated(f.ReplicaSetOf(f.Deployment("web")), "gleaner/expires", "2099-01-01")
	set.OwnerReferences = nil
	env.create(set)
	namespace := env.expireNamespace(env.namespace)
	if verdict := env.plan("--kinds=namespace")[f.Describe(namespace)]; verdict != "keep dependent-kept" {
		t.Errorf("plan says %q", verdict)
	}
}
