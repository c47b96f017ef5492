package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	f "gleaner/test/fixture"
	"gleaner/test/process"
)

const outOfMemory = "BackoffLimitExceeded: container main exited with 137 (OOMKilled)"

func overItsBackoffLimit(name string, at time.Time) *batchv1.Job {
	job := f.Labelled(f.Failed(name, at), "team", "ml")
	for i := range job.Status.Conditions {
		job.Status.Conditions[i].Reason = batchv1.JobReasonBackoffLimitExceeded
	}
	return job
}

func killedPodOf(job f.Object, node string) *corev1.Pod {
	pod := f.FailedPodOf(job, job.GetName()+"-0", node)
	end := pod.Status.ContainerStatuses[0].State.Terminated
	end.ExitCode, end.Reason = 137, "OOMKilled"
	return pod
}

// createBoundClaim creates a claim of 1 GiB that owner owns, and its volume.
func (env *testEnv) createBoundClaim(name string, owner f.Object, reclaim corev1.PersistentVolumeReclaimPolicy) {
	claim := f.Owned(f.Claim(name), owner)
	volume := f.Bound(claim, env.namespace)
	volume.Spec.PersistentVolumeReclaimPolicy = reclaim
	env.create(claim)
	env.create(volume)
}

func TestHistorySaysWhyAJobFailedAndWhatWentWithIt(t *testing.T) {
	env := newTestEnv(t, bare)
	job, bereft := env.create(overItsBackoffLimit("train", time.Now())), env.create(overItsBackoffLimit("bereft", longAgo))
	env.create(killedPodOf(job, ""))
	env.create(f.Owned(f.FinishedPod("train-1", "train", time.Now()), job))
	env.createBoundClaim("scratch", job, corev1.PersistentVolumeReclaimDelete)
	env.createBoundClaim("results", job, corev1.PersistentVolumeReclaimRetain)
	env.create(f.Owned(f.Claim("unbound"), job))
	// At first the Job is kept, because of its claims.
	env.assertContains(env.explain("job/train"), "owns-claim", outOfMemory+", in pod/train-0.")
	env.assertContains(env.explain("job/bereft"), "BackoffLimitExceeded. No failed Pod of it is known")

	g := env.start()
	env.awaitGone(bereft)
	env.assertContains(env.explain("job/train"), "the running daemon", outOfMemory)
	env.must(env.annotate(job, "gleaner/ttl", "0"))
	env.awaitGone(job)
	for name, want := range map[string]int{
		"gleaner_removed_objects_total": 6, "gleaner_removed_pods_total": 2, "gleaner_freed_bytes_total": 1 << 30,
		"gleaner_recent_deletions": 6, "gleaner_recent_removed_pods": 2, "gleaner_recent_freed_bytes": 1 << 30,
	} {
		env.assertEventually(name, g.exports(want, name))
	}
	if reads := env.requests("get", "pods"); len(reads) > 0 {
		t.Errorf("gleaner has read Pods: %v", reads)
	}
	for range 2 {
		env.assertContains(env.output("history", "--store", env.store), outOfMemory,
			"Total: 6 objects, 2 Pods, 1.0 GiB freed. That leaves out 1.0 GiB")
		for _, narrowing := range []string{"job/train", "-l=team=ml", "job"} {
			env.assertContains(env.output("history", "--store", env.store, narrowing), "1.0 GiB freed. That leaves out 1.0")
		}
		env.assertContains(env.output("history", "--store", env.store, "job/bereft"), "0.0 GiB freed.")
		env.assertStored([]string{"job/train"}, "history", "job/train")
		env.assertStored([]string{"job/bereft", "job/train"}, "history", "-l", "team=ml")
		env.assertStored([]string{"persistentvolumeclaim/unbound"}, "history", "pvc/unbound", "-l", "!team")
		env.assertContains(env.explain("job/train"), "gleaner deleted it", outOfMemory)
		g.stop()
		g = env.start()
	}
}

func TestArchiveAnswersAsTheStoreDoes(t *testing.T) {
	env := newTestEnv(t, bare)
	env.startNode(describeRun)
	job := env.create(f.Annotated(overItsBackoffLimit("train", longAgo), "gleaner/ttl", "0"))
	env.createBoundClaim("scratch", job, corev1.PersistentVolumeReclaimDelete)
	env.create(killedPodOf(job, env.namespace))
	other := env.create(f.Service("other"))
	g := env.start(env.archiveFlag())
	env.awaitGone(job, other)
	g.stop()
	for _, args := range [][]string{{"history", "job/train"}, {"history", "-l", "team in (ml)"}} {
		env.assertContains(env.output(append(args, env.archiveFlag())...), outOfMemory, "1 object, 1 Pod, 1.0 GiB")
	}
	env.assertContains(env.output("history", "-l", "!team", env.archiveFlag()), "other", "Total: 3 objects, 0 Pods,")
	for _, scope := range []string{"-A", "-n=" + env.namespace} {
		stdout, stderr, _ := env.command("history", env.archiveFlag()+"/"+env.namespace, scope)
		env.assertContains(stdout+stderr, "train", "is the namespace's own prefix")
		if strings.Contains(stderr, "complete ") {
			t.Errorf("a namespace's copy claims to be complete: %s", stderr)
		}
	}
	env.assertContains(env.output("show", "-n", env.namespace, env.archiveFlag()), outOfMemory)
}

