package integration

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	f "gleaner/test/fixture"
	"gleaner/test/kubelet"
	"gleaner/test/proxy"
)

func finishedPodOf(owner f.Object, name string) *corev1.Pod {
	return f.Owned(f.FinishedPod(name, owner.GetName(), longAgo), owner)
}

func anHourAgo() time.Time { return time.Now().Add(-time.Hour) }

func TestFinishedPodsGoAndTheirWorkloadsStay(t *testing.T) {
	env := newTestEnv(t, withCRDs)
	exp := &expectations{testEnv: env}
	done := func(name string) f.Object { return f.Succeeded(name, anHourAgo()) }
	plain := exp.stays(done("plain"))
	exp.goes(finishedPodOf(plain, "plain"))
	exp.goes(finishedPodOf(exp.stays(f.Owned(done("nightly"), exp.stays(f.CronJob("nightly")))), "nightly"))
	exp.goes(finishedPodOf(exp.stays(f.Labelled(done("helm"), "app.kubernetes.io/managed-by", "Helm")), "helm"))
	over := exp.stays(f.JobSet.Ended("over", "Completed", anHourAgo()))
	exp.goes(finishedPodOf(exp.stays(f.Owned(done("over"), over)), "over"))
	exp.stays(finishedPodOf(exp.stays(f.Owned(done("going-on"), exp.stays(f.JobSet.New("going-on")))), "going-on"))
	exp.stays(finishedPodOf(exp.stays(f.Job("retrying")), "retrying"))
	exp.stays(finishedPodOf(exp.stays(f.Succeeded("just-now", time.Now())), "just-now"))
	exp.stays(f.Owned(f.Pod("running", "plain"), plain))
	exp.stays(f.FinishedPod("only-labelled", "plain", longAgo))
	exp.stays(f.Owned(f.Claim("scratch"), exp.stays(finishedPodOf(plain, "owns-claim"))))
	marked := exp.stays(f.Kept(done("marked")))
	ofMarked := exp.stays(finishedPodOf(marked, "marked"))
	// This Pod goes with its Job, and costs no DELETE of its own.
	exp.goes(finishedPodOf(exp.goes(f.Succeeded("due", longAgo)), "due"))

	// Claims are not guarded, and still keep their Pod.
	flags := []string{"--pod-ttl=30m", "--guard-kinds=none"}
	plan := env.plan(flags...)
	if plan["pod/plain"] != "delete pod-ttl" || plan["pod/over"] != "delete pod-ttl" || plan["pod/due"] != "keep owned" {
		t.Errorf("the plan is %v", plan)
	}
	g := exp.runAndCheck(flags...)
	g.awaitMetric(4, "gleaner_deletions_total", "kind=pod", "reason=pod-ttl")
	env.assertContains(env.explain("pod/just-now"), "pod-ttl", "job/just-now has finished")
	env.assertContains(env.explain("pod/going-on"), "jobset/going-on")
	env.assertContains(env.output("history", "--store", env.store), "nightly", "pod-ttl")

	env.must(env.annotate(marked, "gleaner/keep", "false"))
	env.assertGo(ofMarked)
}

func TestPodTTLNeedsTheRightToDeletePodsAndADryRunDeletesNone(t *testing.T) {
	env := newTestEnv(t, bare)
	pod := env.create(finishedPodOf(env.create(f.Succeeded("train", anHourAgo())), "train"))
	flags, rights := []string{"--pod-ttl=1m", "--kinds=job", "--once"}, []string{guardRights, "get namespaces", "delete jobs"}
	env.actAs(rights...)
	dry := env.launch(append(flags, "--dry-run")...)
	dry.awaitExit(0)
	env.assertContains(dry.Output(), "would delete", "pod-ttl")
	refused := env.launch(flags...)
	refused.awaitExit(1)
	env.assertContains(refused.Output(), "delete pods")
	env.assertStay(pod)
	env.actAs(append(rights, "delete pods")...)
	env.launch(flags...).awaitExit(0)
	env.assertGo(pod)
}

func TestWorkloadIsReadBeforeItsPodsGo(t *testing.T) {
	env := newTestEnv(t, bare)
	var muted atomic.Bool
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("jobs", "watch") {
			w = proxy.Muted(w, muted.Load)
		}
		forward(w)
	})
	job := env.create(f.Succeeded("train", anHourAgo()))
	g := env.start("--pod-ttl=1m")
	muted.Store(true)
	env.must(env.annotate(job, "gleaner/keep", "true"))
	pod := env.create(finishedPodOf(job, "train"))
	env.assertStayUntil("several attempts", func() bool {
		return g.metricOrZero("workqueue_retries_total", "name=delete") >= 3
	}, pod)
}

func TestPodWaitsForItsLogToBeArchived(t *testing.T) {
	env := newTestEnv(t, bare)
	var repaired atomic.Bool
	env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
		if r.Pod == "unreadable" && !repaired.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		describeRun(w, r)
	})
	job := env.create(f.Owned(f.Failed("nightly", anHourAgo()), env.create(f.CronJob("nightly"))))
	readable := env.create(f.FailedPodOf(job, "readable", env.namespace))
	unreadable := env.create(f.FailedPodOf(job, "unreadable", env.namespace))
	g := env.start(env.archiveFlag(), "--pod-ttl=0s")
	env.assertGo(readable)
	env.assertStayUntil("the Pod to be held", g.exports(1, "gleaner_archive_held"), unreadable)
	repaired.Store(true)
	env.assertGo(unreadable)
	env.assertWhole(job)
	env.assertContains(env.logsOf("job/nightly"), "\nreadable main", "unreadable main")
	env.assertStay(job)
	if missed := g.metric("gleaner_archive_missed_total"); missed != 0 {
		t.Errorf("%v Pods count as missed", missed)
	}
}
