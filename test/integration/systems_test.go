package integration

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gleaner/test/controlplane"
	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

var kubeflow = []f.System{f.PyTorchJob, f.TFJob, f.XGBoostJob, f.PaddleJob, f.JAXJob, f.MPIJob}

// withCRDs is a shared control plane with the CRDs of all supported batch systems.
// Its garbage collector starts after the CRDs are installed, so that it discovers them immediately.
var withCRDs planeProvider = sync.OnceValues(func() (*controlplane.ControlPlane, error) {
	c, err := sharedPlane()()
	for _, system := range append(kubeflow, f.JobSet, f.Workload, f.TrainJob, f.RayJob, f.VolcanoJob, f.Spark, f.CIBuild,
		f.Workflow, f.PipelineRun, f.TaskRun, f.DaskJob, f.ApacheSpark, f.Route) {
		if err == nil {
			_, err = c.Install(context.Background(), system)
		}
	}
	if err == nil {
		err = c.StartControllers(context.Background(), controlplane.GarbageCollector)
	}
	return c, err
})

var twoDaysAgo = time.Now().Add(-48 * time.Hour)

func TestSystemJobSet(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, withCRDs)}
	done := exp.goes(f.JobSet.Ended("done", "Completed", longAgo))
	child := exp.goes(f.Owned(f.Succeeded("done-workers-0", longAgo), done))
	exp.goes(f.Owned(f.FinishedPod("done-workers-0-0", "done-workers-0", longAgo), child))
	exp.goes(f.Owned(f.Selecting("done", "jobset.sigs.k8s.io/jobset-name", "done"), done))
	exp.goes(f.Owned(f.Workload.New("jobset-done"), done))
	exp.goes(f.Set(f.JobSet.Ended("ignored-ttl", "Failed", twoDaysAgo), "spec.ttlSecondsAfterFinished", "60"))

	running := exp.stays(f.JobSet.New("running"))
	exp.stays(f.Owned(f.Succeeded("running-workers-0", longAgo), running))
	exp.stays(f.JobSet.Ended("failed", "Failed", twoDaysAgo))
	exp.stays(f.Selecting("shared", "jobset.sigs.k8s.io/jobset-name", "done"))
	exp.stays(f.Labelled(f.Claim("checkpoints"), "jobset.sigs.k8s.io/jobset-name", "done"))
	g := exp.runAndCheck("--kinds=jobset,job,service,pvc")
	g.awaitMetric(2, "gleaner_deletions_total", "kind=jobset")
}

func TestSystemKubeflow(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, withCRDs)}
	withPolicy := func(o *unstructured.Unstructured, policy string) f.Object {
		return f.Set(o, "spec.runPolicy.cleanPodPolicy", policy)
	}
	const label = "training.kubeflow.org/job-name"
	names := []string{"service", "trainjob", "jobset"}
	for _, system := range kubeflow {
		name := strings.ToLower(system.Kind)
		names = append(names, name)
		done := exp.goes(system.Ended("done", "Succeeded", longAgo))
		exp.goes(f.Owned(f.FinishedPod(name+"-0", "", longAgo), done))
		exp.stays(system.Ended("running", "Running", longAgo))
		exp.stays(withPolicy(system.Ended("past-backoff-limit", "Failed", longAgo), "None"))
	}
	exp.goes(f.Annotated(withPolicy(f.TFJob.Ended("marked", "Failed", longAgo), "None"), "gleaner/ttl", "1d"))

	recent := exp.stays(withPolicy(f.PyTorchJob.Ended("recent", "Succeeded", time.Now()), "Running"))
	exp.goes(f.Owned(f.Selecting("recent-worker-0", label, "pod-gone"), recent))
	exp.stays(f.Owned(f.Selecting("recent-master-0", label, "pod-finished"), recent))
	exp.stays(f.Labelled(f.FinishedPod("recent-master-0", "", longAgo), label, "pod-finished"))
	debugged := exp.stays(withPolicy(f.PyTorchJob.Ended("debugged", "Failed", time.Now()), "None"))
	exp.stays(f.Owned(f.Selecting("debugged-worker-0", label, "debugged"), debugged))

	exp.goes(
		f.Owned(f.JobSet.Ended("tuned", "Completed", longAgo), exp.goes(f.TrainJob.Ended("tuned", "Complete", longAgo))))
	exp.stays(f.Owned(f.JobSet.Ended("tuning", "Completed", longAgo), exp.stays(f.TrainJob.New("tuning"))))
	exp.runAndCheck("--kinds", strings.Join(names, ","))
}

func TestSystemKubeflowOwnerThatRestartedUnseenKeepsItsService(t *testing.T) {
	env := newTestEnv(t, withCRDs)
	job := env.create(f.Set(f.PyTorchJob.Ended("train", "Failed", time.Now()), "spec.runPolicy.cleanPodPolicy", "All"))
	stalled := env.stallWatches("pytorchjobs")
	g := env.start("--kinds=service,pytorchjob")
	stalled.Store(true)
	env.must(env.plane.Patch(t.Context(), job, `{"status":{"conditions":[]}}`, "status"))
	service := env.create(f.Owned(f.Selecting("train-worker-0", "training.kubeflow.org/job-name", "train"), job))
	g.assertSavedByLiveCheck(service)
}

