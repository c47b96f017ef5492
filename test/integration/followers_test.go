package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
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
	env.create(f.Changed(f.Of("run", f.Claim("data")), func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName = volume }))
	env.create(f.Changed(f.Volume(volume, env.namespace, "data"), func(v *corev1.PersistentVolume) {
		v.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
	}))
	env.create(f.Job("running"))
	env.create(f.Of("running", f.Claim("of-a-running-job")))
	env.create(f.Of("run", f.Claim("mounted")))
	env.create(f.Using(f.Pod("reader", ""), "{containers: [{name: c, image: i}], volumes: [{name: v, persistentVolumeClaim: {claimName: mounted}}]}"))
	flags := []string{"-n", env.namespace, "--kinds=job,pvc"}

	plan := env.document(append([]string{"plan"}, flags...)...)
	want := map[string]string{"service/ui": "job/run", "persistentvolumeclaim/data": "job/run", "persistentvolume/" + volume: "persistentvolumeclaim/data"}
	if diff := cmp.Diff(want, plan.follows()); diff != "" {
		t.Error(diff)
	}
	if total := plan.Totals; len(plan.Items) != 1 || total.Pods != 1 || total.ErasedClaims.Count != 1 || total.ErasedClaims.GiB == 0 {
		t.Errorf("the plan is %+v", plan)
	}
	if wait := time.Until(plan.Followers[0].ExpectedAt); wait < 29*time.Minute || wait > 30*time.Minute {
		t.Errorf("the volume is expected to go in %v, and not after one grace period", wait)
	}
	if names := env.output(append([]string{"plan", "-o", "name"}, flags...)...); names != "job/run\n" {
		t.Errorf("-o name printed %q", names)
	}
	env.assertContains(env.output(append([]string{"plan", "-o", "csv", "--action=follow"}, flags...)...), ",data,", ",follow,job-exists,")
	env.assertContains(env.explain("pvc/data", "--kinds=job,pvc"), "because it follows job/run")

	g := env.start("--dry-run", "--kinds=job,pvc")
	g.awaitLog("would follow")
	if follows := env.document("pending", "--store", env.store).follows(); follows["persistentvolumeclaim/data"] != "job/run" || follows["service/ui"] != "job/run" {
		t.Errorf("pending lists the followers %v", follows)
	}
	env.assertContains(env.explain("svc/ui"), "because it follows job/run")
	env.assertContains(env.output("status", "--store", env.store), "dry run", "all up", "1 due, 0 waiting")
}

// Whatever goes, by gleaner's DELETE or through the garbage collector, must have been in the plan.
func TestNothingGoesThatThePlanDidNotShow(t *testing.T) {
	env := newTestEnv(t, withCRDs)
	random := rand.New(rand.NewPCG(14, 0))
	var all, parents []f.Object
	create := func(o f.Object) f.Object {
		if random.IntN(12) == 0 {
			f.Labelled(o, "gleaner/keep", "true")
		}
		all = append(all, env.create(o))
		return all[len(all)-1]
	}
	for i := range 12 {
		name := fmt.Sprint("job-", i)
		job := f.Succeeded(name, longAgo)
		switch random.IntN(4) {
		case 0:
			job = f.Job(name)
		case 1:
			f.Owned(job, create(f.JobSet.Ended(name, "Completed", longAgo)))
		}
		parents = append(parents, create(job))
	}
	for i := range 48 {
		name, parent := fmt.Sprint("x-", i), parents[random.IntN(len(parents))]
		o := []f.Object{f.FinishedPod(name, parent.GetName(), longAgo), f.Selecting(name, "app", name), f.Claim(name), f.ConfigMap(name)}[i%4]
		switch random.IntN(3) {
		case 0:
			f.Of(parent.GetName(), o)
		case 1:
			f.Owned(o, parent)
		default:
			f.Owned(f.Owned(o, parent), parents[random.IntN(len(parents))])
		}
		// A ConfigMap with no label is outside even the kind that is turned on.
		if i%4 == 3 {
			f.Of(parent.GetName(), o)
		}
		create(o)
	}
	const kinds = "--kinds=job,jobset,service,pvc,cm"
	plan := env.document("plan", "-n", env.namespace, kinds)
	shown := map[string]bool{}
	for _, item := range append(plan.Items, plan.Followers...) {
		shown[refOf(item)] = true
	}

	env.start(kinds)
	// No controller here removes the finalizer that protects a claim.
	isGone := func(o f.Object) bool { live := env.get(o); return live == nil || live.GetDeletionTimestamp() != nil }
	pods := func() (gone int) {
		for _, o := range all {
			if f.TypeOf(o).Kind == "Pod" && isGone(o) {
				gone++
			}
		}
		return gone
	}
	for _, o := range all {
		if shown[f.Describe(o)] {
			env.await(f.Describe(o)+" to go, as the plan said", func() bool { return isGone(o) })
		}
	}
	env.await("the Pods that the plan counted to go", func() bool { return pods() >= plan.Totals.Pods })
	env.outlastGrace()
	for _, o := range all {
		if f.TypeOf(o).Kind != "Pod" && isGone(o) && !shown[f.Describe(o)] {
			t.Errorf("%s went, and the plan had not shown it", f.Describe(o))
		}
	}
	if gone := pods(); gone != plan.Totals.Pods || gone == 0 || len(plan.Followers) < 5 {
		t.Errorf("%d Pods went; the plan counted %d, and had %d followers", gone, plan.Totals.Pods, len(plan.Followers))
	}
}

