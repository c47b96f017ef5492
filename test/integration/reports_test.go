package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/chart"
	f "gleaner/test/fixture"
	"gleaner/test/process"
	"gleaner/test/proxy"
)

const (
	reportName  = "gleaner-report"
	withReports = "--tenant-reports"
)

// reportIn returns nil if the namespace has no ConfigMap of that name.
func (env *testEnv) reportIn(namespace string) *corev1.ConfigMap {
	m, err := env.plane.Client.CoreV1().ConfigMaps(namespace).Get(env.Context(), reportName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	env.must(err)
	return m
}

func (env *testEnv) assertReportSays(namespace, text string) (m *corev1.ConfigMap) {
	env.Helper()
	env.assertEventually("the report in "+namespace+" to say "+text, func() bool {
		m = env.reportIn(namespace)
		return m != nil && strings.Contains(m.Data["report"], text)
	})
	return m
}

// ageReport makes a process that starts afterwards take the report's last write for that long ago.
func (env *testEnv) ageReport(namespace string, age time.Duration) {
	written := time.Now().Add(-age).UTC().Format(time.RFC3339)
	env.must(env.annotate(env.reportIn(namespace), "report.gleaner/written", written))
}

func isReportWrite(r proxy.Request) bool {
	return r.Is("configmaps", "create", "update", "patch", "delete")
}

func (env *testEnv) reportWrites(namespace string) []proxy.Request {
	return env.proxy.Requests(func(r proxy.Request) bool { return isReportWrite(r) && r.Namespace == namespace })
}

// team adds a namespace to the scope, with a Job that goes tomorrow.
func (env *testEnv) team(name string) (namespace string, job f.Object) {
	namespace = env.namespace + "-" + name
	env.must(env.plane.Create(env.Context(), f.Namespace(namespace)))
	env.scope = append(env.scope, "-n", namespace)
	return namespace, env.create(f.In(namespace, f.Succeeded("job-of-"+name, time.Now())))
}

// reportOnce returns when gleaner has looked at every report.
func (env *testEnv) reportOnce(flags ...string) *gleaner {
	g := env.launch(append(flags, withReports, "--once")...)
	g.awaitExit(0)
	return g
}

func TestReportReadsWellAndNeedsOnlyTheChartsRights(t *testing.T) {
	env := newTestEnv(t, private(t))
	other, _ := env.team("other")
	env.scope = nil
	release := chart.Render(t, "{dryRun: false, tenantReports: true, kinds: [job, service, configmap]}")
	for _, role := range chart.All[rbacv1.ClusterRole](t, release, "ClusterRole") {
		// The chart's guards would let gleaner list all ConfigMaps in any case.
		for i, rule := range role.Rules {
			if rule.Resources[0] == "configmaps" && !strings.HasSuffix(role.Name, ":reports") {
				role.Rules = slices.Delete(role.Rules, i, i+1)
				break
			}
		}
		_, err := env.plane.Client.RbacV1().ClusterRoles().Create(t.Context(), &role, metav1.CreateOptions{})
		env.must(err)
	}
	for _, binding := range chart.All[rbacv1.ClusterRoleBinding](t, release, "ClusterRoleBinding") {
		_, err := env.plane.Client.RbacV1().ClusterRoleBindings().Create(t.Context(), &binding, metav1.CreateOptions{})
		env.must(err)
	}
	kubectl, err := process.Tool(t.Context(), "kubectl")
	env.must(err)
	admin := env.kubeconfig
	env.connect()
	env.impersonate("system:serviceaccount:ops:gleaner")

	env.must(env.annotate(f.Namespace(env.namespace), "gleaner/failed-ttl", "14d"))
	finished := time.Now().Add(-time.Hour)
	env.create(f.Succeeded("train", finished))
	env.create(f.Failed("evaluate", finished))
	env.create(f.Kept(f.Succeeded("precious", longAgo)))
	env.create(f.Job("running"))
	env.create(f.Service("left-behind"))
	env.create(f.Owned(f.Service("etl"), env.create(f.Failed("etl", longAgo))))
	file := env.writeFile("values.yaml", fmt.Sprintf(`{dryRun: false, keepLast: 0, maxTTL: 30d, rules: [
		{name: for-%[1]s, match: {namespaces: [%[1]s]}, succeededTTL: 99h},
		{name: ci, match: {kinds: [job], selector: tier=ci}, succeededTTL: 10m}]}`, other))
	flags := []string{"--config", file, "--kinds=job,service", "--guard-kinds=pod,service", "--change-hold=0"}
	env.reportOnce(flags...)

	text, err := process.Run(t.Context(), kubectl,
		"--kubeconfig", admin, "-n", env.namespace, "describe", "configmap", reportName)
	env.must(err)
	t.Log(text)
	env.assertContains(strings.Join(strings.Fields(text), " "),
		"What goes next NOT BEFORE WHY OBJECT "+finished.Add(24*time.Hour).UTC().Format("2006-01-02 15:04")+
			" succeeded job/train "+finished.Add(14*24*time.Hour).UTC().Format("2006-01-02 15:04")+" failed job/evaluate What",
		"job/etl", "with its owner service/etl", "its Job is gone service/left-behind",
		"For job with the labels tier=ci: A workload that succeeded 10m", "14d after it finished, by this namespace's",
		"kubectl -n "+env.namespace+" annotate KIND/NAME gleaner/keep=true")
	for _, foreign := range []string{"other", "4d3h", "precious", "job/running"} {
		if strings.Contains(text, foreign) {
			t.Errorf("the report has %q", foreign)
		}
	}

	env.ageReport(other, time.Hour)
	env.ageReport(env.namespace, time.Hour)
	env.create(f.Succeeded("later", finished))
	env.reportOnce(append(flags, "--exclude-namespace", other)...)
	env.assertContains(env.reportIn(env.namespace).Data["report"], "job/later", "job/etl")
	if env.reportIn(other) != nil || env.reportIn("default") != nil {
		t.Error("a namespace that is out of scope, or has nothing to report, has a report")
	}
}

func TestReportIsWrittenOnlyOnAChangeAndAtMostOnceAMinute(t *testing.T) {
	env := newTestEnv(t, bare)
	idle, _ := env.team("idle")
	edited, _ := env.team("edited")
	deleted, _ := env.team("deleted")
	emptied, onlyJob := env.team("emptied")
	restarted, _ := env.team("restarted")
	busy, _ := env.team("busy")
	env.create(f.In(idle, f.Succeeded("old", longAgo)))
	env.reportOnce()
	env.assertReportSays(idle, "job/old")
	for _, namespace := range []string{idle, edited, deleted, emptied, busy} {
		env.ageReport(namespace, time.Hour)
	}
	env.create(f.In(restarted, f.Succeeded("new", time.Now())))
	env.create(f.In(busy, f.Succeeded("first", time.Now())))

	env.start(withReports)
	env.assertReportSays(busy, "job/first")
	env.create(f.In(busy, f.Succeeded("second", longAgo)))
	env.must(env.plane.Patch(t.Context(), env.reportIn(edited), `{"data":{"report":"scribble","mine":"stays"}}`))
	env.delete(env.reportIn(deleted))
	env.delete(onlyJob)
	if m := env.assertReportSays(edited, "job/job-of-edited"); m.Data["mine"] != "stays" {
		t.Errorf("the tenant's own key is gone: %v", m.Data)
	}
	env.assertReportSays(deleted, "job/job-of-deleted")
	env.assertEventually("the empty report to go", func() bool { return env.reportIn(emptied) == nil })
	env.assertReportSays(restarted, "job/new")
	_, lately, _ := strings.Cut(env.assertReportSays(busy, "job/second").Data["report"], "What went lately")
	env.assertContains(lately, "job/second")

	if writes := env.reportWrites(idle); len(writes) != 1 {
		t.Errorf("a report that has not changed was written %d times", len(writes))
	}
	for _, namespace := range []string{busy, restarted} {
		writes := env.reportWrites(namespace)
		if gap := writes[len(writes)-1].At.Sub(writes[len(writes)-2].At); gap < 58*time.Second {
			t.Errorf("in %s, two writes were %v apart", namespace, gap)
		}
	}
}

func TestReportNeverReplacesWhatGleanerDidNotMake(t *testing.T) {
	env := newTestEnv(t, bare)
	theirs := func(namespace string) f.Object {
		return f.In(namespace, f.Changed(f.ConfigMap(reportName), func(m *corev1.ConfigMap) {
			m.Data = map[string]string{"report": "theirs"}
		}))
	}
	taken, _ := env.team("taken")
	beforePatch, _ := env.team("before-patch")
	beforeDelete, goneJob := env.team("before-delete")
	marked, markedJob := env.team("marked")
	env.create(theirs(taken))
	env.create(theirs(env.namespace))
	if g := env.reportOnce(); len(g.logs("gleaner did not make the ConfigMap")) != 2 {
		t.Errorf("the log has:\n%s", g.Output())
	}

	// Each of these is replaced after gleaner has decided to write.
	beforeCreate, _ := env.team("before-create")
	for _, namespace := range []string{beforePatch, beforeDelete, marked} {
		env.ageReport(namespace, time.Hour)
	}
	env.create(f.In(beforePatch, f.Succeeded("new", time.Now())))
	env.must(env.annotate(env.reportIn(marked), "gleaner/keep", "true"))
	env.delete(goneJob)
	env.delete(markedJob)
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if isReportWrite(r) && r.Namespace != marked {
			_ = env.plane.Delete(t.Context(), theirs(r.Namespace))
			if err := env.plane.Create(t.Context(), theirs(r.Namespace)); err != nil {
				t.Error(err)
			}
		}
		forward(w)
	})
	env.reportOnce()
	for _, namespace := range []string{env.namespace, taken, beforeCreate, beforePatch, beforeDelete} {
		if m := env.reportIn(namespace); m == nil || m.Data["report"] != "theirs" || len(m.Labels) > 0 {
			t.Errorf("in %s, the tenant's ConfigMap is now %v", namespace, m)
		}
	}
	if sent := env.reportWrites(taken); len(sent) > 0 {
		t.Errorf("gleaner sent %v", sent)
	}
	if m := env.reportIn(marked); m == nil || strings.Contains(m.Data["report"], "job-of-marked") {
		t.Errorf("the report that a tenant has marked is now %v", m)
	}
}