func TestSystemKubeflowServiceKeepsItsClockAcrossARestart(t *testing.T) {
	env := newTestEnv(t, withCRDs)
	job := env.create(f.Set(f.PyTorchJob.Ended("train", "Failed", time.Now()), "spec.runPolicy.cleanPodPolicy", "All"))
	service := env.create(f.Owned(f.Selecting("train-worker-0", "training.kubeflow.org/job-name", "train"), job))
	env.scope = append(env.scope, "--kinds=job,service,pytorchjob")
	env.recordOrphans(2)
	before := env.records()["service/train-worker-0"]

	// Delay the list of the owner's kind. If gleaner evaluated the Service before that cache had synced,
	// the verdict would be keep, and the Service would lose its grace timer.
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("pytorchjobs", "list", "watch") {
			time.Sleep(2 * time.Second)
		}
		forward(w)
	})
	env.recordOrphans(2)
	if after := env.records()["service/train-worker-0"]; before.Reason != "pods-gone" || after != before {
		t.Errorf("its record went from %+v to %+v", before, after)
	}

	// The owner may have run unseen until its kind was listed, so the Service is watched for a while after that list.
	const grace = 8 * time.Second
	env.proxy.Set(nil)
	list := env.holdFirst(func(r proxy.Request) bool { return r.Is("pytorchjobs", "list", "watch") })
	env.launch("--orphan-grace", grace.String())
	list.awaitHeld()
	time.Sleep(grace)
	released := time.Now()
	list.release()
	env.awaitGone(service)
	if watched := env.requests("delete", "services")[0].At.Sub(released); watched < grace/4 {
		t.Errorf("the Service went %v after its owner's kind was listed", watched)
	}
}

func TestSystemRayAndVolcano(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, withCRDs)}
	exp.goes(f.Owned(f.Succeeded("submitter", longAgo), exp.goes(f.Ray("done", "Complete", "SUCCEEDED", twoDaysAgo))))
	exp.goes(f.Ray("failed", "Failed", "FAILED", longAgo))
	exp.stays(f.Ray("stopped", "Complete", "STOPPED", twoDaysAgo))
	exp.stays(f.Ray("retrying", "Retrying", "FAILED", longAgo))
	exp.stays(f.Set(f.Ray("short-lived-cluster", "Complete", "SUCCEEDED", time.Now().Add(-time.Hour)),
		"spec.ttlSecondsAfterFinished", "0"))

	exp.goes(f.Volcano("done", "Completed", twoDaysAgo))
	exp.goes(f.Volcano("terminated", "Terminated", longAgo))
	exp.stays(f.Volcano("aborted", "Aborted", longAgo))
	// Volcano's kind is also named Job. This batch/v1 Job must not be mistaken for the Volcano Job of the same name.
	exp.stays(f.Succeeded("done", longAgo))
	exp.runAndCheck("--kinds=rayjob,volcanojob,service")
}

func TestSystemFromAKindFile(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, withCRDs)}
	exp.goes(f.SparkApp("done", "COMPLETED", longAgo))
	exp.stays(f.SparkApp("again", "PENDING_RERUN", longAgo))
	exp.stays(f.JobSet.Ended("not-turned-on", "Completed", longAgo))
	exp.runAndCheck("--kind-file=../../internal/kinds/testdata/spark.yaml", "--kinds=SparkApplications,service")
}

func TestSystemCRDMayComeAndGo(t *testing.T) {
	env := newTestEnv(t, private(t))
	flags := []string{"--kinds=job,service,mpijob"}
	if verdicts := env.plan(flags...); len(verdicts) != 0 {
		t.Errorf("plan gave %v", verdicts)
	}
	g := env.start(flags...)
	env.outlastGrace()
	for _, version := range []f.System{f.MPIJobV2, f.MPIJob} {
		crd, err := env.plane.Install(t.Context(), version)
		env.must(err)
		env.create(version.Ended("recent", "Succeeded", time.Now()))
		env.awaitGone(env.create(version.Ended("done", "Succeeded", longAgo)))
		g.awaitMetric(1, "gleaner_objects", "kind=mpijob")

		env.delete(crd)
		env.awaitGone(crd)
		g.awaitMetric(0, "gleaner_objects", "kind=mpijob")
		env.outlastGrace()
	}
	if code := g.status("/readyz"); code != 200 {
		t.Errorf("/readyz is %d", code)
	}
}

func TestFinishedPodsWithNoOwnerGo(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	exp.goes(f.FinishedPod("left", "gone", longAgo))
	exp.stays(f.FinishedPod("recent", "gone", time.Now()))
	exp.stays(f.Pod("pending", "gone"))
	exp.stays(f.Owned(f.FinishedPod("owned", "train", longAgo), exp.stays(f.Job("train"))))
	g := exp.runAndCheck("--kinds=pod,service")
	g.awaitMetric(2, "gleaner_objects", "kind=pod")
}
