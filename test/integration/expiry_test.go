package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"gleaner/internal/report"
	"gleaner/test/controlplane"
	f "gleaner/test/fixture"
	"gleaner/test/kubelet"
	"gleaner/test/proxy"
)

func expired[T f.Object](o T) T { return f.Expires(o, anHourAgo()) }

// expireNamespace marks a Namespace that exists. Without a namespace controller, it stays terminating once deleted.
func (env *testEnv) expireNamespace(name string) f.Object {
	namespace, err := env.plane.Client.CoreV1().Namespaces().Get(env.Context(), name, metav1.GetOptions{})
	env.must(err)
	env.must(env.annotate(namespace, "gleaner/expires", "2020-01-01"))
	return namespace
}

func (env *testEnv) assertIsDeleted(o f.Object) {
	env.Helper()
	env.assertEventually(f.Describe(o)+" to be deleted", func() bool { return env.isDeleted(o) })
}

func TestPreviewExpiresPieceByPiece(t *testing.T) {
	env := newTestEnv(t, withControllers)
	exp := &expectations{testEnv: env}
	config := exp.goes(expired(f.ConfigMap("web")))
	web := exp.goes(f.Annotated(f.UserOf(config, f.Deployment("web")), "janitor/ttl", "1s"))
	exp.goes(f.Owned(f.Labelled(f.Pod("web", "none"), "app", "web"), exp.goes(f.ReplicaSetOf(web))))
	exp.goes(expired(f.Selecting("web", "app", "web")))
	exp.goes(f.Annotated(f.StartedJob("lost", anHourAgo(), 0), "gleaner/max-age", "30m"))
	exp.goes(expired(f.CronJob("nightly")))

	shared := exp.stays(expired(f.ConfigMap("shared")))
	exp.stays(f.UserOf(shared, f.Deployment("lasting")))
	debugged := exp.stays(expired(f.Deployment("debugged")))
	pod := exp.stays(f.Kept(f.Owned(f.Pod("debugged", "none"), exp.stays(f.ReplicaSetOf(debugged)))))
	exp.stays(f.Expires(f.StatefulSet("tomorrow", "db"), time.Now().Add(24*time.Hour)))
	exp.stays(f.Annotated(f.Deployment("unclear"), "gleaner/expires", "01/02/2020"))

	kindFile := env.writeFile("kinds.yaml",
		"kinds: [{name: cronjob, apiVersion: batch/v1, kind: CronJob, resource: cronjobs, expiryOnly: true}]")
	flags := []string{"--kinds=job,svc,cm,deploy,sts,cronjob", "--convention=janitor", "--kind-file", kindFile}
	plan := env.plan(flags...)
	for name, want := range map[string]string{
		"job/lost": "delete expired", "configmap/shared": "keep in-use", "deployment/debugged": "keep dependent-kept",
		"statefulset/tomorrow": "wait expired", "deployment/unclear": "keep bad-ttl", "deployment/lasting": "keep no-expiry",
	} {
		if plan[name] != want {
			t.Errorf("%s: plan says %q, want %q", name, plan[name], want)
		}
	}
	exp.runAndCheck(flags...)
	env.must(env.annotate(pod, "gleaner/keep", ""))
	env.assertGo(debugged)
}

func TestObjectThatComesBackWithItsExpiryStaysInTheEnd(t *testing.T) {
	env := newTestEnv(t, bare)
	g := env.start("--kinds=deployment")
	for range 2 {
		env.awaitGone(env.create(expired(f.Deployment("web"))))
	}
	env.await("both deletions to be known", g.hasLogged(2, "deleted"))
	third := env.create(expired(f.Deployment("web")))
	env.assertStayUntil("the warning", g.hasLogged(1, "keeping an object that keeps coming back"), third)
}

