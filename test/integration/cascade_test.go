package integration

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/google/go-cmp/cmp"

	"gleaner/internal/cluster"
	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func TestOwnerStaysUntilItsCascadeMayGo(t *testing.T) {
	env := newTestEnv(t, withCRDs)
	due := func(name string) f.Object { return env.create(f.Succeeded(name, longAgo)) }
	shared, results, marked, migrate, plain := due("shared"), due("results"), due("marked"), due("migrate"), due("plain")
	secret := env.create(f.Owned(f.Secret("token"), shared))
	web := env.create(f.Using(f.UserOf(secret, f.Deployment("web")),
		"{initContainers: [{name: wait, image: i, args: [job-wr, migrate]}]}"))
	env.create(f.Owned(f.Claim("results"), results))
	claim := f.Owned(f.Claim("scratch"), env.create(f.Owned(f.FinishedPod("marked-0", "marked", longAgo), marked)))
	volume := env.create(f.Kept(f.Bound(claim, env.namespace)))
	env.create(claim)
	env.create(f.Owned(f.ConfigMap("settings"), plain))
	want := map[string]string{
		"job/shared": "keep dependent-in-use", "job/results": "keep owns-claim", "job/marked": "keep dependent-kept",
		"job/migrate": "keep awaited", "job/plain": "delete succeeded",
	}
	if diff := cmp.Diff(want, env.plan()); diff != "" {
		t.Error(diff)
	}

	g := env.start()
	env.awaitGone(plain)
	g.awaitMetric(1, "gleaner_deletions_total")
	for _, reason := range []string{"dependent-in-use", "owns-claim", "dependent-kept", "awaited"} {
		g.awaitMetric(1, "gleaner_objects", "reason="+reason)
	}
	env.assertStay(shared, results, marked, migrate, secret, claim)
	env.assertContains(env.explain("job/shared"), "secret/token", `Deployment "web"`, "owner reference")
	env.assertContains(env.explain("cm/settings"), "It went with job/plain")

	env.delete(web)
	env.must(env.annotate(results, "gleaner/ttl", "0"))
	env.must(env.annotate(volume, "gleaner/keep", "false"))
	env.awaitGone(shared, results, marked, migrate)
	g.awaitMetric(5, "gleaner_deletions_total")
	env.assertContains(env.explain("pvc/scratch"), "It went with job/marked")
}

func TestJobThatOwnsOnlyPodsCostsOneRequest(t *testing.T) {
	env := newTestEnv(t, bare)
	const n = 30
	env.start()
	began := time.Now()
	var jobs []f.Object
	for i := range n {
		job := env.create(f.Kept(f.Succeeded(fmt.Sprint("job-", i), longAgo)))
		env.create(f.Owned(f.FinishedPod(job.GetName(), job.GetName(), longAgo), job))
		jobs = append(jobs, job)
	}
	for _, job := range jobs {
		env.must(env.annotate(job, "gleaner/keep", ""))
	}
	env.awaitGone(jobs...)
	sent := env.proxy.Requests(func(r proxy.Request) bool {
		return r.At.After(began) && r.Verb != "watch" && r.Resource != "namespaces" && r.Resource != "leases" &&
			r.Resource != "apis"
	})
	if len(sent) != n {
		t.Errorf("%d requests for %d Jobs", len(sent), n)
	}
}

func TestWorkloadOfAKindThatIsOffIsReadOnlyInACascade(t *testing.T) {
	env := newTestEnv(t, withCRDs)
	job := env.create(f.Succeeded("launcher", longAgo))
	child := env.create(f.Owned(f.Workflow.New("child"), job))
	env.create(f.Workflow.New("unrelated"))
	if verdict := env.plan()["job/launcher"]; verdict != "keep dependent-kept" {
		t.Errorf("plan says %q", verdict)
	}
	g := env.start()
	env.await("the child to be read", func() bool {
		return strings.Contains(env.explain("job/launcher"), "workflow/child with it, which has not finished")
	})
	env.outlastGrace()
	env.assertStay(job)
	env.must(env.plane.Patch(t.Context(), child, `{"metadata":{"labels":{"workflows.argoproj.io/completed":"true"}}}`))
	finished := `{"status":{"phase":"Succeeded","finishedAt":` + f.Time(longAgo) + `}}`
	if env.plane.Patch(t.Context(), child, finished, "status") != nil {
		env.must(env.plane.Patch(t.Context(), child, finished))
	}
	env.awaitGone(job, child)
	g.stop()
	for _, r := range env.proxy.Requests(func(r proxy.Request) bool { return r.Resource == "workflows" }) {
		if !strings.Contains(r.HTTP.Header.Get("Accept"), "PartialObjectMetadata") &&
			r.HTTP.URL.Query().Get("fieldSelector") != "metadata.name=child" {
			t.Errorf("whole Workflows were asked for: %s", r.HTTP.URL)
		}
	}
}

