package integration

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/archive"
	f "gleaner/test/fixture"
	"gleaner/test/kubelet"
	"gleaner/test/proxy"
)

func running(pod *corev1.Pod) *corev1.Pod {
	pod.Status.Phase = corev1.PodRunning
	pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	return pod
}

func numberedLines(n int) (lines []string) {
	for i := range n {
		lines = append(lines, fmt.Sprintln("line", i))
	}
	return lines
}

// tally counts by name.
type tally struct{ counts sync.Map }

func (t *tally) of(name string) *atomic.Int32 {
	count, _ := t.counts.LoadOrStore(name, &atomic.Int32{})
	return count.(*atomic.Int32)
}

func TestLogIsArchivedWholeHoweverItEnds(t *testing.T) {
	const cannotOpen = `failed to open log file "/var/log/pods/x/0.log": open /var/log/pods/x/0.log: `
	for name, log := range map[string]kubelet.Log{
		"torn":          {Entries: numberedLines(30), Torn: strings.Repeat("half a line ", 1000)},
		"torn-early":    {Entries: numberedLines(3), Torn: "half a line"},
		"own-open":      {Entries: append(numberedLines(30), `failed to open log file "app.log": denied`)},
		"own-read":      {Entries: append(numberedLines(30), `failed to read log file "/var/log/pods/x/0.log": EOF`)},
		"only-own-open": {Entries: []string{cannotOpen + "no such file or directory"}},
		"only-own-nil":  {Entries: []string{"container status is nil"}},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, bare)
			env.startNode(func(w http.ResponseWriter, r kubelet.Request) { log.Serve(w, r) })
			job, _ := env.failedWithPod(name)
			g := env.start(env.archiveFlag())
			env.await("an attempt to end", func() bool {
				return env.isDeleted(job) || g.metricOrZero("gleaner_archive_errors_total") > 2
			})
			if got := env.archived(job, "pods/*/*/main.0.log"); got != strings.Join(log.Entries, "")+log.Torn {
				t.Errorf("the archived log is %.300q", got)
			}
		})
	}
}

func TestLogThatBreaksOffIsReadAgainOrNoted(t *testing.T) {
	env := newTestEnv(t, bare)
	log := kubelet.Log{Entries: numberedLines(30)}
	var reads tally
	env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
		breaks := !r.OnlyEnd && reads.of(r.Pod).Add(1) == 1
		switch {
		case r.Pod == "always-at-once", breaks && strings.HasSuffix(r.Pod, "at-once"):
			kubelet.Break(w)
		case breaks:
			_, _ = io.WriteString(w, strings.Join(log.Entries[:25], ""))
			kubelet.Break(w)
		}
		log.Serve(w, r)
	})
	jobs := map[string]f.Object{}
	for _, name := range []string{"ended-midway", "ended-at-once", "running-midway", "running-at-once"} {
		jobs[name] = env.create(f.Failed(name, longAgo))
		pod := f.FailedPodOf(jobs[name], name, env.namespace)
		if strings.HasPrefix(name, "running") {
			pod = running(pod)
		}
		env.create(pod)
	}
	always, _ := env.failedWithPod("always-at-once")
	unscheduled := env.create(f.Failed("unscheduled", longAgo))
	env.create(f.Owned(f.Pod("unscheduled", "unscheduled"), unscheduled))
	env.start(env.archiveFlag())
	env.awaitGone(append(slices.Collect(maps.Values(jobs)), always, unscheduled)...)
	for name, job := range jobs {
		if got := env.archived(job, "pods/*/*/main.0.log"); got != strings.Join(log.Entries, "") {
			t.Errorf("the log of %s is %q", name, got)
		}
	}
	env.assertContains(env.archived(always, archive.IndexFile), "broke before")
	if index := env.archived(unscheduled, archive.IndexFile); !strings.Contains(index, "never scheduled") ||
		strings.Contains(index, `"file"`) {
		t.Errorf("a Pod that had no Node gives %s", index)
	}
}

func TestLogThatGrowsIsWrittenAgain(t *testing.T) {
	env := newTestEnv(t, bare)
	var grown atomic.Bool
	env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
		lines := map[bool]int{false: 60, true: 90}[grown.Load()]
		// The log also grows between the two requests of one read.
		if r.OnlyEnd {
			lines -= 20
		}
		kubelet.Log{Entries: numberedLines(1000 + lines)}.Serve(w, r)
	})
	job := env.create(f.Failed("train", longAgo))
	env.create(running(f.FailedPodOf(job, "train", env.namespace)))
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("jobs", "delete") && !grown.Swap(true) {
			// A new Pod calls for a new archive, as the passing of a minute would.
			env.create(f.FailedPodOf(job, "late", "no-such-node"))
			env.must(env.annotate(job, "note", "added-late"))
		}
		forward(w)
	})
	// Both copies are truncated, and have the same size.
	env.start(env.archiveFlag(), "--archive-max-log=1 KiB")
	env.awaitGone(job)
	env.assertContains(env.logsOf("job/train"), "line 1089\n")
}

func TestWorkloadWaitsForAContainerRuntimeThatIsDown(t *testing.T) {
	env := newTestEnv(t, bare)
	var isUp atomic.Bool
	var asked tally
	env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
		switch {
		case r.Pod == "train" && isUp.Load(), r.Pod == "restarted" && !r.Previous:
			describeRun(w, r)
		// This runtime comes back between the requests for the two runs.
		case r.Pod == "just-back" && (!r.Previous || asked.of("last run").Load() > 0):
			asked.of("last run").Add(1)
			describeRun(w, r)
		default:
			_, _ = io.WriteString(w, "unable to retrieve container logs for containerd://0a1b")
		}
	})
	job, _ := env.failedWithPod("train")
	abandoned, abandonedPod := env.failedWithPod("abandoned")
	restart := func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].RestartCount = 1 }
	// The kubelet itself removes the containers of these Pods, and the earlier runs of any.
	others := env.create(f.Failed("others", longAgo))
	for name, change := range map[string]func(*corev1.Pod){
		"evicted":     func(pod *corev1.Pod) { pod.Status.Reason = "Evicted" },
		"terminating": func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/hold"} },
		"restarted":   restart, "just-back": restart,
	} {
		if pod := env.create(f.Changed(f.FailedPodOf(others, name, env.namespace), change)); name == "terminating" {
			env.delete(pod)
		}
	}
	g := env.start(env.archiveFlag())
	env.assertGo(others)
	env.assertContains(env.archived(others, "pods/just-back/*/main.0.log"), "previous=true")
	env.assertStayUntil("several attempts", func() bool { return g.metricOrZero("gleaner_archive_errors_total") >= 6 },
		job, abandoned)
	env.assertContains(env.explain("job/train"), "unable to retrieve", "delete the Pod")
	isUp.Store(true)
	env.delete(abandonedPod)
	env.assertGo(job, abandoned)
	env.assertContains(env.logsOf("job/train"), "train main")
	env.assertContains(env.archived(abandoned, archive.IndexFile), "The Pod "+abandonedPod.GetName())
}
