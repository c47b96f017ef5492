package policy_test

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

const (
	dependentKept  = "keep dependent-kept"
	dependentInUse = "keep dependent-in-use"
)

// asInstalled gives the default kinds and guards, and then applies a row's own flags.
func asInstalled(rows []row) []row {
	for i, r := range rows {
		rows[i].flags = func(c *flags) {
			c.Policy.Kinds, c.Guards = kinds.Default(), kinds.Builtin().AlwaysGuarded().With(kinds.DefaultGuards()...)
			if r.flags != nil {
				r.flags(c)
			}
		}
	}
	return rows
}

func turnOn(names ...string) func(*flags) {
	return func(c *flags) {
		for _, name := range names {
			found, _ := kinds.Builtin().Find(name)
			c.Policy.Kinds = c.Policy.Kinds.With(found...)
		}
	}
}

// ofJob makes o a dependent of the Job that due returns.
func ofJob[T f.Object](o T) T { return f.Owned(o, due()) }

func jobsPod() *corev1.Pod { return ofJob(f.FinishedPod("x-0", "x", ago(day))) }

func TestWhatAMemberAsksForKeepsItsOwner(t *testing.T) {
	keeps := func(s *policy.Settings) { s.Keep = true }
	prod := labels.SelectorFromSet(labels.Set{"tier": "prod"})
	second := f.Owned(f.Succeeded("second", ago(day)), jobsPod())
	claim := f.Owned(f.Claim("data"), jobsPod())
	volume := f.Bound(claim, "batch")
	manyOwners := f.Kept(f.ConfigMap("c"))
	for i := range 20 {
		f.Owned(manyOwners, f.Job(fmt.Sprint("gone-", i)))
	}
	forAMonth := func(workflow *unstructured.Unstructured) f.Object {
		return f.Set(workflow, "spec.ttlStrategy.secondsAfterCompletion", "2592000")
	}
	deep := given(due())
	for i := range 12 {
		deep = append(deep, f.Owned(f.ConfigMap(fmt.Sprint("c", i)), deep[i]))
	}
	f.Kept(deep[12])
	run(t, asInstalled([]row{
		{name: "nothing is asked",
			objects: given(due(), jobsPod(), ofJob(f.ConfigMap("c")), ofJob(f.Secret("s")), claim, volume), want: succeeded},
		{name: "annotation on a Pod", objects: given(due(), f.Kept(jobsPod())), want: dependentKept, says: "pod/x-0"},
		{name: "ConfigMap", objects: given(due(), f.Kept(ofJob(f.ConfigMap("c")))), want: dependentKept, says: "configmap/c"},
		{name: "bad mark", objects: given(due(), f.Annotated(ofJob(f.Secret("s")), "gleaner/kepe", "true")),
			want: dependentKept, says: "gleaner/kepe"},
		{name: "volume", objects: given(due(), jobsPod(), claim, f.Kept(retained(volume))), want: dependentKept,
			says: "persistentvolume/batch-data"},
		{name: "twelve levels down", objects: deep, want: dependentKept},
		{name: "the 21st owner", objects: given(due(), ofJob(manyOwners)), want: dependentKept},
		{name: "through a Pod and a second Job",
			objects: given(due(), jobsPod(), second, f.Kept(f.Owned(f.Claim("data"), second))), want: dependentKept},
		{name: "already terminating", objects: given(due(), terminating(f.Kept(jobsPod()))), want: succeeded},
		{name: "kind left out of --guard-kinds", objects: given(due(), f.Kept(jobsPod())), want: succeeded,
			flags: func(c *flags) { c.Guards = c.Guards.Without(kinds.Pod) }},

		{name: "longer TTL", objects: given(due(), ttl(jobsPod(), "3d")), want: dependentKept,
			says: "until 2030-01-03T00:00:00Z"},
		{name: "longer TTL that is over", objects: given(f.Succeeded("x", ago(9*day)), ttl(jobsPod(), "12h")),
			want: "delete succeeded -192h0m0s"},
		{name: "longer TTL under maxTTL", objects: given(due(), ttl(jobsPod(), "never")), want: succeeded,
			flags: func(c *flags) { c.MaxTTL = time.Hour }},
		{name: "TTL copied down",
			objects: given(ttl(due(), "1d"), ttl(jobsPod(), "1d"), ttl(f.Owned(f.Claim("data"), jobsPod()), "1d")),
			want:    "delete ttl-mark 0s"},
		{name: "TTL on a claim alone", objects: given(due(), jobsPod(), ttl(f.Owned(f.Claim("data"), jobsPod()), "1h")),
			want: dependentKept},
		{name: "own TTL alone", objects: given(due(), ofJob(forAMonth(f.Argo("w", "Succeeded", ago(day))))), want: succeeded},
		{name: "own TTL ends its artifacts' stay", want: dependentKept, says: "until 2030-01-30",
			objects: given(due(), ofJob(f.Held(forAMonth(f.Argo("w", "Succeeded", ago(day))),
				"workflows.argoproj.io/artifact-gc")))},
		{name: "janitor's TTL that starts later", want: dependentKept, objects: given(
			f.Annotated(due(), "janitor/ttl", "7d"), f.Changed(f.Annotated(jobsPod(), "janitor/ttl", "7d"),
				func(p *corev1.Pod) { p.CreationTimestamp.Time = ago(day) }))},
		{name: "orphan finalizer", objects: given(due(), f.Held(ofJob(f.ConfigMap("c")), "orphan")), want: dependentKept},
		{name: "being deleted without its dependents",
			objects: given(due(), f.Held(terminating(ofJob(f.ConfigMap("c"))), "orphan")), want: dependentKept},
		{name: "janitor's mark", objects: given(due(), f.Annotated(jobsPod(), "janitor/expires", "2031-01-01")),
			want: dependentKept},

		{name: "rule for claims", objects: given(due(), jobsPod(), claim), want: dependentKept,
			flags: rule("data", object.Match{Kinds: kinds.Set{kinds.PVC}}, keeps)},
		{name: "rule by selector", objects: given(due(), f.Labelled(jobsPod(), "tier", "prod")), want: dependentKept,
			flags: rule("prod", object.Match{Selector: prod}, keeps)},
		{name: "rule for all Pods", objects: given(due(), jobsPod()), want: succeeded,
			flags: rule("pods", object.Match{Kinds: kinds.Set{kinds.Pod}}, keeps)},

		{name: "running Pod", objects: given(due(), ofJob(f.Pod("p", "x"))), want: succeeded},
		{name: "running Job", objects: given(due(), ofJob(f.Job("child"))), want: dependentKept, says: "has not finished"},
		{name: "Deployment", objects: given(due(), ofJob(f.Deployment("web"))), want: dependentKept},
		{name: "held, of a kind that is off",
			objects: given(due(), ofJob(f.Held(f.TaskRun.Tekton("t", "True", ago(day)), "results.tekton.dev/taskrun"))),
			want:    dependentKept, says: "Results"},
		{name: "erases artifacts",
			objects: given(due(), ofJob(f.Held(f.Argo("w", "Succeeded", ago(day)), "workflows.argoproj.io/artifact-gc"))),
			want:    dependentKept},
		{name: "only its metadata is known", objects: given(due(), ofJob(f.Argo("w", "Running", ago(day)))),
			want: dependentKept, says: "until gleaner has read", flags: func(c *flags) { c.onlyMetadata = "w" }},
		{name: "a TaskRun goes with its PipelineRun",
			objects: given(f.PipelineRun.Tekton("p", "True", ago(day)),
				f.Owned(f.TaskRun.Tekton("t", "True", ago(day)), f.PipelineRun.New("p"))), want: succeeded,
			flags: turnOn("pipelinerun")},

		{name: "a Service's", objects: given(f.Service("x"), f.Kept(f.Owned(f.ConfigMap("c"), f.Service("x")))),
			want: dependentKept},
		{name: "a claim's volume", objects: given(f.Of("gone", f.Changed(f.Claim("data"), bind)), f.Kept(volume.DeepCopy())),
			want: dependentKept, flags: turnOn("pvc")},
	}))
}