func TestOwnerGoesOnceItsDependentIsNoLongerMarked(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(f.Succeeded("train", longAgo))
	results := env.create(f.Kept(f.Owned(f.ConfigMap("results"), job)))
	env.start().awaitMetric(1, "gleaner_objects", "reason=dependent-kept")
	env.must(env.annotate(results, "gleaner/keep", "false"))
	env.assertGo(job)
}

func TestLateReadOfAWorkloadDoesNotHideThatItRunsAgain(t *testing.T) {
	env := newTestEnv(t, withCRDs)
	job := env.create(f.Kept(f.Succeeded("launcher", longAgo)))
	child := env.create(f.Owned(f.JobSet.Ended("child", "Completed", longAgo), job))
	g := env.start()
	g.awaitMetric(1, "gleaner_objects", "reason=keep-mark")
	var isLate, lateReadEnded atomic.Bool
	var readsAfterIt atomic.Int64
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if !r.Is("jobsets", "list") || isLate.Swap(true) {
			forward(w)
			if r.Is("jobsets", "list") && lateReadEnded.Load() {
				readsAfterIt.Add(1)
			}
			return
		}
		finished := httptest.NewRecorder()
		forward(finished)
		env.must(env.plane.Patch(t.Context(), child, `{"status":{"conditions":[]}}`, "status"))
		// The watch must deliver that change first, even on a busy machine.
		time.Sleep(3 * time.Second)
		maps.Copy(w.Header(), finished.Header())
		lateReadEnded.Store(true)
		_, _ = finished.Body.WriteTo(w)
	})
	env.must(env.annotate(job, "gleaner/keep", ""))
	env.await("the child to be read again", func() bool { return readsAfterIt.Load() > 0 })
	// If the late read had replaced the newer version in the cache, the Job would be due, and only the
	// live check would keep it.
	if g.metricOrZero("gleaner_objects", "action=delete") > 0 {
		t.Error("the Job is due")
	}
	env.await("the child to count as running", func() bool {
		return strings.Contains(env.explain("job/launcher"), "jobset/child with it, which has not finished")
	})
	env.assertStay(job)
}

func TestCRDThatIsInstalledLaterIsWatchedBeforeTheNextDeletion(t *testing.T) {
	env := newTestEnv(t, private(t))
	g := env.start()
	_, err := env.plane.Install(t.Context(), f.JobSet)
	env.must(err)
	job := env.create(f.Kept(f.Succeeded("launcher", longAgo)))
	env.create(f.Owned(f.JobSet.New("child"), job))
	time.Sleep(cluster.DiscoveryAge)
	env.must(env.annotate(job, "gleaner/keep", ""))
	env.assertStayUntil("a verdict", g.exports(1, "gleaner_objects", "reason=dependent-kept"), job)
}

// Each case makes a change that a silent watch hides.
func TestCascadeIsReadLive(t *testing.T) {
	for name, c := range map[string]struct {
		resource string
		change   func(env *testEnv, claim, volume f.Object)
	}{
		"claim is marked": {"persistentvolumeclaims", func(env *testEnv, claim, _ f.Object) {
			env.must(env.annotate(claim, "gleaner/keep", "true"))
		}},
		"volume is marked": {"persistentvolumes", func(env *testEnv, _, volume f.Object) {
			env.must(env.annotate(volume, "gleaner/keep", "true"))
		}},
		"volume is new": {"persistentvolumes", func(env *testEnv, _, volume f.Object) { env.create(f.Kept(volume)) }},
		"claim is mounted": {"pods", func(env *testEnv, claim, _ f.Object) {
			env.create(f.UserOf(claim, f.Pod("reader", "")))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, bare)
			job := env.create(f.Kept(f.Succeeded("a", longAgo)))
			claim := f.Owned(f.Claim("data"), env.create(f.Owned(f.FinishedPod("a-0", "a", longAgo), job)))
			volume := f.Bound(claim, env.namespace)
			env.create(claim)
			if name != "volume is new" {
				env.create(volume)
			}
			stalled := env.stallWatches(c.resource)
			env.start()
			stalled.Store(true)
			c.change(env, claim, volume)
			env.must(env.annotate(job, "gleaner/keep", ""))
			env.outlastGrace()
			env.assertStay(job)
		})
	}
}

