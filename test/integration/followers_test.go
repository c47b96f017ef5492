package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/report"
	f "gleaner/test/fixture"
)

// document is the output of -o json.
type document struct {
	Items, Followers []report.Item
	Totals           report.Totals
}

func (env *testEnv) document(args ...string) (d document) {
	env.Helper()
	env.must(json.Unmarshal([]byte(env.output(append(args, "-o", "json")...)), &d))
	return d
}

func refOf(item report.Item) string { return strings.ToLower(item.Kind) + "/" + item.Name }

func (d document) follows() map[string]string {
	follows := map[string]string{}
	for _, item := range d.Followers {
		follows[refOf(item)] = item.Follows
	}
	return follows
}

func TestFollowersAreShownEverywhere(t *testing.T) {
	env := newTestEnv(t, bare)
	job, volume := env.create(f.Succeeded("run", longAgo)), env.namespace+"-data"
	env.create(f.Owned(f.FinishedPod("run-0", "run", longAgo), job))
	env.create(f.Owned(f.Selecting("ui", "app", "ui"), job))
	env.create(f.Changed(f.Of("run", f.Claim("data")), func(c *corev1.PersistentVolumeClaim) {
		c.Spec.VolumeName = volume
	}))
	env.create(f.Changed(f.Volume(volume, env.namespace, "data"), func(v *corev1.PersistentVolume) {
		v.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
	}))
	env.create(f.Job("running"))
	env.create(f.Of("running", f.Claim("of-a-running-job")))
	env.create(f.Of("run", f.Claim("mounted")))
	env.create(f.Using(f.Pod("reader", ""),
		"{containers: [{name: c, image: i}], volumes: [{name: v, persistentVolumeClaim: {claimName: mounted}}]}"))
	flags := []string{"-n", env.namespace, "--kinds=job,pvc"}

	plan := env.document(append([]string{"plan"}, flags...)...)
	want := map[string]string{
		"service/ui": "job/run", "persistentvolumeclaim/data": "job/run",
		"persistentvolume/" + volume: "persistentvolumeclaim/data",
	}
	if diff := cmp.Diff(want, plan.follows()); diff != "" {
		t.Error(diff)
	}
	total := plan.Totals
	if len(plan.Items) != 1 || total.Pods != 1 || total.ErasedClaims.Count != 1 || total.ErasedClaims.GiB == 0 {
		t.Errorf("the plan is %+v", plan)
	}
	if wait := time.Until(plan.Followers[0].ExpectedAt); wait < 29*time.Minute || wait > 30*time.Minute {
		t.Errorf("the volume is expected to go in %v, and not after one grace period", wait)
	}
	if names := env.output(append([]string{"plan", "-o", "name"}, flags...)...); names != "job/run\n" {
		t.Errorf("-o name printed %q", names)
	}
	env.assertContains(env.output(append([]string{"plan", "-o", "csv", "--action=follow"}, flags...)...), ",data,",
		",follow,job-exists,")
	env.assertContains(env.explain("pvc/data", "--kinds=job,pvc"), "because it follows job/run")

	g := env.start("--dry-run", "--kinds=job,pvc")
	g.awaitLog("would follow")
	follows := env.document("pending", "--store", env.store).follows()
	if follows["persistentvolumeclaim/data"] != "job/run" || follows["service/ui"] != "job/run" {
		t.Errorf("pending lists the followers %v", follows)
	}
	env.assertContains(env.explain("svc/ui"), "because it follows job/run")
	env.assertContains(env.output("status", "--store", env.store), "dry run", "all up", "1 due, 0 waiting")
}