func bind(claim *corev1.PersistentVolumeClaim) { f.Bound(claim, "batch") }

func retained(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	volume = volume.DeepCopy()
	volume.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	return volume
}

func TestSecondOwnerCountsOnlyIfItIsSureToStay(t *testing.T) {
	shared := func(other f.Object) []f.Object {
		return given(due(), other, f.Kept(f.Owned(ofJob(f.ConfigMap("c")), other)))
	}
	user := f.Owned(ofJob(f.UserOf(f.ConfigMap("c"), f.Pod("p", "x"))), f.Succeeded("y", now))
	inner := f.Owned(ofJob(f.Succeeded("inner", ago(day))), f.Job("y"))
	run(t, asInstalled([]row{
		{name: "a Job with two owners owns a claim",
			objects: given(due(), f.Succeeded("y", ago(day)), inner, f.Owned(f.Claim("data"), inner)), want: "keep owns-claim"},
		{name: "Deployment", objects: shared(f.Deployment("web")), want: succeeded},
		{name: "running Job", objects: shared(f.Job("y")), want: succeeded},
		{name: "Job that may go at the same time", objects: shared(f.Succeeded("y", ago(day))), want: dependentKept},
		{name: "owner that is not cached", objects: given(due(), f.Kept(f.Owned(ofJob(f.ConfigMap("c")), f.Job("y")))),
			want: dependentKept},
		{name: "a user with a second owner may stay",
			objects: given(due(), f.Succeeded("y", now), user, ofJob(f.ConfigMap("c"))), want: dependentInUse},
	}))
}