// isLiveReadOfNamespace matches the last live check, which comes after the archive has been written.
func isLiveReadOfNamespace(r proxy.Request) bool {
	return r.Is("namespaces", "list") && r.HTTP.URL.Query().Has("fieldSelector")
}

func TestClaimThatJoinsACascadeDuringTheChecksIsCheckedToo(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(f.Kept(f.Succeeded("a", longAgo)))
	claim := f.Owned(f.Claim("data"), env.create(f.Owned(f.FinishedPod("a-0", "a", longAgo), job)))
	g := env.start("--kinds=job,pvc", "--orphan-grace=1h")
	read := env.holdFirst(isLiveReadOfNamespace)
	env.must(env.annotate(job, "gleaner/keep", ""))
	read.awaitHeld()
	env.create(claim)
	// A watch delivers in order, so the verdict on a later claim shows that the cache has this one.
	env.create(f.Of("gone", f.Claim("later")))
	g.awaitMetric(1, "gleaner_objects", "reason=job-gone")
	read.release()
	env.awaitGone(job)
	readsTheClaim := func(r proxy.Request) bool { return r.HTTP.URL.Query().Get("fieldSelector") == "metadata.name=data" }
	if !slices.ContainsFunc(env.requests("list", "persistentvolumeclaims"), readsTheClaim) {
		t.Error("the claim went with the Job, and was not read")
	}
}

func TestClaimGoesOnlyOnAListOfPodsThatIsNewerThanItsIntent(t *testing.T) {
	env := newTestEnv(t, bare)
	stalled := env.stallWatches("pods")
	claims := []f.Object{env.create(f.Of("gone", f.Claim("a"))), env.create(f.Of("gone", f.Claim("b")))}
	firstDelete := env.holdFirst(isDelete)
	env.start("--kinds=pvc", "--workers=1")
	// The only worker has listed the Pods for one claim, and has not come to the other yet.
	going := firstDelete.awaitHeld().Name
	left := claims[slices.IndexFunc(claims, func(claim f.Object) bool { return claim.GetName() != going })]
	stalled.Store(true)
	env.create(f.UserOf(left, f.Pod("reader", "")))
	firstDelete.release()
	env.awaitGone(env.create(f.Of("gone", f.Claim("canary"))))
	env.assertStay(left)
}

func TestOwnerOfAServiceGoesOnlyOnAListOfPodsThatIsNewerThanItsIntent(t *testing.T) {
	env := newTestEnv(t, bare)
	stalled := env.stallWatches("pods")
	jobs := []f.Object{env.create(f.Succeeded("a", longAgo)), env.create(f.Succeeded("b", longAgo))}
	for _, job := range jobs {
		service := f.Service(job.GetName())
		service.Spec.Selector = map[string]string{"app": job.GetName()}
		env.create(f.Owned(service, job))
	}
	firstDelete := env.holdFirst(isDelete)
	env.start("--kinds=job", "--workers=1")
	// The only worker has listed the Pods for one Job's Service, and has not come to the other yet.
	going := firstDelete.awaitHeld().Name
	left := jobs[slices.IndexFunc(jobs, func(job f.Object) bool { return job.GetName() != going })]
	stalled.Store(true)
	env.create(f.Labelled(f.Pod("server", ""), "app", left.GetName()))
	firstDelete.release()
	env.awaitGone(env.create(f.Succeeded("canary", longAgo)))
	env.assertStay(left)
}

func TestMarkOnAnAllowedOwnerOfAnyKindKeepsItsJobs(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, withCRDs)}
	exp.stays(f.Owned(f.Succeeded("of-a-marked-route", longAgo), exp.create(f.Kept(f.Route.New("marked")))))
	exp.stays(f.Owned(f.Succeeded("of-a-marked-cronjob", longAgo), exp.create(f.Kept(f.CronJob("marked")))))
	exp.stays(f.Owned(f.Succeeded("of-a-running-set", longAgo), exp.create(f.JobSet.New("running"))))
	exp.goes(f.Owned(f.Succeeded("of-a-route", longAgo), exp.create(f.Route.New("plain"))))
	finished := exp.create(f.JobSet.Ended("finished", "Completed", longAgo))
	exp.goes(f.Owned(f.Succeeded("of-a-finished-set", longAgo), finished))
	exp.runAndCheck("--allow-owner=cronjob,jobset,Route.net.example.com")
}

