package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/archive"
	f "gleaner/test/fixture"
	"gleaner/test/kubelet"
	"gleaner/test/proxy"
	"gleaner/test/s3server"
)

// startNode starts a Node that has the name of the test's namespace.
func (env *testEnv) startNode(serve func(http.ResponseWriter, kubelet.Request)) {
	stop, err := kubelet.Start(env.Context(), env.plane, env.namespace, serve)
	env.must(err)
	env.Cleanup(stop)
}

func describeRun(w http.ResponseWriter, r kubelet.Request) {
	_, _ = fmt.Fprintf(w, "%s %s previous=%v\n", r.Pod, r.Container, r.Previous)
}

func (env *testEnv) archiveFlag() string { return "--archive=file://" + env.dir + "/archive" }

// archived returns a file of a workload's archive, or "" if there is no such file. The name may be a glob.
func (env *testEnv) archived(workload f.Object, name string) string {
	folder := filepath.Join(env.dir, "archive", env.namespace, f.Describe(workload), string(workload.GetUID()))
	files, err := filepath.Glob(filepath.Join(folder, name))
	env.must(err)
	if len(files) == 0 {
		return ""
	}
	data, err := os.ReadFile(files[0])
	env.must(err)
	return string(data)
}

// failedWithPod creates a Job that is due, with one Pod of the same name on the test's Node.
func (env *testEnv) failedWithPod(name string) (job, pod f.Object) {
	job = env.create(f.Failed(name, longAgo))
	return job, env.create(f.FailedPodOf(job, name, env.namespace))
}

func (env *testEnv) logsOf(name string) string {
	env.Helper()
	return env.output("logs", name, "-n", env.namespace, env.archiveFlag())
}

func TestArchiveKeepsAllOfAWorkload(t *testing.T) {
	for _, scheme := range []string{"file", "s3"} {
		t.Run(scheme, func(t *testing.T) {
			env := newTestEnv(t, bare)
			flag := env.archiveFlag()
			if scheme == "s3" {
				server, err := s3server.Start(t.Context(), env.dir)
				env.must(err)
				t.Cleanup(server.Kill)
				flag, env.extraEnv = "--archive=s3://"+s3server.Bucket+"/my prefix/", server.Env
			}
			env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
				if r.Pod == "chatty" {
					_, _ = io.WriteString(w, "the start\n"+strings.Repeat("more\n", 100_000))
				}
				describeRun(w, r)
			})
			job := f.Failed("train", longAgo)
			job.Status.Conditions[0].Reason, job.Status.Conditions[1].Reason = "BackoffLimitExceeded", "BackoffLimitExceeded"
			env.create(job)
			env.create(f.Changed(f.FailedPodOf(job, "restarted", env.namespace), func(pod *corev1.Pod) {
				pod.Spec.InitContainers = []corev1.Container{{Name: "setup", Image: "example.invalid/setup"}}
				pod.Status.ContainerStatuses[0].RestartCount = 3
			}))
			env.create(f.FailedPodOf(job, "chatty", env.namespace))
			env.create(f.FailedPodOf(env.create(f.Job("other")), "unrelated", env.namespace))
			succeeded, secret := env.create(f.Succeeded("fine", longAgo)), env.create(f.Of("gone", f.Secret("token")))
			g := env.start(flag, "--archive-max-log=1 KiB", "--kinds=job,secret")
			env.awaitGone(job, succeeded, secret)
			g.awaitMetric(3, "gleaner_deletions_total")

			read := func(args ...string) string { return env.output(append(args, "-n", env.namespace, flag)...) }
			all := read("logs", "Jobs/Train")
			env.assertContains(all, "==> pod/restarted, container setup <==\nrestarted setup previous=false\n",
				"restarted main previous=false", "truncated", "more\nchatty main previous=false\n")
			if strings.Contains(all, "unrelated") || strings.Contains(all, "the start") || len(all) > 2000 {
				t.Errorf("the logs hold too much:\n%.3000s", all)
			}
			if got := read("logs", "job/train", "-c", "main", "--previous"); got != "restarted main previous=true\n" {
				t.Errorf("the previous run is %q", got)
			}
			env.assertContains(read("show", "job/train"), "kind: Job", "reason: BackoffLimitExceeded")
			setup := env.output("logs", "job/train", "-n", env.namespace, "--store", env.store, "--pod=restarted", "-c=setup")
			env.assertContains(setup, "restarted setup")
			env.assertContains(env.explain("job/train"), "/"+env.namespace+"/job/train/"+string(job.UID))
			for args, want := range map[string]string{
				"job/fine": "no archive of job/fine", "secret/token": "only workloads", "job/train -c typo": "main, setup",
				"job/train --uid 1": string(job.UID),
			} {
				_, stderr, _ := env.command(append(strings.Fields("logs "+args), "-n", env.namespace, flag)...)
				env.assertContains(stderr, want)
			}

			again := env.create(f.Labelled(f.Failed("train", longAgo), "attempt", "second"))
			env.awaitGone(again)
			g.awaitMetric(4, "gleaner_deletions_total")
			env.assertContains(read("show", "job/train"), "attempt: second")
			env.assertContains(read("logs", "job/train", "--uid", string(job.UID)), "restarted setup")

			g.stop()
			env.must(os.Remove(env.store))
			today := time.Now().UTC().Format(time.DateOnly)
			rows, stderr, _ := env.command("history", flag, "--since=30d", "--until", today, "-o=csv")
			env.assertContains(rows, ",secret,token,", ",job,fine,", ",failed,BackoffLimitExceeded,,"+scheme+"://")
			env.assertContains(stderr, "complete since", "later than --since")
			n, old := len(env.items("history", flag, "--kinds=jobs")), env.items("history", flag, "--until=2020-01-01")
			if n != 3 || len(old) > 0 {
				t.Errorf("the trail has %d Jobs, and up to 2020 it has %v", n, old)
			}
			env.assertContains(env.explain("job/train", flag), string(again.GetUID()))
		})
	}
}