func TestKeepMarkKeepsTheWorkloadThatOwnsTheObject(t *testing.T) {
	env := newTestEnv(t, withCRDs)
	keep := func(o f.Object) f.Object { return f.Annotated(o, "gleaner/keep", "true") }
	ofClaim, ofService, ofConfigMap := env.create(f.Succeeded("a", longAgo)), env.create(f.Succeeded("b", longAgo)), env.create(f.Succeeded("c", longAgo))
	set := env.create(f.JobSet.Ended("set", "Completed", longAgo))
	claim := env.create(keep(f.Owned(f.Claim("data"), ofClaim)))
	env.create(keep(f.Owned(f.Service("b"), ofService)))
	env.create(keep(f.Owned(f.ConfigMap("settings"), ofConfigMap)))
	inner := env.create(f.Owned(f.Succeeded("inner", longAgo), set))
	env.create(f.Labelled(f.Owned(f.FinishedPod("debug", "inner", longAgo), inner), "gleaner/keep", "true"))
	if verdict := env.plan("--kinds=jobset")["jobset/set"]; verdict != "keep dependent-kept" {
		t.Errorf("with only JobSets turned on, plan says %q", verdict)
	}
	env.assertContains(env.explain("cm/settings"), "does not keep its owner", "goes with that owner all the same")

	g := env.start("--kinds=job,jobset")
	env.awaitGone(ofConfigMap)
	g.awaitMetric(3, "gleaner_objects", "reason=dependent-kept")
	env.assertStay(ofClaim, ofService, set)
	env.assertContains(env.explain("job/a"), "persistentvolumeclaim/data")

	env.must(env.annotate(claim, "gleaner/keep", "false"))
	env.awaitGone(ofClaim)
	g.awaitMetric(2, "gleaner_deletions_total")
	env.assertContains(env.explain("pvc/data"), "It went with job/a")
}

func TestMarkOnAPodsClaimKeepsThatPodsJob(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(f.Succeeded("a", longAgo))
	env.create(f.Labelled(f.Owned(f.Claim("scratch"), env.create(f.Owned(f.FinishedPod("a-0", "a", longAgo), job))), "gleaner/keep", "true"))
	other := env.create(f.Succeeded("b", longAgo))
	if verdicts := env.plan(); verdicts["job/a"] != "keep dependent-kept" || verdicts["job/b"] != "delete succeeded" {
		t.Errorf("plan says %v", verdicts)
	}
	g := env.start()
	env.awaitGone(other)
	g.awaitMetric(1, "gleaner_objects", "reason=dependent-kept")
	env.assertStay(job)
}

func TestWithoutThePermissionsAKeepMarkKeepsOnlyItsObject(t *testing.T) {
	env := newTestEnv(t, bare)
	job := env.create(f.Succeeded("a", longAgo))
	env.create(f.Annotated(f.Owned(f.Claim("data"), job), "gleaner/keep", "true"))
	env.actAs("list,watch,delete jobs", "get namespaces")
	g := env.start("--kinds=job")
	env.awaitGone(job)
	env.assertContains(g.Output(), "does not keep those workloads", "persistentvolumeclaims")
}

func TestAdoptedServiceCanBeRestored(t *testing.T) {
	env := newTestEnv(t, withControllers)
	job, service := env.create(f.Succeeded("train", time.Now())), env.create(f.Annotated(f.Service("train"), "note", strings.Repeat("long ", 100)))
	g := env.start("--adopt")
	env.await("the adoption", func() bool { return len(env.get(service).GetOwnerReferences()) > 0 })
	env.await("the cache to show it", func() bool { return g.metric("gleaner_objects", "kind=service", "reason=owned") == 1 })
	env.must(env.annotate(job, "gleaner/ttl", "0"))
	env.awaitGone(job, service)
	g.awaitLog("deleted")
	env.assertContains(env.output("restore", "service/train", "-n", env.namespace, "--store", env.store), "long long", "job-name: train")
}

func TestRunBesideAPausedReleaseWarns(t *testing.T) {
	env := newTestEnv(t, private(t))
	paused, _ := env.replica("release")
	env.must(env.pause("true"))
	paused.awaitMetric(1, "gleaner_paused")
	_, warnings, _ := env.command("pending", "--store", env.store)
	env.assertContains(warnings, "gleaner is paused")
	_, warnings, _ = env.command("run", "--once", "--store", env.store+".other")
	env.assertContains(warnings, "that pause does not stop this run")
}
