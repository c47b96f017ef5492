package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"gleaner/internal/archive"
	f "gleaner/test/fixture"
	"gleaner/test/kubelet"
	"gleaner/test/proxy"
)

func TestNodeThatHangsHoldsOnlyItsOwnPods(t *testing.T) {
	env := newTestEnv(t, bare)
	env.startNode(describeRun)
	var hung atomic.Int32
	repaired, hangs := make(chan struct{}), env.namespace+"-hangs"
	stop, err := kubelet.Start(t.Context(), env.plane, hangs, func(w http.ResponseWriter, r kubelet.Request) {
		hung.Add(1)
		select {
		case <-r.Abandoned:
		case <-repaired:
			describeRun(w, r)
		}
	})
	env.must(err)
	t.Cleanup(stop)
	create := func(node string, n int) (jobs []f.Object) {
		for i := range n {
			namespace, name := fmt.Sprint(env.namespace, "-", i%10), fmt.Sprint(node, "-job-", i)
			job := env.create(f.In(namespace, f.Failed(name, longAgo)))
			env.create(f.In(namespace, f.FailedPodOf(job, name, node)))
			jobs = append(jobs, job)
		}
		return jobs
	}
	for i := range 10 {
		namespace := fmt.Sprint(env.namespace, "-", i)
		env.must(env.plane.Create(t.Context(), f.Namespace(namespace)))
		env.scope = append(env.scope, "--namespace", namespace)
	}
	held := create(hangs, 40)
	g := env.start(env.archiveFlag(), "--kinds=job")
	env.await("a request to hang", func() bool { return hung.Load() > 0 })
	healthy := create(env.namespace, 10)
	env.assertEventually("the other Jobs to go", g.exports(len(healthy), "gleaner_deletions_total"))
	env.assertStayUntil("the Jobs to be held", g.exports(len(held), "gleaner_archive_held"), held...)
	// Each of the 16 workers may run into the Node once. After that it gets one request in 35 seconds.
	if n := hung.Load(); n > 25 || len(g.logs("archives in this namespace keep failing")) > 0 {
		t.Errorf("%d requests have hung, and the parked namespaces are %v", n, g.logs("archives in this namespace"))
	}
	close(repaired)
	env.assertGo(held...)
}

// archivedFiles returns the files of a workload's Pods. A file that is written again is no longer the same file.
func (env *testEnv) archivedFiles(workload f.Object) map[string]os.FileInfo {
	names, err := filepath.Glob(filepath.Join(env.dir, "archive", env.namespace, f.Describe(workload), "*/pods/*/*/[^.]*"))
	env.must(err)
	files := map[string]os.FileInfo{}
	for _, name := range names {
		files[name], err = os.Stat(name)
		env.must(err)
	}
	return files
}

func TestEndedRunIsWrittenOnce(t *testing.T) {
	env := newTestEnv(t, bare)
	var reads tally
	var repaired atomic.Bool
	env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
		if r.Pod == "pod-0" && !repaired.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		} else if !r.OnlyEnd {
			reads.of(r.Pod).Add(1)
		}
		describeRun(w, r)
	})
	const pods = 10
	job := env.create(f.Failed("train", longAgo))
	for i := range pods {
		env.create(f.FailedPodOf(job, fmt.Sprint("pod-", i), env.namespace))
	}
	g := env.start(env.archiveFlag())
	env.assertEventually("all but one log to be saved", func() bool { return len(env.archivedFiles(job)) == 3*pods-2 })
	first := env.archivedFiles(job)
	env.await("more attempts", func() bool { return g.metricOrZero("gleaner_archive_errors_total") >= 3 })
	if n := reads.of("pod-1").Load(); n != 1 {
		t.Errorf("a log was read %d times", n)
	}

	g.Kill()
	repaired.Store(true)
	env.start(env.archiveFlag())
	env.assertGo(job)
	last := env.archivedFiles(job)
	for name, file := range first {
		if !os.SameFile(file, last[name]) || !file.ModTime().Equal(last[name].ModTime()) {
			t.Errorf("%s was written again", name)
		}
	}
	env.assertContains(env.logsOf("job/train"), "pod-0 main previous=false\n\n==> pod/pod-1,", "pod-9 main")
}

func TestChangeToAWorkloadCostsOnlyItsManifest(t *testing.T) {
	env := newTestEnv(t, bare)
	env.startNode(describeRun)
	job, _ := env.failedWithPod("train")
	var changes atomic.Int32
	var settled atomic.Bool
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("jobs", "delete") && !settled.Load() {
			env.must(env.annotate(job, "change", fmt.Sprint("number-", changes.Add(1))))
		}
		forward(w)
	})
	g := env.start(env.archiveFlag())
	env.await("a change", func() bool { return changes.Load() > 0 })
	forOneArchive := len(env.requests("get", "pods"))
	env.await("more archives", func() bool { return g.metricOrZero("gleaner_archives_total") >= 4 })
	env.assertContains(env.explain("job/train"), "keeps changing")

	// A whole archive says which of its logs are final, so a restart reads none of those again.
	g.Kill()
	settled.Store(true)
	if n := len(env.requests("get", "pods")); n != forOneArchive {
		t.Errorf("the changes took %d more requests for the Pod and its log", n-forOneArchive)
	}
	env.start(env.archiveFlag())
	env.assertGo(job)
	if n := len(env.requests("get", "pods")) - forOneArchive; n > 1 {
		t.Errorf("the Pod and its log took %d more requests, of which only one is for its manifest", n)
	}
	env.assertContains(env.archived(job, archive.ManifestFile), "number-")
	env.assertContains(env.logsOf("job/train"), "train main")
}