func TestRuleReachesOnlyItsOwnLeftovers(t *testing.T) {
	env := newTestEnv(t, bare)
	exp := &expectations{testEnv: env}
	hook := func(name, when string) f.Object { return f.Annotated(f.Succeeded(name, longAgo), "helm.sh/hook", when) }
	exp.goes(hook("migrate", "pre-install,pre-upgrade"))
	exp.stays(hook("smoke-test", "test"))
	exp.stays(f.Labelled(hook("of-flux", "pre-install,pre-upgrade"), "helm.toolkit.fluxcd.io/name", "app"))
	exp.stays(f.Labelled(hook("of-our-tool", "pre-install,pre-upgrade"), "example.com/managed", "true"))

	report, backup := exp.stays(f.CronJob("report")), exp.stays(f.CronJob("backup"))
	exp.goes(f.Labelled(f.Owned(f.Succeeded("report-1", longAgo), report), "app", "report"))
	exp.stays(f.Owned(f.Succeeded("backup-1", longAgo), backup))
	exp.goes(f.Scheduled(f.Failed("", longAgo), backup, longAgo))
	exp.stays(f.Scheduled(f.Failed("", anHourAgo()), backup, anHourAgo().Add(-time.Minute)))

	ci := func(o f.Object) f.Object { return f.Labelled(o, "job.runner.gitlab.com/pod", "x") }
	exp.goes(ci(f.StartedPod("lost", longAgo)))
	exp.stays(ci(f.StartedPod("building", anHourAgo())))
	exp.stays(f.StartedPod("notebook", longAgo))

	grouped := func(name string, age time.Duration) f.Object {
		return f.Annotated(f.Succeeded(name, time.Now().Add(-age)), "team", "ml")
	}
	exp.goes(grouped("older", 2*time.Hour))
	exp.stays(grouped("newer", time.Hour))

	g := env.start("--config", env.writeFile("values.yaml", `
dryRun: false
kinds: [job, pod, service]
managedMarkers: [example.com/managed]
supersededTTL: 1h
rules:
  - {name: hooks, match: {annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}, managedMarkers: [helm.sh/hook-]}
  - {name: report, match: {selector: app=report}, allowOwners: [cronjob]}
  - {name: ci, match: {selector: job.runner.gitlab.com/pod}, maxAge: 6h}
  - {name: ml, match: {annotations: team=ml}, groupBy: "*", keepAtMost: 1}
`))
	// This run succeeds while gleaner watches.
	exp.stays(f.Scheduled(f.Succeeded("", longAgo.Add(2*time.Hour)), backup, longAgo.Add(time.Hour)))
	env.assertGo(exp.gone...)
	env.outlastGrace()
	env.assertStay(exp.kept...)
	g.awaitMetric(1, "gleaner_deletions_total", "reason=superseded")
}

func TestStalledJobIsShownAndThenGoesWhole(t *testing.T) {
	env := newTestEnv(t, withControllers)
	exp := &expectations{testEnv: env}
	meshed, uploading := exp.goes(f.StartedJob("meshed", longAgo, 1)), exp.stays(f.StartedJob("uploading", longAgo, 1))
	exp.goes(f.StalledPod("meshed", meshed, "envoy", anHourAgo()))
	exp.stays(f.StalledPod("uploading", uploading, "uploader", anHourAgo()))

	flags := []string{"--sidecar-container=envoy"}
	for _, item := range env.items(slices.Concat([]string{"plan", "--all"}, env.scope, flags)...) {
		if item.Reason != "unfinished" || (item.Stalled == "sidecar") != (item.Name == "meshed") {
			t.Errorf("by default, plan gives %+v", item)
		}
	}
	env.assertContains(env.output(slices.Concat([]string{"explain", "job/meshed", "-o=json"}, env.scope, flags)...),
		`"stalled": "sidecar"`, "--sidecar-ttl")
	exp.runAndCheck(append(flags, "--sidecar-ttl=30m", "--kinds=job,pod,service")...)
	if deletes := env.requests("delete", "pods"); len(deletes) > 0 {
		t.Errorf("gleaner has deleted a Pod alone: %v", deletes)
	}
}

func TestPodThatTheCacheHasNotSeenSavesAStalledJob(t *testing.T) {
	env := newTestEnv(t, bare)
	stalled := env.stallWatches("pods")
	job := env.create(f.Kept(f.StartedJob("meshed", longAgo, 1)))
	env.create(f.StalledPod("first", job, "istio-proxy", anHourAgo()))
	g := env.start("--sidecar-ttl=1m")
	stalled.Store(true)
	env.create(f.Owned(f.Pod("second", "meshed"), job))
	env.must(env.annotate(job, "gleaner/keep", ""))
	env.assertStayUntil("the live check", g.hasLogged(1, "still needed"), job)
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

func TestKindFromAFileStillShowsWhatKeeps(t *testing.T) {
	env := newTestEnv(t, private(t))
	_, err := env.plane.Install(t.Context(), f.Route)
	env.must(err)
	rollout := env.create(expired(f.Route.New("web")))
	env.create(f.Kept(f.Owned(f.Pod("debugged", "none"), env.create(f.ReplicaSetOf(rollout)))))
	env.create(f.UserOf(env.create(f.Of("gone", f.ConfigMap("used"))), f.Deployment("scaled-down")))
	plan := env.plan("--kinds=route,cm,deployment", "--kind-file", env.writeFile("kinds.yaml", `kinds:
  - {name: route, apiVersion: net.example.com/v1, kind: Route, resource: routes, expiryOnly: true}
  - {name: deployment, apiVersion: apps/v1, kind: Deployment, resource: deployments, companion: true}
`))
	if plan["route/web"] != "keep dependent-kept" || plan["configmap/used"] != "keep in-use" {
		t.Errorf("the plan is %v", plan)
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
