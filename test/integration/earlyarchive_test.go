package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/archive"
	f "gleaner/test/fixture"
	"gleaner/test/kubelet"
)

// assertWhole waits for a workload's index.
func (env *testEnv) assertWhole(workload f.Object) {
	env.Helper()
	env.assertEventually("a whole archive of "+f.Describe(workload), func() bool {
		return env.archived(workload, archive.IndexFile) != ""
	})
}

// assertSaved waits until a Pod's index names the file of a log.
func (env *testEnv) assertSaved(workload f.Object, pod, file string) {
	env.Helper()
	env.assertEventually(file+" of "+pod+" to be saved", func() bool {
		return strings.Contains(env.archived(workload, "pods/"+pod+"/*/logs.json"), file)
	})
}

// finishJob gives a Job the status of another.
func (env *testEnv) finishJob(like *batchv1.Job) {
	jobs := env.plane.Client.BatchV1().Jobs(env.namespace)
	job, err := jobs.Get(env.Context(), like.Name, metav1.GetOptions{})
	env.must(err)
	job.Status = like.Status
	_, err = jobs.UpdateStatus(env.Context(), job, metav1.UpdateOptions{})
	env.must(err)
}

// restart has a Pod's container fail and run again, for the given time in all.
func (env *testEnv) restart(name string, restarts int32) {
	pods := env.plane.Client.CoreV1().Pods(env.namespace)
	pod, err := pods.Get(env.Context(), name, metav1.GetOptions{})
	env.must(err)
	status := &pod.Status.ContainerStatuses[0]
	status.RestartCount = restarts
	status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: metav1.Now()}
	_, err = pods.UpdateStatus(env.Context(), pod, metav1.UpdateOptions{})
	env.must(err)
}

func (env *testEnv) runningPodOf(job f.Object, name string) f.Object {
	pod := running(f.FailedPodOf(job, name, env.namespace))
	pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
	return env.create(pod)
}

func TestLogOfAFailedAttemptIsSavedWhileItsJobRetries(t *testing.T) {
	env := newTestEnv(t, bare)
	env.startNode(describeRun)
	g := env.start(env.archiveFlag())
	job := env.create(f.Job("train"))
	first := env.create(f.FailedPodOf(job, "first", env.namespace))
	env.assertSaved(job, "first", "main.0.log")
	env.assertEventually("the manifest", func() bool { return env.archived(job, archive.ManifestFile) != "" })
	env.delete(first)
	env.assertContains(env.logsOf("job/train"), "first main")
	env.assertContains(env.output("show", "job/train", "--pod=first", "-n", env.namespace, env.archiveFlag()), "phase: Failed")
	if index := env.archived(job, archive.IndexFile); index != "" {
		t.Errorf("the archive of a running Job claims to be whole: %s", index)
	}
	g.awaitMetric(1, "gleaner_archive_log_delay_seconds_count")

	env.create(f.Changed(f.FailedPodOf(job, "second", env.namespace), func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodSucceeded
	}))
	// The Job is due at once, and nothing in the cluster shows any more that it had a failed Pod.
	env.finishJob(f.Succeeded("train", longAgo))
	env.assertGo(job)
	env.assertContains(env.archived(job, archive.IndexFile), `"succeeded"`, `"first"`)
	env.assertContains(env.archived(job, archive.ManifestFile), "Complete")
	if logs := env.logsOf("job/train"); strings.Contains(logs, "second") || g.metric("gleaner_archive_missed_total") != 0 {
		t.Errorf("the logs are %q, or one counts as missed", logs)
	}
}

