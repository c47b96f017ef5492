package integration

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func TestSystemTangle(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, withControllers)}
	const (
		leaked   = "tangle-ce-0123456789abcdef0123"
		running  = "tangle-ce-1123456789abcdef0123"
		stranded = "tangle-ce-2123456789abcdef0123"
	)
	exp.gone = append(exp.gone, exp.awaitSlice(exp.goes(f.Service(leaked))))
	service := exp.stays(f.Service(running))
	job := exp.stays(f.IndexedJob(running, running))
	exp.goes(f.IndexedJob(stranded, stranded))
	exp.stays(f.Changed(f.IndexedJob("queued", "queued"), func(j *batchv1.Job) { j.Spec.Suspend = new(true) }))
	kept := exp.stays(f.Annotated(f.Service("kept"), "gleaner/keep", "true"))
	exp.stays(f.IndexedJob("kept", "kept"))

	if verdict := exp.plan()["job/"+stranded]; verdict != "keep service-missing" {
		t.Errorf("by default, the Job with no Service is %q", verdict)
	}
	dry := exp.start("--adopt", "--dry-run")
	dry.awaitLog("would adopt")
	dry.stop()
	if len(exp.requests("patch", "services")) > 0 {
		t.Error("the dry run changed a Service")
	}

	g := exp.runAndCheck("--adopt", "--missing-service-ttl=3s")
	diff := cmp.Diff([]string{"service/" + running}, g.logged("adopted"))
	if diff != "" || len(exp.get(kept).GetOwnerReferences()) > 0 {
		t.Errorf("adoptions: %s", diff)
	}
	g.stop()
	exp.delete(job)
	exp.awaitGone(service)
}

func TestAdoptionCannotOverwriteAConcurrentChange(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(f.Job("train"))
	service := env.create(f.Service("train"))
	adoption := env.holdFirst(func(r proxy.Request) bool { return r.Is("services", "patch") })
	g := env.start("--adopt")
	adoption.awaitHeld()
	env.must(env.annotate(service, "gleaner/keep", "true"))
	adoption.release()
	env.await("the attempt to end", func() bool { return len(g.logs("will try again"))+len(g.logs("adopted")) > 0 })
	env.outlastGrace()
	if owners := env.get(service).GetOwnerReferences(); len(owners) > 0 {
		t.Errorf("the Service has the owners %v", owners)
	}
}

func TestServiceIsNotAdoptedByAJobThatOnlyTheCacheStillHas(t *testing.T) {
	env := newTestEnv(t, bare)
	old := env.create(f.Job("train"))
	stalled := env.stallWatches("jobs")
	env.start("--adopt")
	stalled.Store(true)
	env.delete(old)
	env.create(f.Job("train"))
	service := env.create(f.Service("train"))
	env.await("two attempts", func() bool {
		return len(env.requests("get", "jobs/train")) >= 2 || len(env.requests("patch", "services")) > 0
	})
	if owners := env.get(service).GetOwnerReferences(); len(owners) > 0 {
		t.Errorf("the Service has the owners %v", owners)
	}
}

func TestParentThatTheCacheHasNotSeenSavesARunningJob(t *testing.T) {
	for resource, test := range map[string]struct{ parent, job f.Object }{
		"services": {f.Service("train"), f.IndexedJob("train", "train")},
		"jobs":     {f.Job("task"), f.Labelled(f.Job("task-0"), "app", "funnel-executor")},
	} {
		t.Run(resource, func(t *testing.T) {
			env := newTestEnv(t, bare)
			env.create(test.job)
			stalled := env.stallWatches(resource)
			check := env.holdFirst(func(r proxy.Request) bool { return r.Is(resource, "get") })
			g := env.start("--convention=funnel", "--missing-service-ttl=2s")
			check.awaitHeld()
			stalled.Store(true)
			env.create(test.parent)
			check.release()
			g.assertSavedByLiveCheck(test.job)
		})
	}
}