func TestMemberThatIsUsedFromOutsideKeepsItsOwner(t *testing.T) {
	claim, secret, service := ofJob(f.Claim("data")), ofJob(f.Secret("s")), ofJob(f.Selecting("ui", "app", "ui"))
	queued := f.Changed(f.Job("queued"), func(job *batchv1.Job) { job.Spec.Template.Labels = service.Spec.Selector })
	labelled := func(pod *corev1.Pod) *corev1.Pod { return f.Labelled(pod, "app", "ui") }
	csi := f.Changed(f.Volume("v", "elsewhere", "other"), func(v *corev1.PersistentVolume) {
		v.Spec.CSI.NodeStageSecretRef = &corev1.SecretReference{Namespace: "batch", Name: "s"}
	})
	clone := f.Changed(f.Claim("clone"), func(c *corev1.PersistentVolumeClaim) {
		c.Spec.DataSource = &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: "data"}
	})
	cloned := f.Changed(clone.DeepCopy(), func(c *corev1.PersistentVolumeClaim) { c.Status.Phase = corev1.ClaimBound })
	token := f.Annotated(f.Secret("token"), corev1.ServiceAccountNameKey, "runner")
	patch := func(text string) f.Object { return f.Set(f.Workflow.New("w"), "spec.podSpecPatch", text) }
	spark := func(conf string) f.Object { return f.Set(f.Spark.New("a"), "spec.sparkConf", conf) }
	ray := f.Set(f.Ray("x", "Complete", "SUCCEEDED", ago(day)), "status.rayClusterName", "shared")
	borrower := f.Set(f.RayJob.New("y"), "spec.clusterSelector", "{ray.io/cluster: shared}")
	run(t, asInstalled([]row{
		{name: "a Service selects the template of an unfinished Job", objects: given(due(), service, queued),
			want: dependentInUse},
		{name: "claim", objects: given(due(), claim, f.UserOf(claim, f.Deployment("web"))), want: dependentInUse,
			says: `Deployment "web"`},
		{name: "Secret", objects: given(due(), secret, f.UserOf(secret, f.Pod("p", ""))), want: dependentInUse,
			says: "secret/s"},
		{name: "by its own Pod", objects: given(due(), secret, ofJob(f.UserOf(secret, f.Pod("p", "x")))), want: succeeded},
		{name: "by a finished Pod", objects: given(due(), secret, f.UserOf(secret, f.FinishedPod("p", "", now))),
			want: succeeded},
		{name: "Service that selects another Pod", objects: given(due(), service, labelled(f.Pod("p", ""))),
			want: dependentInUse},
		{name: "Service that selects a Deployment with no Pod", objects: given(due(), service, f.Deployment("ui")),
			want: dependentInUse},
		{name: "Service with another endpoint", objects: given(due(), service, f.SliceOf(service, f.Pod("p", ""))),
			want: dependentInUse},
		{name: "Service of its own Pod",
			objects: given(due(), service, ofJob(labelled(f.Pod("p", "x"))), f.SliceOf(service, f.Pod("p", ""))),
			want:    succeeded},
		{name: "Secret of a volume", objects: given(due(), secret, csi), want: dependentInUse},
		{name: "source of a clone", objects: given(due(), claim, clone), want: dependentInUse},
		{name: "source of a finished clone", objects: given(due(), claim, cloned), want: succeeded, flags: turnOn("pvc")},
		{name: "podSpecPatch", objects: given(due(), secret, patch(`'{"volumes":[{"secret":{"secretName":"s"}}]}'`)),
			want: dependentInUse, flags: turnOn("wf")},
		{name: "podSpecPatch that is a parameter", objects: given(due(), secret, patch(`"{{inputs.parameters.patch}}"`)),
			want: dependentInUse, flags: turnOn("wf")},
		{name: "podSpecPatch of resources",
			objects: given(due(), secret, patch(`'{"containers":[{"resources":{"cpu":"{{cpu}}"}}]}'`)), want: succeeded,
			flags: turnOn("wf")},
		{name: "key of sparkConf", objects: given(due(), secret, spark(`{spark.kubernetes.driver.secrets.s: /mnt}`)),
			want: dependentInUse, flags: turnOn("sparkapp")},
		{name: "value of sparkConf",
			objects: given(due(), secret, spark(`{spark.kubernetes.driver.secretKeyRef.TOKEN: "s:key"}`)), want: dependentInUse,
			flags: turnOn("sparkapp")},
		{name: "Ray cluster", objects: given(ray, borrower), want: dependentInUse, says: `RayJob "y"`,
			flags: turnOn("rayjob")},
		{name: "Ray cluster of its own", objects: given(ray), want: succeeded, flags: turnOn("rayjob")},
		{name: "a ServiceAccount's token",
			objects: given(f.Of("gone", f.ServiceAccount("runner")), token, f.UserOf(token, f.Deployment("web"))),
			want:    dependentInUse, flags: turnOn("sa")},
		{name: "a StatefulSet's Service", objects: given(f.Service("x"), f.StatefulSet("db", "x")), want: "keep in-use",
			says: "StatefulSet"},
	}))
}