func TestNamespaceIsNamedWithoutANamespace(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(overItsBackoffLimit("train", time.Now()))
	env.create(killedPodOf(job, ""))
	env.createBoundClaim("scratch", job, corev1.PersistentVolumeReclaimDelete)
	env.create(f.Pod("notebook", "none"))
	namespace, name := env.expireNamespace(env.namespace), "ns/"+env.namespace
	ask := func(args ...string) string { return env.output(append(args, "--store", env.store)...) }
	env.assertContains(ask("explain", name, "--kinds=namespace"), "delete (expired)")
	env.assertContains(env.output("plan", "-n", env.namespace, "--kinds=namespace", "-o=markdown", "--by-label=test"),
		"| `test="+env.namespace+"` | 4 | 1 | 2 | 1.0 GiB |", "Everything in it goes too")

	g := env.start("--kinds=namespace")
	env.assertIsDeleted(namespace)
	g.awaitMetric(1, "gleaner_deletions_total")
	env.assertContains(ask("history", name, "-l", "test"), "Total: 1 object, 2 Pods,")
	env.assertContains(ask("history", "-n", env.namespace), outOfMemory, "Total: 4 objects, 2 Pods, 1.0 GiB freed.")
	env.assertContains(ask("explain", name), "gleaner deleted ")
	env.assertContains(ask("restore", name), "kind: Namespace", "name: "+env.namespace)
}

// TestAnswersOfARelease has the real kubectl complete the plugin, and asks a release that only the variable names.
func TestAnswersOfARelease(t *testing.T) {
	t.Parallel()
	r := newManualReader(t)
	create := func(namespace string, o f.Object) f.Object {
		r.must(r.plane.Create(t.Context(), f.In(namespace, o)))
		return o
	}
	r.must(r.plane.Create(t.Context(), f.Labelled(f.Namespace("team-a"), "team", "data")))
	r.must(r.plane.Create(t.Context(), f.Namespace("team-b")))
	create("team-a", overItsBackoffLimit("tried", longAgo))
	job := create("team-a", overItsBackoffLimit("train", time.Now()))
	create("team-a", killedPodOf(job, ""))
	create("team-a", f.Owned(f.ConfigMap("settings"), job))
	create("team-a", f.Succeeded("etl", time.Now()))
	create("team-b", f.Succeeded("stray", time.Now()))
	r.follow("helm install gleaner $CHART -n gleaner --create-namespace --set dryRun=false,changeHold=0s " +
		"--set releaseAccess.createRole=true")

	plugins := t.TempDir()
	r.must(os.Symlink(binary, filepath.Join(plugins, "kubectl-gleaner")))
	expect := func(script string, wanted ...string) {
		t.Helper()
		r.must(process.Await(t.Context(), *waitTimeout, func() error {
			output, code := r.shell("export GLEANER_RELEASE=gleaner/gleaner PATH=" + plugins + ":$PATH; " + script)
			for _, want := range wanted {
				if code != 0 || !strings.Contains(output, want) {
					return fmt.Errorf("%s must print %q, but exits with %d and:\n%s", script, want, code, output)
				}
			}
			return nil
		}))
	}
	expect("kubectl gleaner history job/tried -l team=ml", "using the release gleaner/gleaner", "Total: 1 object")
	expect("kubectl gleaner explain job/train", "the release gleaner/gleaner, with its settings", outOfMemory)
	// The ConfigMap and the Pod count for their Job's team, and not for their Namespace's.
	groups := "| `team=data` | 1 | 0 | 0 | none |\n| `team=ml` | 2 | 0 | 1 | none |\n| Without the label `team` | 1 |"
	expect("gleaner plan -o markdown --by-label=team --strict", "release `gleaner/gleaner` will delete.", groups)
	expect("kubectl -n gleaner create rolebinding alice --role gleaner-reader --user alice; "+
		"gleaner plan -o markdown --by-label=team --as alice", "you may not get some Namespaces", "| `team=ml` | 2 |")
	expect("GLEANER_RELEASE= gleaner plan -o markdown --by-label=team --failed-ttl=90d", "This is a preview",
		"| `team=ml` | 2 | 0 | 1 | none |", "`configmap/settings` | It follows `job/train`.")
	expect("gleaner plan -o markdown", "| `team-a` | 3 | 0 | 1 | none |", "## `team-b`")

	completer := filepath.Join(plugins, "kubectl_complete-gleaner")
	for _, target := range []string{filepath.Join(process.Root(), "tools/release", filepath.Base(completer)), binary} {
		r.must(os.Symlink(target, completer))
		expect("kubectl __complete gleaner expl", "explain")
		expect("kubectl __complete gleaner explain jo", "job/\n", ":6")
		expect("kubectl __complete gleaner explain job/tr", "job/train\njob/tried\n:4")
		expect("kubectl __complete gleaner explain -n team-b job/", "job/stray\n:4")
		expect("kubectl __complete gleaner history -n te", "team-a\nteam-b\n:4")
		r.must(os.Remove(completer))
	}
}