func TestEachRunOfAContainerIsSavedUnderItsOwnNumber(t *testing.T) {
	env := newTestEnv(t, bare)
	var restarts atomic.Int32
	env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
		// The container fails again while the log of its second run is being read.
		if r.Previous && restarts.CompareAndSwap(2, 3) {
			env.restart("train", 3)
		}
		run := restarts.Load()
		if r.Previous {
			run--
		}
		_, _ = fmt.Fprintln(w, "run", run)
	})
	job := env.create(f.Job("train"))
	pod := env.runningPodOf(job, "train")
	env.start(env.archiveFlag())
	restarts.Store(1)
	env.restart("train", 1)
	env.assertSaved(job, "train", "main.0.log")
	restarts.Store(2)
	env.restart("train", 2)
	env.assertSaved(job, "train", "main.2.log")
	for run, want := range []string{"run 0\n", "", "run 2\n", ""} {
		if got := env.archived(job, fmt.Sprintf("pods/*/*/main.%d.log", run)); got != want {
			t.Errorf("the log of run %d is %q", run, got)
		}
	}

	// At a deadline the Job controller deletes the running Pod.
	env.must(env.plane.Client.CoreV1().Pods(env.namespace).Delete(t.Context(), pod.GetName(), metav1.DeleteOptions{}))
	env.assertSaved(job, "train", "main.3.log")
	env.assertContains(env.archived(job, "pods/*/*/logs.json"), "main.0.log", "main.2.log")
}

func TestBacklogIsArchivedOnceWhileNothingMayBeDeleted(t *testing.T) {
	env := newTestEnv(t, bare)
	var reads tally
	env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
		if !r.OnlyEnd {
			reads.of(r.Pod).Add(1)
		}
		describeRun(w, r)
	})
	flags := []string{env.archiveFlag(), "--delete-budget=1"}
	spender := env.create(f.Succeeded("spends-the-budget", longAgo))
	g := env.start(flags...)
	env.awaitGone(spender)
	g.stop()
	due, _ := env.failedWithPod("due")
	waiting, retrying := env.create(f.Failed("waiting", anHourAgo())), env.create(f.Job("retrying"))
	env.create(f.Changed(finishedPodOf(waiting, "waiting"), func(pod *corev1.Pod) { pod.Spec.NodeName = env.namespace }))
	env.create(f.FailedPodOf(retrying, "retrying", env.namespace))
	env.runningPodOf(retrying, "restarting")
	env.restart("restarting", 1)
	g = env.start(flags...)
	env.assertWhole(due)
	env.assertWhole(waiting)
	env.assertSaved(retrying, "retrying", "main.0.log")
	env.assertSaved(retrying, "restarting", "main.0.log")
	env.assertEventually("the manifest", func() bool { return env.archived(retrying, archive.ManifestFile) != "" })
	g.Kill()

	files := func() map[string]os.FileInfo {
		all := map[string]os.FileInfo{}
		env.must(filepath.Walk(filepath.Join(env.dir, "archive", env.namespace), func(name string, file os.FileInfo, err error) error {
			if err == nil && !file.IsDir() && !strings.HasPrefix(file.Name(), ".") {
				all[name] = file
			}
			return err
		}))
		return all
	}
	before := files()
	g = env.start(flags...)
	env.await("each key to have had its attempt", func() bool {
		return g.metricOrZero("workqueue_work_duration_seconds_count", "name=archive") >= 5 &&
			g.metricOrZero("workqueue_depth", "name=archive") == 0
	})
	for name, file := range files() {
		if !os.SameFile(file, before[name]) {
			t.Errorf("%s was written again", name)
		}
	}
	for _, pod := range []string{"due", "waiting", "retrying", "restarting"} {
		if n := reads.of(pod).Load(); n != 1 {
			t.Errorf("the log of %s was read %d times", pod, n)
		}
	}
	env.assertStay(due)
}

func TestLogThatHasExpiredFromTheArchiveIsSavedAgainBeforeTheDelete(t *testing.T) {
	env := newTestEnv(t, bare)
	env.startNode(describeRun)
	job := env.create(f.Failed("train", anHourAgo()))
	env.create(f.FailedPodOf(job, "train", env.namespace))
	env.start(env.archiveFlag())
	env.assertWhole(job)
	logs, err := filepath.Glob(filepath.Join(env.dir, "archive", env.namespace, "job/train/*/pods/*/*/main.0.log"))
	env.must(err)
	env.must(os.Remove(logs[0]))
	env.must(env.annotate(job, "gleaner/ttl", "0s"))
	env.assertGo(job)
	env.assertContains(env.archived(job, "pods/*/*/main.0.log"), "train main")
}

