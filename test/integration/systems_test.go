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

// withCRDs has every system's CRD, and a garbage collector that knows them.
var withCRDs plane = sync.OnceValues(func() (*controlplane.ControlPlane, error) {
	c, err := sharedPlane()()
	for _, system := range append(kubeflow, f.JobSet, f.Workload, f.TrainJob, f.RayJob, f.VolcanoJob, f.Spark) {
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
	c := &cast{scene: newScene(t, withCRDs)}
	done := c.goes(f.JobSet.Ended("done", "Completed", longAgo))
	child := c.goes(f.Owned(f.Succeeded("done-workers-0", longAgo), done))
	c.goes(f.Owned(f.FinishedPod("done-workers-0-0", "done-workers-0", longAgo), child))
	c.goes(f.Owned(f.Selecting("done", "jobset.sigs.k8s.io/jobset-name", "done"), done))
	c.goes(f.Owned(f.Workload.New("jobset-done"), done))
	c.goes(f.Set(f.JobSet.Ended("ignored-ttl", "Failed", twoDaysAgo), "spec.ttlSecondsAfterFinished", "60"))

	running := c.stays(f.JobSet.New("running"))
	c.stays(f.Owned(f.Succeeded("running-workers-0", longAgo), running))
	c.stays(f.JobSet.Ended("failed", "Failed", twoDaysAgo))
	c.stays(f.Selecting("shared", "jobset.sigs.k8s.io/jobset-name", "done"))
	c.stays(f.Labelled(f.Claim("checkpoints"), "jobset.sigs.k8s.io/jobset-name", "done"))
	g := c.play("--kinds=jobset,job,service,pvc")
	g.awaitMetric(2, "gleaner_deletions_total", "kind=jobset")
}

func TestSystemKubeflow(t *testing.T) {
	c := &cast{scene: newScene(t, withCRDs)}
	withPolicy := func(o *unstructured.Unstructured, policy string) f.Object {
		return f.Set(o, "spec.runPolicy.cleanPodPolicy", policy)
	}
	const label = "training.kubeflow.org/job-name"
	names := []string{"service", "trainjob", "jobset"}
	for _, system := range kubeflow {
		name := strings.ToLower(system.Kind)
		names = append(names, name)
		done := c.goes(system.Ended("done", "Succeeded", longAgo))
		c.goes(f.Owned(f.FinishedPod(name+"-0", "", longAgo), done))
		c.stays(system.Ended("running", "Running", longAgo))
		c.stays(withPolicy(system.Ended("past-backoff-limit", "Failed", longAgo), "None"))
	}
	c.goes(f.Annotated(withPolicy(f.TFJob.Ended("marked", "Failed", longAgo), "None"), "gleaner/ttl", "1d"))

	recent := c.stays(withPolicy(f.PyTorchJob.Ended("recent", "Succeeded", time.Now()), "Running"))
	c.goes(f.Owned(f.Selecting("recent-worker-0", label, "pod-gone"), recent))
	c.stays(f.Owned(f.Selecting("recent-master-0", label, "pod-finished"), recent))
	c.stays(f.Labelled(f.FinishedPod("recent-master-0", "", longAgo), label, "pod-finished"))
	debugged := c.stays(withPolicy(f.PyTorchJob.Ended("debugged", "Failed", time.Now()), "None"))
	c.stays(f.Owned(f.Selecting("debugged-worker-0", label, "debugged"), debugged))

	c.goes(f.Owned(f.JobSet.New("tuned"), c.goes(f.TrainJob.Ended("tuned", "Complete", longAgo))))
	c.stays(f.Owned(f.JobSet.Ended("tuning", "Completed", longAgo), c.stays(f.TrainJob.New("tuning"))))
	c.play("--kinds", strings.Join(names, ","))
}

func TestSystemKubeflowOwnerThatRestartedUnseenKeepsItsService(t *testing.T) {
	s := newScene(t, withCRDs)
	job := s.create(f.Set(f.PyTorchJob.Ended("train", "Failed", time.Now()), "spec.runPolicy.cleanPodPolicy", "All"))
	stalled := s.stallWatches("pytorchjobs")
	g := s.start("--kinds=service,pytorchjob")
	stalled.Store(true)
	s.must(s.plane.Patch(t.Context(), job, `{"status":{"conditions":[]}}`, "status"))
	service := s.create(f.Owned(f.Selecting("train-worker-0", "training.kubeflow.org/job-name", "train"), job))
	g.awaitLog("not an orphan after all")
	s.assertStay(service)
}

func TestSystemKubeflowServiceKeepsItsClockAcrossARestart(t *testing.T) {
	s := newScene(t, withCRDs)
	job := s.create(f.Set(f.PyTorchJob.Ended("train", "Failed", time.Now()), "spec.runPolicy.cleanPodPolicy", "All"))
	s.create(f.Owned(f.Selecting("train-worker-0", "training.kubeflow.org/job-name", "train"), job))
	s.scope = append(s.scope, "--kinds=job,service,pytorchjob")
	s.recordOrphans(2)
	before := s.records()["service/train-worker-0"]

	// The owner is listed last. Judged without it, the Service would be kept, and lose its clock.
	s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("pytorchjobs", "list", "watch") {
			time.Sleep(2 * time.Second)
		}
		forward(w)
	})
	s.recordOrphans(2)
	if after := s.records()["service/train-worker-0"]; before.Reason != "pods-gone" || after != before {
		t.Errorf("its record went from %+v to %+v", before, after)
	}
}