func TestArchiveThatCannotBeWrittenHoldsOnlyWhatNeedsIt(t *testing.T) {
	env := newTestEnv(t, bare)
	env.startNode(describeRun)
	job, pod := env.failedWithPod("train")
	// A folder in the place of the log, and a file in the place of the trail, make exactly those writes fail.
	log := filepath.Join(env.dir, "archive", env.namespace, "job/train", string(job.GetUID()), "pods/train",
		string(pod.GetUID()), "main.0.log")
	trail := filepath.Join(env.dir, "archive/_audit")
	env.must(os.MkdirAll(log+"/in the way", 0o700))
	g := env.start(env.archiveFlag())
	g.awaitMetric(0, "gleaner_audit_failing")
	env.await("the trail to be begun", func() bool {
		files, _ := filepath.Glob(trail + "/*")
		return len(files) > 0
	})
	env.must(os.Rename(trail, trail+".away"))
	env.must(os.WriteFile(trail, nil, 0o600))
	env.awaitGone(env.create(f.Succeeded("fine", longAgo)))
	env.outlastGrace()
	env.assertStayUntil("the Job to be held", g.exports(1, "gleaner_archive_held"), job)
	env.assertEventually("the trail to count as failing", g.exports(1, "gleaner_audit_failing"))
	env.assertContains(env.explain("job/train"), "its archive is not whole", "sink failed")
	_, stderr, code := env.command("logs", "job/train", "-n", env.namespace, env.archiveFlag())
	if code == 0 || !strings.Contains(stderr, "not whole") ||
		g.metric("gleaner_archive_errors_total", "source=sink") == 0 {
		t.Errorf("an archive that is not whole gives %d: %s", code, stderr)
	}

	g.Kill()
	env.must(os.RemoveAll(log))
	env.must(os.Remove(trail))
	env.launch(env.archiveFlag(), "--once").awaitExit(0)
	env.assertContains(env.logsOf("job/train"), "train main")
	env.assertContains(env.output("history", env.archiveFlag()), "train", "fine", "canary")
}

func TestArchiveExcusesOnlyALogThatDoesNotExist(t *testing.T) {
	env := newTestEnv(t, bare)
	type answer struct {
		code    int
		body    string
		excused bool
	}
	answers := map[string]answer{
		"never-started": {400, `container "main" in pod "never-started" is waiting to start: image can't be pulled`, true},
		"evicted":       {400, `container "main" in pod "evicted" is terminated`, true},
		"file-removed": {
			200,
			`failed to try resolving symlinks in path "/var/log/pods/x/0.log": lstat /var/log/pods/x: no such file or directory`,
			true,
		},
		"unknown-to-it": {404, `pod "unknown-to-it" does not exist`, false},
		"other-400":     {400, "Unable to decode query.", false},
		"broken":        {500, "internal error", false},
		"forbidden":     {403, "Forbidden", false},
		"cut-short":     {200, "a line\n" + `failed to read log file "/var/log/pods/x/0.log": input/output error`, false},
		"cut-off":       {200, "the start\n", false},
		"no-status":     {200, "container status is nil", false},
		"cannot-open":   {200, `failed to open log file "/var/log/pods/x/0.log": too many open files`, false},
		"cannot-tail":   {200, `failed to tail 10 lines of log file "/var/log/pods/x/0.log": input/output error`, false},
		"first-is-bad":  {200, `failed to get parse function: unsupported log format: "x\n"`, false},
		"only-is-torn":  {200, `failed to get parse function: unsupported log format: "2030-01"`, true},
	}
	env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
		a := answers[r.Pod]
		w.WriteHeader(a.code)
		_, _ = io.WriteString(w, a.body)
		if r.Pod == "cut-off" && r.OnlyEnd {
			_, _ = io.WriteString(w, "the end\n")
		} else if r.Pod == "cut-off" {
			kubelet.Break(w)
		}
	})
	jobs := map[string]f.Object{}
	for name := range answers {
		jobs[name], _ = env.failedWithPod(name)
	}
	scaledDown := env.create(f.Failed("scaled-down", longAgo))
	env.create(f.FailedPodOf(scaledDown, "scaled-down", "no-such-node"))
	g := env.start(env.archiveFlag())
	env.awaitGone(scaledDown)
	env.assertContains(env.archived(scaledDown, archive.IndexFile), "no-such-node")
	var held []f.Object
	for name, a := range answers {
		if a.excused {
			env.awaitGone(jobs[name])
		} else {
			held = append(held, jobs[name])
		}
	}
	env.assertStayUntil("the other Jobs to be held", g.exports(len(held), "gleaner_archive_held"), held...)
	stdout, stderr, _ := env.command("logs", "job/file-removed", "-n", env.namespace, env.archiveFlag())
	if stdout != "" || !strings.Contains(stderr, "had no log: failed to try") {
		t.Errorf("an excused log gives %q and %q", stdout, stderr)
	}
}