func TestFollowersOfAJobsPods(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(f.Succeeded("run", longAgo))
	service := env.create(f.Service("run"))
	claim := env.create(f.Of("run", f.Claim("data")))
	env.create(f.SliceOf(service, env.create(f.Owned(f.FinishedPod("run-0", "run", longAgo), job))))
	env.create(f.Owned(f.UserOf(claim, f.Pod("run-1", "run")), job))
	env.create(f.Owned(f.Secret("token"), job))
	plan := env.document("plan", "-n", env.namespace, "--kinds=job,svc,endpointslice,pvc")
	want := []string{"endpointslice/run-slice", "persistentvolumeclaim/data", "secret/token", "service/run"}
	diff := cmp.Diff(want, slices.Sorted(maps.Keys(plan.follows())))
	if diff != "" || plan.Totals.Claims.Count != 1 || plan.Totals.Pods != 2 {
		t.Errorf("the totals are %+v; the followers: %s", plan.Totals, diff)
	}
}

func TestDiffShowsAKindThatIsTurnedOnEveryTime(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(f.Of("gone", f.Claim("data")))
	old := env.writeFile("old.yaml", "kinds: [job]")
	proposed := env.writeFile("new.yaml", "kinds: [job, persistentvolumeclaim]")
	for range 5 {
		items := env.items("plan", "-n", env.namespace, "--config", proposed, "--diff", old)
		if len(items) != 1 || items[0].Change != report.Newly {
			t.Fatalf("the diff is %+v", items)
		}
		if items := env.items("plan", "-n", env.namespace, "--config", proposed, "--diff", proposed); len(items) != 0 {
			t.Fatalf("a file differs from itself by %+v", items)
		}
	}
}

func TestSliceOfALiveServiceStaysOneAfterBothHaveChanged(t *testing.T) {
	env := newTestEnv(t, bare)
	g := env.start("--kinds=job,endpointslice")
	for i := range 10 {
		service := env.create(f.Selecting(fmt.Sprint("web-", i), "app", "web"))
		slice := env.create(f.SliceOf(service))
		env.must(errors.Join(env.annotate(service, "note", "1"), env.annotate(slice, "note", "1")))
	}
	env.awaitGone(env.create(f.Slice("stray", "gone")))
	g.awaitMetric(10, "gleaner_objects", "reason=service-exists")
}

func TestAdoptedServiceCanBeRestored(t *testing.T) {
	env := newTestEnv(t, withControllers)
	job := env.create(f.Succeeded("train", time.Now()))
	service := env.create(f.Annotated(f.Service("train"), "note", strings.Repeat("long ", 100)))
	g := env.start("--adopt")
	env.await("the adoption", func() bool { return len(env.get(service).GetOwnerReferences()) > 0 })
	g.awaitMetric(1, "gleaner_objects", "kind=service", "reason=owned")
	env.must(env.annotate(job, "gleaner/ttl", "0"))
	env.awaitGone(job, service)
	g.awaitLog("deleted")
	env.assertContains(env.output("restore", "service/train", "-n", env.namespace, "--store", env.store), "long long",
		"job-name: train")
}

func TestOverlappingReleasesAreNamed(t *testing.T) {
	env := newTestEnv(t, bare)
	first, _ := env.replica("first", "--leader-elect-resource-name=first")
	first.awaitMetric(1, "gleaner_leader")
	firstStore := env.store
	second, _ := env.replica("second", "--leader-elect-resource-name=second")
	second.awaitLog("two gleaners overlap")
	env.assertContains(env.output("status", "--store", firstStore),
		env.namespace+"/second also works in the namespaces "+env.namespace)
	_, warnings, _ := env.command("plan", "-n", env.namespace)
	env.assertContains(warnings, "two gleaners overlap", env.namespace+"/first", env.namespace+"/second")
	if first.metric("gleaner_paused") != 0 {
		t.Error("the scope on the Lease was taken for a pause")
	}
}

func TestRunBesideAPausedReleaseWarns(t *testing.T) {
	env := newTestEnv(t, private(t))
	paused, _ := env.replica("release")
	paused.awaitMetric(1, "gleaner_leader")
	env.must(env.pause("true"))
	paused.awaitMetric(1, "gleaner_paused")
	_, warnings, _ := env.command("pending", "--store", env.store)
	env.assertContains(warnings, "gleaner is paused")
	_, warnings, _ = env.command("run", "--once", "--store", env.store+".other")
	env.assertContains(warnings, "that pause does not stop this run")
}
