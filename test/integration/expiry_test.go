package integration

import (
	"slices"
	"testing"
	"time"

	f "gleaner/test/fixture"
	"gleaner/test/process"
)

func expired[T f.Object](o T) T { return f.Expires(o, anHourAgo()) }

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

func TestDeploymentOutlivesTheOldTimeThatARollbackBringsBack(t *testing.T) {
	env := newTestEnv(t, private(t))
	env.must(env.plane.StartControllers(t.Context(), "deployment-controller"))
	web := env.create(expired(f.Deployment("web")))
	oldTime := web.GetAnnotations()["gleaner/expires"]
	awaitRevision := func(revision string) {
		env.assertEventually("revision "+revision, func() bool {
			return env.get(web).GetAnnotations()["deployment.kubernetes.io/revision"] == revision
		})
	}
	awaitRevision("1")
	env.must(env.plane.Patch(t.Context(), web, `{"metadata": {"annotations": {"gleaner/expires": "2999-01-01"}},
		"spec": {"template": {"metadata": {"annotations": {"version": "2"}}}}}`))
	awaitRevision("2")
	g := env.start("--kinds=deployment,service")
	g.awaitMetric(1, "gleaner_objects", "reason=expired")

	kubectl, err := process.Tool(t.Context(), "kubectl")
	env.must(err)
	_, err = process.Run(t.Context(), kubectl, "--kubeconfig", env.plane.Kubeconfig, "--cache-dir", env.dir,
		"--namespace", env.namespace, "rollout", "undo", "deployment/web")
	env.must(err)
	awaitRevision("3")
	if got := env.get(web).GetAnnotations()["gleaner/expires"]; got != oldTime {
		t.Fatalf("the rollback has left the time %q, so this test shows nothing", got)
	}
	env.outlastGrace()
	env.assertStay(web)
}

func TestWorkflowAgesAnewOnceItIsResumed(t *testing.T) {
	env := newTestEnv(t, withCRDs)
	const maxAge = 5 * time.Second
	workflow := f.Annotated(f.Set(f.Workflow.New("queued"), "spec.suspend", "true"), "gleaner/max-age", maxAge.String())
	env.create(workflow)
	g := env.start("--kinds=workflow")
	g.awaitMetric(1, "gleaner_objects", "reason=unfinished")
	time.Sleep(maxAge)
	resumed := time.Now()
	env.must(env.plane.Patch(t.Context(), workflow, `{"spec": {"suspend": null}}`))
	env.awaitGone(workflow)
	// gleaner knows the API server's clock only to the second.
	if lived := time.Since(resumed); lived < maxAge-2*time.Second {
		t.Errorf("it went %v after it was resumed", lived)
	}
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

func TestComebacksAreCountedAcrossRunsAndUnderMaxAge(t *testing.T) {
	env := newTestEnv(t, bare)
	config := env.configFile("{dryRun: false, kinds: [deploy], rules: [{name: p, match: {selector: pr}, maxAge: 1s}]}")
	for _, goes := range []bool{true, true, false} {
		web := env.create(f.Labelled(f.Deployment("web"), "pr", "7"))
		time.Sleep(time.Second)
		env.await("its age", func() bool { return env.plan("--config", config)["deployment/web"] == "delete expired" })
		env.launch("--once", "--config", config).awaitExit(0)
		if env.isDeleted(web) != goes {
			t.Fatalf("deleted: %v, want %v", !goes, goes)
		}
	}
}

func TestMaxAgeLeavesDataAndWhatAnOperatorManages(t *testing.T) {
	env := newTestEnv(t, bare)
	preview := func(o f.Object) f.Object { return env.create(f.Labelled(o, "pr", "7")) }
	env.create(f.Owned(f.Claim("data-db-0"), preview(f.StatefulSet("db", "db"))))
	env.create(f.Owned(f.Claim("uploads"), preview(f.Deployment("files"))))
	preview(f.Labelled(f.Deployment("pooler"), "app.kubernetes.io/managed-by", "postgres-operator"))
	preview(f.Deployment("web"))
	for _, settings := range []string{"kinds: [deploy, sts, pvc]", "kinds: [deploy, sts], guardKinds: [pod]"} {
		var plan map[string]string
		config := env.configFile("{" + settings + ", rules: [{name: p, match: {selector: pr}, maxAge: 1s}]}")
		env.await("their age", func() bool {
			plan = env.plan("--config", config)
			return plan["deployment/web"] == "delete expired"
		})
		if plan["statefulset/db"] != "keep owns-claim" || plan["deployment/files"] != "keep owns-claim" ||
			plan["deployment/pooler"] != "keep managed" {
			t.Errorf("with %s, the plan is %v", settings, plan)
		}
	}
}

func TestOneRunWaitsForAnExpiredClaimToRest(t *testing.T) {
	env := newTestEnv(t, bare)
	claim, later := env.create(expired(f.Claim("data"))), env.create(f.Expires(f.Claim("new"), time.Now().Add(time.Hour)))
	env.launch("--once", "--kinds=pvc").awaitExit(0)
	env.assertIsDeleted(claim)
	env.assertStay(later)
}

func TestRunningPodThatLosesItsExpiryLosesItsNotice(t *testing.T) {
	env := newTestEnv(t, bare)
	pod := env.create(f.Expires(f.StartedPod("ci", longAgo), time.Now().Add(time.Minute)))
	g := env.start("--kinds=pod", "--notice=1h")
	env.await("the notice", g.hasLogged(1, "announced"))
	env.must(env.annotate(pod, "gleaner/expires", ""))
	env.assertEventually("the notice to go", func() bool {
		return env.get(pod).GetAnnotations()["gleaner/delete-at"] == ""
	})
}

func TestSupersededJobThatTheLiveCheckKeepsIsNotTriedAgainAtOnce(t *testing.T) {
	env := newTestEnv(t, bare)
	stalled, backup := env.stallWatches("pods"), env.create(f.CronJob("backup"))
	failed := env.create(f.Scheduled(f.Failed("", longAgo), backup, longAgo))
	config := env.create(f.Owned(f.ConfigMap("config"), failed))
	g := env.start("--superseded-ttl=1m", "--orphan-grace=1h")
	stalled.Store(true)
	env.create(f.UserOf(config, f.Pod("user", "none")))
	env.create(f.Scheduled(f.Succeeded("", anHourAgo()), backup, anHourAgo()))
	env.assertStayUntil("the live verdict", g.exports(1, "gleaner_objects", "reason=dependent-in-use"), failed)
	if tries := len(g.logs("still needed")); tries != 1 {
		t.Errorf("gleaner has tried %d times", tries)
	}
}