func TestJobThatOwnsAClaimStays(t *testing.T) {
	claim, inner := ofJob(f.Claim("data")), f.Owned(f.Succeeded("inner", ago(day)), f.JobSet.New("x"))
	run(t, asInstalled([]row{
		{name: "by default", objects: given(due(), claim), want: "keep owns-claim", says: "persistentvolumeclaim/data"},
		{name: "inside a JobSet",
			objects: given(f.JobSet.Ended("x", "Completed", ago(day)), inner, f.Owned(f.Claim("data"), inner)),
			want:    "keep owns-claim", flags: turnOn("jobset")},
		{name: "claims are on", objects: given(due(), claim), want: succeeded, flags: turnOn("pvc")},
		{name: "gleaner/ttl", objects: given(ttl(due(), "1d"), claim), want: "delete ttl-mark 0s"},
		{name: "its own TTL", objects: given(withOwnTTL(dueJob(), 86100), claim), want: "delete own-ttl 0s"},
		{name: "a Pod's claim", objects: given(due(), jobsPod(), f.Owned(f.Claim("data"), jobsPod())), want: succeeded},
	}))
}

func TestMissingPermissionIsNotTakenForAbsence(t *testing.T) {
	lacking := func(kind *kinds.Kind) func(*flags) { return func(c *flags) { c.forbidden = kinds.Set{kind} } }
	const missing = "keep missing-permission"
	bound := f.Changed(f.Owned(f.Claim("data"), jobsPod()), bind)
	run(t, asInstalled([]row{
		{name: "claims", objects: given(due()), want: missing, says: "persistentvolumeclaims", flags: lacking(kinds.PVC)},
		{name: "Deployments", objects: given(due()), want: missing, says: "deployments.apps",
			flags: lacking(kinds.Deployment)},
		{name: "for a Service", objects: given(f.Service("x")), want: missing, says: "guardKinds",
			flags: lacking(kinds.Secret)},
		{name: "a slice needs none", objects: given(f.Slice("x", "gone")), want: "wait service-gone 30m0s",
			flags: lacking(kinds.Secret)},
		{name: "Ingresses, with a Secret", objects: given(due(), ofJob(f.Secret("s"))), want: missing,
			flags: lacking(kinds.Ingress)},
		{name: "Ingresses, with no Secret", objects: given(due(), jobsPod()), want: succeeded, flags: lacking(kinds.Ingress)},
		{name: "volumes, with a bound claim", objects: given(due(), jobsPod(), bound), want: dependentKept,
			says: "guardKinds", flags: lacking(kinds.PV)},
		{name: "volumes, with no claim", objects: given(due(), jobsPod()), want: succeeded, flags: lacking(kinds.PV)},
		{name: "volumes are not guarded", objects: given(due(), jobsPod(), bound), want: succeeded,
			flags: both(lacking(kinds.PV), func(c *flags) { c.Guards = c.Guards.Without(kinds.PV) })},
	}))
}

