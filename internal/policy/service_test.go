package policy_test

import (
	"math/rand/v2"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"gleaner/internal/config/duration"
	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

const orphan = "wait job-gone 30m0s"

func TestService(t *testing.T) {
	finishedUser := f.WithConditions(f.IndexedJob("y", "x"), now, batchv1.JobComplete)
	rows := []row{
		{name: "other selector", objects: given(f.Selecting("x", "app", "x")), want: "keep no-job-link"},
		{name: "empty value", objects: given(f.Selecting("x", "job-name", "")), want: "keep no-job-link"},
		{name: "not headless", objects: given(f.WithClusterIP(f.Service("x"))), want: "keep no-job-link"},
		{name: "not headless, labelled",
			objects: given(f.Labelled(f.WithClusterIP(f.Selecting("x", "app", "x")), "gleaner/job", "x")), want: orphan},
		{name: "annotated, not labelled", objects: given(f.Annotated(f.Selecting("x", "app", "x"), "gleaner/job", "x")),
			want: "keep no-job-link"},
		{name: "label in capitals",
			objects: given(f.Labelled(f.Selecting("x", "app", "x"), "gleaner/job", "Train"), f.Job("train")),
			want:    "keep job-exists"},
		{name: "owned", objects: given(f.Owned(f.Service("x"), f.Job("x"))), want: "keep owned"},
		{name: "managed", objects: given(f.Labelled(f.Service("x"), "app.kubernetes.io/instance", "x")),
			want: "keep managed"},
		{name: "finished Job", objects: given(f.Service("x"), due()), want: "keep job-exists"},
		{name: "terminating Job", objects: given(f.Service("x"), terminating(f.Job("x"))), want: "keep job-exists"},
		{name: "Job of another namespace", objects: given(f.Service("x"), f.In("other", f.Job("x"))), want: orphan},
		{name: "one of two Jobs", objects: given(f.Labelled(f.Service("x"), "gleaner/job", "gone"), f.Job("x")),
			want: "keep job-exists"},
		{name: "endpoint", objects: given(f.Service("x"), f.Slice("s", "x", "10.0.0.1")), want: "keep in-use"},
		{name: "endpoint in a foreign slice", want: "keep in-use", objects: given(f.Service("x"),
			f.Labelled(f.Owned(f.Slice("s", "x", "10.0.0.1"), f.Job("mesh")), discoveryv1.LabelManagedBy, "mesh"))},
		{name: "endpoint in a terminating slice", objects: given(f.Service("x"), terminating(f.Slice("s", "x", "10.0.0.1"))),
			want: orphan},
		{name: "empty slice", objects: given(f.Service("x"), f.Slice("s", "x")), want: orphan},
		{name: "subdomain", objects: given(f.Service("x"), f.IndexedJob("y", "x")), want: "keep in-use"},
		{name: "subdomain of a finished Job", objects: given(f.Service("x"), finishedUser), want: orphan},
		{name: "grace of never", objects: given(f.Service("x")), want: "keep job-gone",
			flags: func(c *flags) { c.OrphanGrace = duration.Never }},
	}
	for key, value := range map[string]string{"job-name": "y", batchv1.JobNameLabel: "y", "controller-uid": "job-y",
		batchv1.ControllerUidLabel: "job-y"} {
		rows = append(rows,
			row{name: key + ", Job there", objects: given(f.Selecting("x", key, value), f.Job("y")), want: "keep job-exists"},
			row{name: key + ", Job gone", objects: given(f.Selecting("x", key, value), f.Job("x")), want: orphan})
	}
	run(t, rows)
}

func TestSlice(t *testing.T) {
	web := f.Selecting("web", "app", "web")
	namesake := f.Changed(f.Selecting("web", "app", "web"), func(s *corev1.Service) { s.UID = "other" })
	const stray = "wait service-gone 30m0s"
	run(t, []row{
		{name: "foreign", objects: given(f.Labelled(f.Slice("s", "web"), discoveryv1.LabelManagedBy, "mesh")),
			want: "keep foreign"},
		{name: "no manager", objects: given(f.Changed(f.Slice("s", "web"),
			func(s *discoveryv1.EndpointSlice) { delete(s.Labels, discoveryv1.LabelManagedBy) })), want: "keep foreign"},
		{name: "empty, of a live Service", objects: given(f.Owned(f.Slice("s", "web"), web), web),
			want: "keep service-exists"},
		{name: "owner gone", objects: given(f.Owned(f.Slice("s", "web"), web)), want: stray},
		{name: "owner replaced", objects: given(f.Owned(f.Slice("s", "web"), web), namesake), want: stray},
		{name: "owner there, label wrong", objects: given(f.Owned(f.Slice("s", "other"), web), web),
			want: "keep service-exists"},
		{name: "no owner, Service there", objects: given(f.Slice("s", "web"), web), want: "keep service-exists"},
		{name: "no owner, Service gone", objects: given(f.Slice("s", "web", "10.0.0.1")), want: stray},
		{name: "no owner, no name", objects: given(f.Slice("s", "")), want: "keep no-service-link"},
		{name: "owned by something else", objects: given(f.Owned(f.Slice("s", "web"), f.Job("x"))), want: "keep owned"},
		{name: "managed marker", objects: given(f.Labelled(f.Slice("s", "web"), "app.kubernetes.io/instance", "x")),
			want: stray},
	})
}

func TestGraceCountsFromFirstSightOfTheSameState(t *testing.T) {
	c, slice := defaults(), func() *discoveryv1.EndpointSlice { return f.Slice("s", "x") }
	clock := c.evaluate(t, policy.GraceTimer{}, now, f.Service("x"), slice()).Timer
	for name, test := range map[string]struct {
		after   time.Duration
		objects []f.Object
		want    policy.Action
	}{
		"just before":       {grace - 1, given(f.Service("x"), slice()), policy.Wait},
		"unchanged":         {grace, given(f.Service("x"), slice()), policy.Delete},
		"annotated":         {grace, given(f.Annotated(f.Service("x"), "a", "b"), slice()), policy.Delete},
		"terminating slice": {grace, given(f.Service("x"), slice(), terminating(f.Slice("t", "x"))), policy.Delete},
		"selector": {grace,
			given(f.Changed(f.Service("x"), func(s *corev1.Service) { s.Spec.Selector["a"] = "b" }), slice()), policy.Wait},
		"gleaner/job": {grace, given(f.Labelled(f.Service("x"), "gleaner/job", "y"), slice()), policy.Wait},
		"slice's UID": {grace, given(f.Service("x"), f.Slice("t", "x")), policy.Wait},
		"slice's generation": {grace,
			given(f.Service("x"), f.Changed(slice(), func(s *discoveryv1.EndpointSlice) { s.Generation++ })), policy.Wait},
	} {
		if v := c.evaluate(t, clock, now.Add(test.after), test.objects...); v.Action != test.want {
			t.Errorf("%s: got %s, want %s", name, v.Action, test.want)
		}
	}
}

func TestNoFactsDeleteAnObjectInUse(t *testing.T) {
	deletes := 0
	for seed := range uint64(4000) {
		random := rand.New(rand.NewPCG(seed, 0))
		oneIn := func(n int) bool { return random.IntN(n) == 0 }
		name := func() string { return []string{"a", "b", "c"}[random.IntN(3)] }
		mark := func(o f.Object) f.Object {
			for _, pair := range [][2]string{{"gleaner/ttl", "0"}, {"gleaner/keep", "false"}, {"helm.sh/hook", "x"}} {
				if oneIn(6) {
					f.Annotated(o, pair[0], pair[1])
				}
			}
			return o
		}
		c := defaults()
		c.SucceededTTL, c.FailedTTL, c.OrphanGrace = 0, 0, 1

		selects := name()
		service := f.Selecting("a", "job-name", selects)
		objects, inUse := given(mark(service)), map[f.Object]bool{}
		for _, jobName := range []string{"a", "b", "c"} {
			if oneIn(2) {
				continue
			}
			subdomain, condition := name(), random.IntN(5)
			conditions := []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuspended,
				batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet}
			job := mark(f.WithConditions(f.IndexedJob(jobName, subdomain), ago(day), conditions[condition]))
			objects, inUse[job] = append(objects, job), condition > 1
			inUse[service] = inUse[service] || jobName == selects || (inUse[job] && subdomain == "a")
		}
		for _, sliceName := range []string{"s", "t"} {
			serves := name()
			slice := f.Slice(sliceName, serves, []string{"10.0.0.1"}[:random.IntN(2)]...)
			if serves == "a" && oneIn(2) {
				f.Owned(slice, service)
			}
			if oneIn(4) {
				terminating(slice)
			}
			objects, inUse[slice] = append(objects, mark(slice)), serves == "a"
			inUse[service] = inUse[service] || (serves == "a" && len(slice.Endpoints) > 0 && slice.DeletionTimestamp == nil)
		}

		for _, o := range objects {
			facts := append(given(o), objects...)
			v := c.evaluate(t, c.evaluate(t, policy.GraceTimer{}, now, facts...).Timer, now.Add(day), facts...)
			if v.Action == policy.Delete {
				if deletes++; inUse[o] {
					t.Fatalf("seed %d: %s is in use, yet: %s", seed, f.Describe(o), v.Message)
				}
			}
		}
	}
	if deletes < 1000 {
		t.Errorf("only %d verdicts were delete, which proves little", deletes)
	}
}

// A fingerprint is stored. If this one changed, an upgrade would restart every clock.
func TestFingerprintIsTheReleasedOne(t *testing.T) {
	if got := defaults().evaluate(t, policy.GraceTimer{}, now, f.Service("x"),
		f.Slice("s", "x")).Timer.Fingerprint; got != 0x61c0ccd5e8f2cabf {
		t.Errorf("got %#x", got)
	}
}
