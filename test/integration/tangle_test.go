package integration

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"

	f "gleaner/test/fixture"
)

func TestSystemTangle(t *testing.T) {
	c := &cast{scene: newScene(t, withControllers)}
	const leaked, running, stranded = "tangle-ce-0123456789abcdef0123", "tangle-ce-1123456789abcdef0123", "tangle-ce-2123456789abcdef0123"
	c.gone = append(c.gone, c.awaitSlice(c.goes(f.Service(leaked))))
	service := c.stays(f.Service(running))
	job := c.stays(f.IndexedJob(running, running))
	c.goes(f.IndexedJob(stranded, stranded))
	c.stays(f.Changed(f.IndexedJob("queued", "queued"), func(j *batchv1.Job) { j.Spec.Suspend = new(true) }))
	kept := c.stays(f.Annotated(f.Service("kept"), "gleaner/keep", "true"))
	c.stays(f.IndexedJob("kept", "kept"))

	if verdict := c.plan()["job/"+stranded]; verdict != "keep service-missing" {
		t.Errorf("by default, the Job with no Service is %q", verdict)
	}
	dry := c.start("--adopt", "--dry-run")
	dry.awaitLog("would adopt")
	dry.stop()
	if len(c.requests("patch", "services")) > 0 {
		t.Error("the dry run changed a Service")
	}

	g := c.play("--adopt", "--missing-service-ttl=3s")
	if diff := cmp.Diff([]string{"service/" + running}, g.logged("adopted")); diff != "" || len(c.get(kept).GetOwnerReferences()) > 0 {
		t.Errorf("adoptions: %s", diff)
	}
	g.stop()
	c.delete(job)
	c.awaitGone(service)
}

func TestAdoptionCannotOverwriteAConcurrentChange(t *testing.T) {
	s := newScene(t, bare)
	s.create(f.Job("train"))
	service := s.create(f.Service("train"))
	s.beforeFirst("patch", "services", func() error { return s.annotate(service, "gleaner/keep", "true") })
	g := s.start("--adopt")
	g.awaitLog("will try again")
	s.outlastGrace()
	if owners := s.get(service).GetOwnerReferences(); len(owners) > 0 {
		t.Errorf("the Service has the owners %v", owners)
	}
}

func TestServiceIsNotAdoptedByAJobThatOnlyTheCacheStillHas(t *testing.T) {
	s := newScene(t, bare)
	old := s.create(f.Job("train"))
	stalled := s.stallWatches("jobs")
	s.start("--adopt")
	stalled.Store(true)
	s.delete(old)
	s.create(f.Job("train"))
	service := s.create(f.Service("train"))
	s.await("two attempts", func() bool {
		return len(s.requests("get", "jobs/train")) >= 2 || len(s.requests("patch", "services")) > 0
	})
	if owners := s.get(service).GetOwnerReferences(); len(owners) > 0 {
		t.Errorf("the Service has the owners %v", owners)
	}
}

func TestParentThatTheCacheHasNotSeenSavesARunningJob(t *testing.T) {
	for resource, test := range map[string]struct{ parent, job f.Object }{
		"services": {f.Service("train"), f.IndexedJob("train", "train")},
		"jobs":     {f.Job("task"), f.Labelled(f.Job("task-0"), "app", "funnel-executor")},
	} {
		t.Run(resource, func(t *testing.T) {
			s := newScene(t, bare)
			s.create(test.job)
			stalled := s.stallWatches(resource)
			g := s.start("--convention=funnel", "--missing-service-ttl=5s", "--orphan-grace=5s")
			stalled.Store(true)
			s.create(test.parent)
			g.awaitLog("not an orphan after all")
			s.assertStay(test.job)
		})
	}
}