func TestWhatIsAboveAWorkloadCanKeepIt(t *testing.T) {
	allowJobSet := func(c *flags) { c.AllowOwners = []schema.GroupKind{{Group: "jobset.x-k8s.io", Kind: "JobSet"}} }
	child, step := f.Owned(due(), f.JobSet.New("set")), f.Labelled(due(), "taskmaster-name", "task-1")
	run(t, asInstalled([]row{
		{name: "marked CronJob", objects: given(f.Owned(due(), f.CronJob("c")), f.Kept(f.CronJob("c"))),
			want: "keep keep-mark", says: "cronjob/c", flags: allowCron},
		{name: "CronJob", objects: given(f.Owned(due(), f.CronJob("c")), f.CronJob("c")), want: succeeded, flags: allowCron},
		{name: "running JobSet", objects: given(child, f.JobSet.New("set")), want: held, flags: allowJobSet},
		{name: "finished JobSet", objects: given(child, f.JobSet.Ended("set", "Completed", now)), want: succeeded,
			flags: allowJobSet},
		{name: "running TESK task", objects: given(step, f.Job("task-1")), want: held},
		{name: "finished TESK task", objects: given(step, f.Succeeded("task-1", now)), want: succeeded},
	}))
}

func TestPlaceOfKeepLastGoesToAWorkloadThatStays(t *testing.T) {
	ofPipeline := func(job f.Object) f.Object { return f.Labelled(job, "pipeline", "p") }
	owned := ofPipeline(f.Owned(f.Succeeded("newer", ago(time.Hour)), f.JobSet.New("set")))
	run(t,
		asInstalled([]row{{name: "owned", objects: given(ofPipeline(due()), owned), want: "keep keep-last",
			flags: func(c *flags) {
				c.Settings.GroupBy, c.KeepLast = "pipeline", policy.PerOutcome{Succeeded: 1}
			}}}))
}