func TestJobWaitsUntilTheOtherNamespacesHaveBeenListed(t *testing.T) {
	env := newTestEnv(t, bare)
	other := env.namespace + "-other"
	env.must(env.plane.Create(t.Context(), f.Namespace(other)))
	awaited, plain := env.create(f.Succeeded("migrate", longAgo)), env.create(f.Succeeded("plain", longAgo))
	env.create(f.In(other, f.Using(f.Deployment("web"),
		"{initContainers: [{name: wait, image: i, command: [kubectl, wait, -n, "+env.namespace+", job/migrate]}]}")))
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Resource == "deployments" && r.Namespace == other {
			time.Sleep(3 * time.Second)
		}
		forward(w)
	})
	env.start("--namespace", other)
	env.awaitGone(plain)
	env.outlastGrace()
	env.assertStay(awaited)
}

func TestJobThatKeepsComingBackIsLeft(t *testing.T) {
	env := newTestEnv(t, bare)
	g := env.start()
	for i := range 2 {
		env.awaitGone(env.create(f.Succeeded("sync", longAgo)))
		g.awaitMetric(i+1, "gleaner_deletions_total")
	}
	g.stop()
	job := env.create(f.Succeeded("sync", longAgo))
	g = env.start()
	env.assertStayUntil("a verdict", g.hasLogged(1, "keeping an object that keeps coming back"), job)
	env.must(env.annotate(job, "gleaner/ttl", "0"))
	env.awaitGone(job)
}

func TestArchiveHoldsThePodsOfTheCascadeAndNoOthers(t *testing.T) {
	env := newTestEnv(t, withCRDs)
	env.startNode(describeRun)
	outer := env.create(f.Succeeded("outer", longAgo))
	outerPod := env.create(f.Owned(f.FinishedPod("outer-0", "outer", longAgo), outer))
	inner := env.create(f.Owned(f.Failed("inner", longAgo), outerPod))
	env.create(f.FailedPodOf(inner, "inner-0", env.namespace))
	torch, namesake := env.create(f.PyTorchJob.Ended("run", "Failed", longAgo)), env.create(f.TFJob.New("run"))
	for name, owner := range map[string]f.Object{"own": torch, "other": namesake} {
		env.create(f.Labelled(f.FailedPodOf(owner, name, env.namespace), "training.kubeflow.org/job-name", "run"))
	}
	env.start("--kinds=job,pytorchjob", env.archiveFlag())
	env.awaitGone(outer, torch)
	if env.archived(outer, "pods/inner-0/*/main.0.log") == "" || env.archived(torch, "pods/own/*/main.0.log") == "" ||
		env.archived(torch, "pods/other/*/*") != "" {
		t.Errorf("the archives are:\n%s\n%s", env.archived(outer, "archive.json"), env.archived(torch, "archive.json"))
	}
}

func TestWorkloadThatJoinsACascadeIsArchivedToo(t *testing.T) {
	env := newTestEnv(t, bare)
	env.startNode(describeRun)
	outer := env.create(f.Kept(f.Failed("outer", longAgo)))
	// The inner Job has finished before it joins. An unfinished one would keep the outer Job, and so
	// have it archived again anyway.
	inner := env.create(f.Failed("inner", time.Now()))
	// Its Pod is old, because one that has just ended would be archived by a worker of its own.
	env.create(f.Changed(finishedPodOf(inner, "inner-0"), func(pod *corev1.Pod) { pod.Spec.NodeName = env.namespace }))
	g := env.start(env.archiveFlag())
	read := env.holdFirst(isLiveReadOfNamespace)
	env.must(env.annotate(outer, "gleaner/keep", ""))
	read.awaitHeld()
	owner := `{"apiVersion":"batch/v1","kind":"Job","name":"outer","uid":"` + string(outer.GetUID()) + `"}`
	env.must(env.plane.Patch(t.Context(), inner, `{"metadata":{"ownerReferences":[`+owner+`]}}`))
	g.awaitMetric(1, "gleaner_objects", "reason=owned")
	read.release()
	env.awaitGone(outer)
	if env.archived(outer, "pods/inner-0/*/main.0.log") == "" {
		t.Errorf("the archive is:\n%s", env.archived(outer, "archive.json"))
	}
}

func TestOwnerThatIsKeptGetsNoNoticeAndNoArchive(t *testing.T) {
	env := newTestEnv(t, bare)
	env.startNode(describeRun)
	job, pod := env.failedWithPod("a")
	claim := env.create(f.Kept(f.Owned(f.Claim("data"), pod)))
	g := env.start("--notice=2s", env.archiveFlag())
	env.outlastGrace()
	if notice := env.deadlineOn(job); notice != "" || env.archived(job, "*.json") != "" {
		t.Errorf("the Job was archived, or announced for %q", notice)
	}
	env.must(env.annotate(claim, "gleaner/keep", ""))
	env.await("the notice", func() bool { return slices.Contains(g.logged("announced"), "job/a") })
	env.awaitGone(job)
}