func TestSystemRayAndVolcano(t *testing.T) {
	c := &cast{scene: newScene(t, withCRDs)}
	c.goes(f.Owned(f.Succeeded("submitter", longAgo), c.goes(f.Ray("done", "Complete", "SUCCEEDED", twoDaysAgo))))
	c.goes(f.Ray("failed", "Failed", "FAILED", longAgo))
	c.stays(f.Ray("stopped", "Complete", "STOPPED", twoDaysAgo))
	c.stays(f.Ray("retrying", "Retrying", "FAILED", longAgo))
	c.stays(f.Set(f.Ray("short-lived-cluster", "Complete", "SUCCEEDED", time.Now().Add(-time.Hour)), "spec.ttlSecondsAfterFinished", "0"))

	c.goes(f.Volcano("done", "Completed", twoDaysAgo))
	c.goes(f.Volcano("terminated", "Terminated", longAgo))
	c.stays(f.Volcano("aborted", "Aborted", longAgo))
	// Volcano's kind is called Job too.
	c.stays(f.Succeeded("done", longAgo))
	c.play("--kinds=rayjob,volcanojob,service")
}

func TestSystemFromAKindFile(t *testing.T) {
	c := &cast{scene: newScene(t, withCRDs)}
	spark := func(name, state string) f.Object {
		return f.Set(f.Spark.New(name), "status", "{applicationState: {state: "+state+"}, terminationTime: "+f.Time(longAgo)+"}")
	}
	c.goes(spark("done", "COMPLETED"))
	c.stays(spark("again", "PENDING_RERUN"))
	c.stays(f.JobSet.Ended("not-turned-on", "Completed", longAgo))
	c.play("--kind-file=../../internal/kinds/testdata/spark.yaml", "--kinds=SparkApplications,service")
}

func TestSystemCRDMayComeAndGo(t *testing.T) {
	s := newScene(t, private(t))
	flags := []string{"--kinds=job,service,mpijob"}
	if verdicts := s.plan(flags...); len(verdicts) != 0 {
		t.Errorf("plan gave %v", verdicts)
	}
	g := s.start(flags...)
	s.outlastGrace()
	for _, version := range []f.System{f.MPIJobV2, f.MPIJob} {
		crd, err := s.plane.Install(t.Context(), version)
		s.must(err)
		s.create(version.Ended("recent", "Succeeded", time.Now()))
		s.awaitGone(s.create(version.Ended("done", "Succeeded", longAgo)))
		g.awaitMetric(1, "gleaner_objects", "kind=mpijob")

		s.delete(crd)
		s.awaitGone(crd)
		g.awaitMetric(0, "gleaner_objects", "kind=mpijob")
		s.outlastGrace()
	}
	if code := g.status("/readyz"); code != 200 {
		t.Errorf("/readyz is %d", code)
	}
}

func TestFinishedPodsWithNoOwnerGo(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	c.goes(f.FinishedPod("left", "gone", longAgo))
	c.stays(f.FinishedPod("recent", "gone", time.Now()))
	c.stays(f.Pod("pending", "gone"))
	c.stays(f.Owned(f.FinishedPod("owned", "train", longAgo), c.stays(f.Job("train"))))
	g := c.play("--kinds=pod,service")
	g.awaitMetric(2, "gleaner_objects", "kind=pod")
}