func TestAskingForLongerNeverGivesLess(t *testing.T) {
	capped := func(c *flags) { c.MaxTTL = 2 * time.Hour }
	recent := func() f.Object { return f.Succeeded("x", ago(3*time.Hour)) }
	run(t, []row{
		{name: "three days", objects: given(ttl(recent(), "3d")), want: "wait max-ttl 21h0m0s", flags: capped},
		{name: "ten hours", objects: given(ttl(recent(), "10h")), want: "wait ttl-mark 7h0m0s", flags: capped},
	})
}

func TestNothingGoesBeforeItsJanitorMark(t *testing.T) {
	marked := func(key, value string) []f.Object {
		job := f.Annotated(due(), "janitor/"+key, value)
		job.SetCreationTimestamp(job.(*batchv1.Job).Status.Conditions[0].LastTransitionTime)
		return given(job)
	}
	run(t, []row{
		{name: "forever", objects: marked("ttl", " Forever"), want: "keep ttl-mark"},
		{name: "longer", objects: marked("ttl", "90d"), want: "wait succeeded 2136h0m0s"},
		{name: "shorter", objects: marked("ttl", "5m"), want: succeeded},
		{name: "unreadable", objects: marked("ttl", "soon"), want: "keep bad-ttl"},
		{name: "date", objects: marked("expires", "2030-01-02"), want: "wait succeeded 24h0m0s"},
		{name: "minutes", objects: marked("expires", "2030-01-01T01:30"), want: "wait succeeded 1h30m0s"},
		{name: "offset and space", objects: marked("expires", "2030-01-01 03:00:00+01:00"), want: "wait succeeded 2h0m0s"},
		{name: "ambiguous date", objects: marked("expires", "01/02/2030"), want: "keep bad-ttl"},
		{name: "Service", objects: given(f.Annotated(f.Service("x"), "janitor/ttl", "forever")), want: "keep ttl-mark"},
	})
}

func TestJobOfAnOperatorStays(t *testing.T) {
	const created, suspended = `{"f:spec":{"f:template":{"f:spec":{"f:containers":{}}}}}`, `{"f:spec":{"f:suspend":{}}}`
	by := func(manager, fields string) []f.Object { return given(writtenBy(dueJob(), manager, "", fields)) }
	exempt := func(m object.Marker) func(*flags) { return func(c *flags) { c.ExemptMarkers = []object.Marker{m} } }
	kratix := given(f.Labelled(due(), "app.kubernetes.io/managed-by", "Kratix"))
	run(t, []row{
		{name: "managed-by", objects: kratix, want: "keep managed", says: "app.kubernetes.io/managed-by=Kratix"},
		{name: "exempt value", objects: kratix, want: succeeded,
			flags: exempt(object.Marker{Key: "app.kubernetes.io/managed-by", Value: "kratix"})},
		{name: "Kubebuilder", objects: by("manager", created), want: "keep managed", says: "manager:manager"},
		{name: "operator", objects: by("backup-operator", created), want: "keep managed", says: "manager:backup-operator"},
		{name: "exempt operator", objects: by("backup-operator", created), want: succeeded,
			flags: exempt(object.Marker{Manager: "backup-operator"})},
		{name: "another is exempt", objects: by("tf-controller", created), want: "keep managed",
			flags: exempt(object.Marker{Manager: "backup-operator"})},
		{name: "a queue", objects: by("manager", suspended), want: succeeded},
		{name: "Kubernetes", objects: by("kube-controller-manager", created), want: succeeded},
		{name: "came back once", objects: given(due()), want: succeeded, flags: func(c *flags) { c.comebacks = 1 }},
		{name: "came back twice", objects: given(due()), want: "keep recreated", flags: func(c *flags) { c.comebacks = 2 }},
		{name: "came back, with a TTL", objects: given(ttl(due(), "1d")), want: "delete ttl-mark 0s",
			flags: func(c *flags) { c.comebacks = 2 }},
	})
}