func TestTwoReleasesDoNotFightOverAReport(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(f.Succeeded("train", time.Now()))
	env.reportOnce("--succeeded-ttl=5h")
	env.ageReport(env.namespace, time.Hour)
	env.store += ".second"
	second := env.reportOnce("--succeeded-ttl=6h")
	if text := env.reportIn(env.namespace).Data["report"]; !strings.Contains(text, "5h after") {
		t.Fatalf("the second release has written:\n%s", text)
	}
	second.awaitLog("another release of gleaner keeps the report")
	env.ageReport(env.namespace, 25*time.Hour)
	env.reportOnce("--succeeded-ttl=6h")
	env.assertContains(env.reportIn(env.namespace).Data["report"], "6h after")
}

func TestReportThatFailsStopsNoOtherAndNoDeletion(t *testing.T) {
	env := newTestEnv(t, bare)
	full, _ := env.team("full")
	hangs, _ := env.team("hangs")
	ending, _ := env.team("ending")
	fine, _ := env.team("fine")
	env.delete(f.Namespace(ending))
	env.create(f.In(full, f.Parse(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: none},
		spec: {hard: {configmaps: "0"}}, status: {hard: {configmaps: "0"}, used: {configmaps: "0"}}}`)))
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if isReportWrite(r) && r.Namespace == hangs {
			proxy.Hang(r)
			return
		}
		forward(w)
	})
	g := env.start(withReports)
	env.assertReportSays(fine, "job/job-of-fine")
	env.await("a write to hang", func() bool { return len(env.reportWrites(hangs)) > 0 })
	env.assertGo(env.create(f.In(full, f.Succeeded("due", longAgo))), env.create(f.In(hangs, f.Succeeded("due", longAgo))))
	g.assertPrints("cannot write the report for tenants", "exceeded quota")
	if refused, futile := env.reportWrites(full), env.reportWrites(ending); len(refused) != 1 || len(futile) > 0 {
		t.Errorf("gleaner sent %v and %v", refused, futile)
	}
}

func TestDeletionsGoOnWithoutTheRightsForReports(t *testing.T) {
	env := newTestEnv(t, bare)
	env.actAs(strings.Replace(guardRights, "configmaps,", "", 1), "delete jobs", "get namespaces")
	g := env.start(withReports, "--kinds=job", "--guard-kinds=pod")
	env.assertGo(env.createDue("due", 1)...)
	g.assertPrints("may not watch the reports for tenants")
}

func TestReportTellsOfAHoldAndAPause(t *testing.T) {
	env := newTestEnv(t, bare)
	env.createDue("due", 1)
	emptied, job := env.team("emptied")
	g, _ := env.replica("held", withReports, "--change-hold=1h")
	env.assertContains(env.assertReportSays(env.namespace, "Nothing goes before").Data["report"], "job/due-000")
	env.assertReportSays(emptied, "job/job-of-emptied")
	g.stop()

	env.delete(job)
	env.ageReport(env.namespace, time.Hour)
	env.ageReport(emptied, time.Hour)
	env.must(env.pause("true"))
	env.replica("paused", withReports)
	env.assertReportSays(env.namespace, "have paused gleaner")
	// A pause stops every DELETE, even that of a report.
	env.assertReportSays(emptied, "have paused gleaner")
	env.must(env.pause(""))
	env.assertEventually("the empty report to go", func() bool { return env.reportIn(emptied) == nil })
}

func TestNoRequestForReportsUnlessTheyAreOnAndLive(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(f.Succeeded("train", time.Now()))
	env.launch("--once", "--guard-kinds=pod").awaitExit(0)
	env.reportOnce("--dry-run", "--guard-kinds=pod").awaitLog("a dry run writes no reports")
	if sent := env.proxy.Requests(func(r proxy.Request) bool { return r.Resource == "configmaps" }); len(sent) > 0 {
		t.Errorf("gleaner sent %v", sent)
	}
}

func TestReportTellsOfItsNamespacesExpiryAndDoesNotKeepIt(t *testing.T) {
	env := newTestEnv(t, private(t))
	env.scope = nil
	namespace, at := f.Namespace(env.namespace), time.Now().Add(time.Hour).UTC()
	env.must(env.annotate(namespace, "gleaner/expires", at.Format(time.RFC3339)))
	g := env.start(withReports, "--kinds=job,configmap,namespace")
	m := env.assertReportSays(env.namespace, "THIS WHOLE NAMESPACE GOES AT "+at.Format("2006-01-02 15:04"))
	t.Log(m.Data["report"])
	if verdict := env.plan("--kinds=configmap")["configmap/"+reportName]; verdict != "" {
		t.Errorf("the report has the verdict %q", verdict)
	}
	env.must(env.annotate(namespace, "gleaner/expires", "2020-01-01"))
	env.assertEventually("the Namespace to be deleted", func() bool { return env.isDeleted(namespace) })
	g.stop()
}

func TestReportWarnsOfClaimsAndSaysOnlyWhatIsTrueOnceExcluded(t *testing.T) {
	env := newTestEnv(t, private(t))
	env.scope = nil
	finished := time.Now().Add(-time.Hour)
	env.create(f.Succeeded("plain", finished))
	job := env.create(f.Annotated(f.Succeeded("results", finished), "gleaner/ttl", "2h"))
	env.createBoundClaim("data", job, corev1.PersistentVolumeReclaimDelete)
	env.create(killedPodOf(env.create(overItsBackoffLimit("train", longAgo)), ""))
	env.reportOnce("--keep-at-most=5", "--max-ttl=12h")
	text := env.reportIn(env.namespace).Data["report"]
	t.Log(text)
	env.assertContains(strings.Join(strings.Fields(text), " "), "job/results Its claims go too", "job/plain What went",
		"its claims AND THEIR DATA", "or that a deployment tool manages, may stay", "job/train It had failed: "+outOfMemory)

	env.must(env.annotate(env.reportIn(env.namespace), "gleaner/keep", "true"))
	env.ageReport(env.namespace, time.Hour)
	env.reportOnce("--exclude-namespace", env.namespace, "--change-hold=0")
	text = env.reportIn(env.namespace).Data["report"]
	if !strings.Contains(text, "no longer deletes anything") || strings.Count(text, "\n") != 1 {
		t.Errorf("in an excluded namespace, the report is:\n%s", text)
	}
}

func TestReportOfAnotherReleaseIsNamedWhereThereIsNothingToReport(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(f.Succeeded("train", time.Now()))
	env.reportOnce()
	env.delete(job)
	env.store += ".moved"
	env.assertContains(env.reportOnce().Output(), "another release of gleaner keeps the report")
}