func TestArchiveIsWrittenAgainAfterAChangeButLosesNoLog(t *testing.T) {
	env := newTestEnv(t, bare)
	var rotated atomic.Bool
	env.startNode(func(w http.ResponseWriter, r kubelet.Request) {
		if !rotated.Load() {
			describeRun(w, r)
		}
	})
	job, _ := env.failedWithPod("train")
	collected := env.create(f.FailedPodOf(job, "collected", env.namespace))
	env.create(running(f.FailedPodOf(job, "running", env.namespace)))
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("jobs", "delete") && !rotated.Swap(true) {
			env.delete(collected)
			env.create(f.FailedPodOf(job, "late", env.namespace))
			env.must(env.annotate(job, "note", "added-late"))
		}
		forward(w)
	})
	env.start(env.archiveFlag())
	env.awaitGone(job)
	env.assertContains(env.archived(job, archive.ManifestFile), "added-late")
	env.assertContains(env.archived(job, archive.IndexFile), `"late"`)
	env.assertContains(env.logsOf("job/train"), "train main", "collected main", "running main")
}

func TestArchiveFindsThePodsOfEachKindOrHolds(t *testing.T) {
	env := newTestEnv(t, withCRDs)
	env.startNode(describeRun)
	jobSet := env.create(f.JobSet.Ended("set", "Completed", longAgo))
	inner := env.create(f.Owned(f.Succeeded("set-workers", longAgo), jobSet))
	env.create(f.FailedPodOf(inner, "through-a-job", env.namespace))
	env.create(f.Labelled(f.FailedPodOf(env.create(f.Role("not-cached")), "by-label", env.namespace),
		"jobset.sigs.k8s.io/jobset-name", "set"))
	driver := f.FinishedPod("driver", "none", longAgo)
	driver.Spec.NodeName = env.namespace
	env.create(f.FailedPodOf(env.create(driver), "executor", env.namespace))
	build := env.create(f.Build("no-pods-key", "False", longAgo))
	kinds := env.writeFile("kinds.yaml", `kinds: [{name: build, apiVersion: ci.example.com/v1, kind: Build,
  resource: builds, succeeded: {condition: Succeeded}, failed: {cel: "true"}, finishTime: status.completionTime}]`)
	g := env.start(env.archiveFlag(), "--archive-outcomes=all", "--kinds=jobset,pod,build", "--kind-file", kinds)
	env.awaitGone(jobSet, driver)
	env.assertStayUntil("the Build to be held", g.exports(1, "gleaner_objects", "kind=build", "reason=held"), build)
	env.assertContains(env.logsOf("jobset/set"), "through-a-job main", "by-label main")
	env.assertContains(env.logsOf("pod/driver"), "driver main", "executor main")
}

func TestArchiveFollowsRulesAndPermissionsAndADryRunWritesNothing(t *testing.T) {
	env := newTestEnv(t, bare)
	env.startNode(describeRun)
	job, _ := env.failedWithPod("train")
	scratch := env.create(f.Labelled(f.Failed("scratch", longAgo), "tier", "scratch"))
	config := env.configFile(`
dryRun: false
rules: [{name: scratch, match: {selector: tier=scratch}, archiveOutcomes: None}]
`)
	flags := []string{env.archiveFlag(), "--config", config, "--kinds=job", "--once"}
	rights := []string{guardRights, "get namespaces", "delete jobs"}
	env.actAs(rights...)
	dry := env.launch(append(flags, "--dry-run")...)
	dry.awaitExit(0)
	_, err := os.Stat(env.dir + "/archive")
	if err == nil || !slices.Equal(dry.logged("would delete"), []string{"job/scratch", "job/train"}) {
		t.Errorf("the dry run would delete %v; looking for its archive gives %v", dry.logged("would delete"), err)
	}
	refused := env.launch(flags...)
	refused.awaitExit(1)
	env.assertContains(refused.Output(), "get pods/log")

	env.actAs(append(rights, "get jobs,pods/log", "get,list pods")...)
	env.launch(flags...).awaitExit(0)
	env.awaitGone(job, scratch)
	var index archive.Index
	env.must(json.Unmarshal([]byte(env.archived(job, archive.IndexFile)), &index))
	if len(index.Logs) != 1 || env.archived(job, index.Logs[0].File) != "train main previous=false\n" ||
		env.archived(scratch, "*") != "" {
		t.Errorf("the index is %+v, and the Job of the rule has %q", index, env.archived(scratch, "*"))
	}
}