func TestKeptWorkloadIsArchivedOnlyOnRequest(t *testing.T) {
	env := newTestEnv(t, bare)
	var reads tally
	env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
		reads.of(r.Pod).Add(1)
		describeRun(w, r)
	})
	kept := []f.Object{
		env.create(f.Owned(f.Failed("nightly", longAgo), env.create(f.CronJob("nightly")))),
		env.create(f.Kept(f.Failed("marked", longAgo))),
		env.create(f.Labelled(f.Failed("managed", longAgo), "app.kubernetes.io/managed-by", "Helm")),
		env.create(f.Changed(f.Failed("own-ttl", time.Now()), func(job *batchv1.Job) {
			job.Spec.TTLSecondsAfterFinished = new(int32(3600))
		})),
	}
	for _, job := range kept {
		env.create(f.FailedPodOf(job, job.GetName(), env.namespace))
	}
	g := env.start(env.archiveFlag())
	ordinary, _ := env.failedWithPod("ordinary")
	env.awaitGone(ordinary)
	g.stop()
	for _, job := range kept {
		if n := reads.of(job.GetName()).Load(); n > 0 || env.archived(job, "*") != "" {
			t.Errorf("%s was archived, and its log was read %d times", job.GetName(), n)
		}
	}
	env.start(env.archiveFlag(), "--config", env.configFile("dryRun: false\nrules: [{name: all, archiveKept: true}]"))
	for _, job := range kept {
		env.assertWhole(job)
		env.assertContains(env.logsOf(f.Describe(job)), job.GetName()+" main")
	}
	env.assertStay(kept...)
}

func TestLogThatIsLostBeforeItIsSavedIsCounted(t *testing.T) {
	env := newTestEnv(t, bare)
	env.startNode(func(w http.ResponseWriter, _ kubelet.Request) { w.WriteHeader(http.StatusInternalServerError) })
	g := env.start(env.archiveFlag())
	job := env.create(f.Job("train"))
	env.create(f.FailedPodOf(job, "scaled-down", "no-such-node"))
	g.awaitMetric(1, "gleaner_archive_missed_total", "cause=log-gone")
	pod := env.create(f.FailedPodOf(job, "unreadable", env.namespace))
	env.await("an attempt to fail", func() bool { return g.metricOrZero("gleaner_archive_errors_total") > 0 })
	env.delete(pod)
	g.awaitMetric(1, "gleaner_archive_missed_total", "cause=pod-gone")
	if held := g.metric("gleaner_archive_held"); held != 0 {
		t.Errorf("%v workloads count as held, and none is due", held)
	}
}

func TestLogOfALaterPodOfTheSameNameIsNotTakenForThatOfTheFirst(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(f.Job("train"))
	first := env.create(f.FailedPodOf(job, "worker-0", env.namespace))
	var replaced atomic.Bool
	env.startNode(func(w http.ResponseWriter, _ kubelet.Request) {
		if !replaced.Swap(true) {
			env.delete(first)
			env.runningPodOf(job, "worker-0")
		}
		_, _ = fmt.Fprintln(w, "the later Pod")
	})
	env.start(env.archiveFlag())
	env.assertSaved(job, "worker-0", "main")
	if log := env.archived(job, "pods/*/*/main.0.log"); log != "" {
		t.Errorf("the first Pod's log is %q", log)
	}
}

func TestPodWithoutAnOwnerThatChangesWhileItWaitsIsArchived(t *testing.T) {
	env := newTestEnv(t, bare)
	var repaired atomic.Bool
	env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
		if !repaired.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		describeRun(w, r)
	})
	pod := f.FailedPodOf(f.Job("none"), "task", env.namespace)
	pod.OwnerReferences = nil
	env.create(pod)
	g := env.start(env.archiveFlag(), "--kinds=pod")
	env.await("an attempt to fail", func() bool { return g.metricOrZero("gleaner_archive_errors_total") > 0 })
	env.must(env.annotate(pod, "read-by", "its-launcher"))
	repaired.Store(true)
	env.assertWhole(pod)
}
