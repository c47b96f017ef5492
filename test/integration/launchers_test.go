package integration

import (
	"regexp"
	"testing"
	"time"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func TestSystemWorkflowEngines(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, withCRDs)}
	exp.goes(f.Owned(f.FinishedPod("step", "", longAgo), exp.goes(f.Argo("done", "Error", longAgo))))
	exp.stays(
		f.Labelled(f.Argo("archiving", "Succeeded", longAgo), "workflows.argoproj.io/workflow-archiving-status", "Pending"))
	exp.goes(f.Owned(f.TaskRun.Tekton("child", "True", longAgo), exp.goes(f.PipelineRun.Tekton("done", "False", longAgo))))
	exp.stays(f.Owned(f.TaskRun.Tekton("finished-child", "True", longAgo),
		exp.stays(f.PipelineRun.Tekton("running", "Unknown", longAgo))))
	exp.goes(f.TaskRun.Tekton("alone", "True", longAgo))
	exp.goes(f.SparkApp("done", "COMPLETED", longAgo))
	exp.stays(f.SparkApp("failing", "FAILING", longAgo))
	// Apache's kind has the same Kind and resource, in another group.
	exp.goes(f.ApacheSparkApp("failing", longAgo, "Failed", "ResourceReleased"))
	exp.stays(f.ApacheSparkApp("done", longAgo, "Succeeded", "TerminatedWithoutReleaseResources"))
	exp.goes(f.Dask("done", "Successful", longAgo))
	assistants := func(run string) f.Object {
		return f.Labelled(f.Labelled(f.Claim(run), "tekton.dev/pipelineRun", run), "app.kubernetes.io/component",
			"affinity-assistant")
	}
	exp.goes(assistants("done"))
	exp.stays(assistants("running"))

	hints := exp.output("plan", "-n", exp.namespace)
	for _, row := range []string{`workflow +2\n`, `taskrun +3\n`, `daskjob +1\n`, `jobset +0\n`} {
		if !regexp.MustCompile(row).MatchString(hints) {
			t.Errorf("want %s in:\n%s", row, hints)
		}
	}
	exp.runAndCheck("--kinds=service,wf,pr,tr,sparkapp,apachesparkapplication,djb,pvc", "--convention=tekton")
}

func TestSystemSparkDriverWaitsForItsApplication(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, withCRDs)}
	driver := func(app string) f.Object {
		return f.Labelled(f.Labelled(f.FinishedPod(app+"-driver", "", longAgo), "sparkoperator.k8s.io/app-name", app),
			"spark-role", "driver")
	}
	exp.create(f.SparkApp("done", "COMPLETED", time.Now()))
	running := exp.create(f.SparkApp("running", "SUCCEEDING", time.Now()))
	exp.goes(driver("done"))
	exp.goes(driver("gone"))
	waiting := exp.stays(driver("running"))
	if verdict := exp.plan("--kinds=pod")["pod/running-driver"]; verdict != "keep held" {
		t.Errorf("plan says %q", verdict)
	}
	g := exp.runAndCheck("--kinds=pod,service")
	g.awaitMetric(1, "gleaner_objects", "reason=held")

	exp.forbid(func(r proxy.Request) bool { return r.Resource == "sparkapplications" })
	exp.delete(running)
	exp.assertContains(exp.explain("pod/running-driver"), "keep (held)")
	exp.outlastGrace()
	exp.outlastGrace()
	exp.assertStay(waiting)
	exp.proxy.Set(nil)
	exp.awaitGone(waiting)
}

func TestRunnersLeftoversGoAfterTheRunner(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	of := func(runner string, o f.Object) f.Object { return f.Labelled(o, "runner-pod", runner) }
	killed := exp.create(f.Pod("killed", ""))
	exp.goes(of("killed", f.Using(f.Pod("killed-workflow", ""), "{imagePullSecrets: [{name: killed-secret-1}]}")))
	exp.goes(of("killed", f.Secret("killed-secret-1")))
	exp.stays(f.Pod("live", ""))
	exp.stays(of("live", f.Pod("live-workflow", "")))
	exp.stays(of("live", f.Secret("live-secret-1")))
	exp.stays(of("unseen", f.Pod("unseen-workflow", "")))
	g := exp.start("--kinds=pod,secret,service", "--convention=arc")
	g.awaitMetric(4, "gleaner_objects", "reason=parent-exists")
	exp.delete(killed)
	exp.assertAllTrue(g)
}

func TestStuckAndEvictedPodsGo(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	exp.goes(f.Waiting(f.Pod("no-image", ""), "ImagePullBackOff"))
	exp.stays(f.Pod("no-node", ""))
	exp.stays(f.Owned(f.Waiting(f.Pod("of-job", "stuck"), "ErrImagePull"), exp.goes(f.Job("stuck"))))
	exp.goes(f.OfReplicaSet(f.FinishedPod("evicted", "", longAgo)))
	exp.runAndCheck("--kinds=job,pod,service", "--stuck-ttl=2s", "--evicted-pod-ttl=1h")
}

func TestJobWhosePodHasStartedUnseenIsNotStuck(t *testing.T) {
	env := newTestEnv(t, bare)
	// The mark keeps the Job until the test is ready, however long gleaner takes to start.
	job := env.create(f.Kept(f.Job("train")))
	pod := env.create(f.Owned(f.Waiting(f.Pod("train-0", "train"), "ImagePullBackOff"), job))
	stalled := env.stallWatches("pods")
	g := env.start("--stuck-ttl=4s")
	stalled.Store(true)
	env.must(env.plane.Patch(t.Context(), pod,
		`{"status":{"phase":"Running","containerStatuses":[{"name":"main","state":{"running":{}}}]}}`, "status"))
	env.must(env.annotate(job, "gleaner/keep", ""))
	g.assertSavedByLiveCheck(job)
}
