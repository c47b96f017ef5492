package policy_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	f "gleaner/test/fixture"
)

const (
	held       = "keep held"
	unfinished = "keep unfinished"
	twoDays    = "172800"
)

func TestArgoWorkflows(t *testing.T) {
	ended := func(phase string) *unstructured.Unstructured { return f.Argo("x", phase, ago(day)) }
	labelled := func(pairs ...string) []f.Object {
		o := ended("Succeeded")
		for i := 0; i < len(pairs); i += 2 {
			f.Labelled(o, pairs[i], pairs[i+1])
		}
		return given(o)
	}
	withTTL := func(phase, strategy string) []f.Object {
		return given(f.Set(ended(phase), "spec.ttlStrategy", strategy))
	}
	const archiving, stored, ownTTL = "workflows.argoproj.io/workflow-archiving-status",
		"status.storedWorkflowTemplateSpec", "wait own-ttl 24h5m0s"
	run(t, []row{
		{name: "Succeeded", objects: given(ended("Succeeded")), want: succeeded},
		{name: "Failed", objects: given(ended("Failed")), want: failed},
		{name: "Error", objects: given(ended("Error")), want: failed},
		{name: "new", objects: given(f.Workflow.New("x")), want: unfinished},
		{name: "retried", objects: given(ended("Running")), want: unfinished},
		{name: "not labelled as completed", objects: labelled("workflows.argoproj.io/completed", "false"), want: unfinished},
		{name: "being archived", objects: labelled(archiving, "Pending"), want: held},
		{name: "archived", objects: labelled(archiving, "Archived"), want: succeeded},
		{name: "Kubeflow Pipelines has not stored it", objects: labelled("pipeline/runid", "1"), want: held},
		{name: "Kubeflow Pipelines has stored it",
			objects: labelled("pipeline/runid", "1", "pipeline/persistedFinalState", "true"), want: succeeded},

		{name: "TTL of its outcome",
			objects: withTTL("Failed", "{secondsAfterCompletion: 60, secondsAfterFailure: "+twoDays+"}"), want: ownTTL},
		{name: "TTL of success",
			objects: withTTL("Succeeded", "{secondsAfterCompletion: 60, secondsAfterSuccess: "+twoDays+"}"), want: ownTTL},
		{name: "TTL of the other outcome", objects: withTTL("Succeeded", "{secondsAfterFailure: "+twoDays+"}"),
			want: succeeded},
		{name: "TTL of any outcome", objects: withTTL("Failed", "{secondsAfterCompletion: "+twoDays+"}"), want: ownTTL},
		{name: "Error is no failure", objects: withTTL("Error", "{secondsAfterFailure: 0}"), want: failed},
		{name: "TTL of its template",
			objects: given(f.Set(ended("Error"), stored, "{ttlStrategy: {secondsAfterCompletion: "+twoDays+"}}")), want: ownTTL},

		{name: "artifact finalizer", objects: given(f.Held(ended("Succeeded"), "workflows.argoproj.io/artifact-gc")),
			want: "keep succeeded"},
		{name: "artifacts go with it",
			objects: given(f.Set(ended("Succeeded"), "spec.artifactGC.strategy", "OnWorkflowDeletion")), want: "keep succeeded"},
		{name: "so says its template",
			objects: given(f.Set(ended("Failed"), stored, "{artifactGC: {strategy: OnWorkflowDeletion}}")), want: "keep failed"},
		{name: "artifacts stay", objects: given(f.Set(ended("Succeeded"), "spec.artifactGC.strategy", "Never")),
			want: succeeded},
	})
}

func TestTekton(t *testing.T) {
	for name, system := range map[string]f.System{"pipelinerun": f.PipelineRun, "taskrun": f.TaskRun} {
		done := func() *unstructured.Unstructured { return system.Tekton("x", "True", ago(day)) }
		results := func() f.Object { return f.Held(done(), "results.tekton.dev/"+name) }
		chains := func(signed string) []f.Object {
			return given(f.Annotated(f.Held(done(), "chains.tekton.dev/"+name), "chains.tekton.dev/signed", signed))
		}
		pruned := func(after string) []f.Object {
			return given(f.Annotated(done(), "pruner.tekton.dev/ttlSecondsAfterFinished", after))
		}
		run(t, []row{
			{name: name + " True", objects: given(done()), want: succeeded},
			{name: name + " False", objects: given(system.Tekton("x", "False", ago(day))), want: failed},
			{name: name + " Unknown", objects: given(system.Tekton("x", "Unknown", ago(day))), want: unfinished},
			{name: name + " retried",
				objects: given(f.Set(system.Tekton("x", "Unknown", ago(day)), "status.retriesStatus",
					`[{conditions: [{type: Succeeded, status: "False"}]}]`)), want: unfinished},
			{name: name + " not stored", objects: given(results()), want: held, says: "Results"},
			{name: name + " stored", objects: given(f.Annotated(results(), "results.tekton.dev/stored", "true")),
				want: succeeded},
			{name: name + " not signed", objects: chains(""), want: held, says: "Chains"},
			{name: name + " signed", objects: chains("true"), want: succeeded},
			{name: name + " signing failed", objects: chains("failed"), want: succeeded},
			{name: name + " pruner's TTL", objects: pruned(" " + twoDays), want: "wait own-ttl 24h5m0s"},
			{name: name + " pruner is off", objects: pruned("-1"), want: "keep own-ttl"},
			{name: name + " pruner's TTL is no number", objects: pruned("1d"), want: "keep bad-expression"},
		})
	}
	child := given(f.Owned(f.TaskRun.Tekton("x", "True", ago(day)), f.PipelineRun.New("run")))
	run(t, []row{{name: "TaskRun of a PipelineRun", objects: child, want: held, flags: func(c *flags) {
		c.AllowOwners = []schema.GroupKind{{Group: "tekton.dev", Kind: "PipelineRun"}}
	}}})
}

func TestSparkAndDask(t *testing.T) {
	app := func(state string) *unstructured.Unstructured { return f.SparkApp("x", state, ago(day)) }
	const submitted, terminated = "status.lastSubmissionAttemptTime", "status.terminationTime"
	rows := []row{
		{name: "COMPLETED", objects: given(f.Set(app("COMPLETED"), submitted, f.Time(ago(2*day)))), want: succeeded},
		{name: "FAILED", objects: given(app("FAILED")), want: failed},
		{name: "time of the first attempt", objects: given(f.Set(app("COMPLETED"), submitted, f.Time(ago(time.Hour)))),
			want: "wait succeeded 23h0m0s"},
		{name: "no termination time",
			objects: given(f.Set(f.Set(app("COMPLETED"), terminated, "null"), submitted, f.Time(ago(day)))), want: succeeded},
		{name: "no time at all", objects: given(f.Set(app("COMPLETED"), terminated, "null")), want: "keep no-finish-time"},
		{name: "own TTL", objects: given(f.Set(app("FAILED"), "spec.timeToLiveSeconds", twoDays)),
			want: "wait own-ttl 24h5m0s"},
		{name: "Dask succeeded", objects: given(f.Dask("x", "Successful", ago(day))), want: succeeded},
		{name: "Dask failed", objects: given(f.Dask("x", "Failed", ago(day))), want: failed},
		{name: "Dask runs", objects: given(f.Dask("x", "Running", ago(day))), want: unfinished},
	}
	for _, state := range []string{"SUCCEEDING", "FAILING", "SUBMISSION_FAILED"} {
		rows = append(rows, row{name: state, objects: given(app(state)), want: unfinished})
	}
	run(t, rows)
}

func TestRayJobStaysForAsLongAsItsAuthorAsks(t *testing.T) {
	with := func(spec string) []f.Object {
		return given(f.Set(f.Ray("x", "Complete", "SUCCEEDED", ago(day)), "spec", spec))
	}
	rule := func(policy, condition string) string {
		return "{deletionStrategy: {deletionRules: [{policy: " + policy + ", condition: {" + condition + "}}]}}"
	}
	policies := func(onSuccess, onFailure string) string {
		return "{deletionStrategy: {onSuccess: {policy: " + onSuccess + "}, onFailure: {policy: " + onFailure + "}}}"
	}
	const aDayMore = "wait succeeded 24h0m0s"
	run(t, []row{
		{name: "no request", objects: with("{shutdownAfterJobFinishes: true, ttlSecondsAfterFinished: 0}"), want: succeeded},
		{name: "cluster's TTL", objects: with("{shutdownAfterJobFinishes: true, ttlSecondsAfterFinished: " + twoDays + "}"),
			want: aDayMore},
		{name: "cluster is to stay", objects: with("{shutdownAfterJobFinishes: false}"), want: "keep succeeded"},
		{name: "someone else's cluster", objects: with("{shutdownAfterJobFinishes: false, clusterSelector: {a: b}}"),
			want: succeeded},
		{name: "rule", objects: with(rule("DeleteCluster", "jobStatus: SUCCEEDED, ttlSeconds: "+twoDays)), want: aDayMore},
		{name: "rule of the other outcome", objects: with(rule("DeleteSelf", "jobStatus: FAILED, ttlSeconds: "+twoDays)),
			want: succeeded},
		{name: "cluster is to stay after this outcome",
			objects: with("{shutdownAfterJobFinishes: false, " + rule("DeleteCluster", "jobStatus: FAILED")[1:]),
			want:    "keep succeeded"},
		{name: "cluster is to go after this outcome",
			objects: with("{shutdownAfterJobFinishes: false, " + rule("DeleteCluster", "jobStatus: SUCCEEDED")[1:]),
			want:    succeeded},
		{name: "rule that deletes nothing", objects: with(rule("DeleteNone", "jobStatus: SUCCEEDED")),
			want: "keep succeeded"},
		{name: "rule of the deployment",
			objects: given(f.Set(f.Ray("x", "Failed", "RUNNING", ago(day)), "spec",
				rule("DeleteNone", "jobDeploymentStatus: Failed"))), want: "keep failed"},
		{name: "DeleteNone", objects: with(policies("DeleteNone", "DeleteSelf")), want: "keep succeeded"},
		{name: "DeleteNone on failure", objects: with(policies("DeleteSelf", "DeleteNone")), want: succeeded},
		{name: "ValidationFailed", objects: given(f.Set(f.RayJob.New("x"), "status.jobDeploymentStatus", "ValidationFailed")),
			want: "keep no-finish-time"},
	})
}

func TestMPIJobIsOverOnlyWhenItsOperatorIsDone(t *testing.T) {
	evicted := func(s f.System) *unstructured.Unstructured {
		return f.Set(s.New("x"), "status.conditions",
			`[{type: Failed, status: "True", reason: MPIJobEvicted, lastTransitionTime: `+f.Time(ago(30*day))+`}]`)
	}
	run(t, []row{
		{name: "evicted", objects: given(evicted(f.MPIJobV2)), want: unfinished},
		{name: "evicted, and over later",
			objects: given(f.Set(evicted(f.MPIJobV2), "status.completionTime", f.Time(ago(day)))), want: failed},
		{name: "evicted at v1", objects: given(evicted(f.MPIJob)), want: held},
		{name: "evicted at v1, and over later",
			objects: given(f.Set(evicted(f.MPIJob), "status.completionTime", f.Time(ago(day)))), want: failed},
		{name: "launcher's TTL",
			objects: given(f.Set(f.MPIJobV2.Ended("x", "Succeeded", ago(day)), "spec.runPolicy.ttlSecondsAfterFinished",
				twoDays)), want: "wait succeeded 24h0m0s"},
		{name: "top-level cleanPodPolicy",
			objects: given(f.Set(f.MPIJob.Ended("x", "Succeeded", ago(day)), "spec.cleanPodPolicy", "None")),
			want:    "keep keep-pods"},
	})
}

func TestAirflowGetsADayToReadAPod(t *testing.T) {
	pod := func(pairs ...string) []f.Object {
		o := f.FinishedPod("x", "", ago(time.Hour))
		for i := 0; i < len(pairs); i += 2 {
			f.Labelled(o, pairs[i], pairs[i+1])
		}
		return given(o)
	}
	anHour := func(c *flags) { c.SucceededTTL = time.Hour }
	run(t, []row{
		{name: "operator", objects: pod("kubernetes_pod_operator", "True"), want: "wait succeeded 23h0m0s", says: "Airflow",
			flags: anHour},
		{name: "executor", objects: pod("kubernetes_executor", "True"), want: "wait succeeded 23h0m0s", flags: anHour},
		{name: "checked", objects: pod("kubernetes_pod_operator", "True", "already_checked", "True"), want: succeeded,
			flags: anHour},
		{name: "done", objects: pod("kubernetes_executor", "True", "airflow_executor_done", "True"), want: succeeded,
			flags: anHour},
		{name: "gleaner/ttl", objects: pod("kubernetes_executor", "True", "gleaner/ttl", "1h"), want: "delete ttl-mark 0s",
			flags: anHour},
	})
}

func TestEvictedPods(t *testing.T) {
	pod := func() *corev1.Pod { return f.OfReplicaSet(f.FinishedPod("x", "", ago(time.Hour))) }
	on := func(c *flags) { c.EvictedPodTTL = time.Hour }
	run(t, []row{
		{name: "off", objects: given(pod()), want: "keep owned"},
		{name: "on", objects: given(pod()), want: "delete evicted 0s", flags: on},
		{name: "managed", objects: given(f.Labelled(pod(), "app.kubernetes.io/instance", "web")), want: "delete evicted 0s",
			flags: on},
		{name: "marked", objects: given(f.Labelled(pod(), "gleaner/keep", "true")), want: "keep keep-mark", flags: on},
		{name: "longer TTL mark", objects: given(ttl(pod(), "never")), want: "keep evicted", flags: on},
		{name: "longer TTL of its Namespace", objects: given(pod(), namespace("succeeded-ttl", "never")),
			want: "keep evicted", flags: on},
		{name: "running", objects: given(f.OfReplicaSet(f.Pod("x", ""))), want: noVerdict, flags: on},
		{name: "a Job's", objects: given(f.Owned(f.FinishedPod("x", "", ago(day)), f.Job("j"))), want: "keep owned",
			flags: on},
		{name: "never admitted",
			objects: given(f.Changed(pod(), func(p *corev1.Pod) { p.Status = corev1.PodStatus{Phase: corev1.PodFailed} })),
			want:    "wait evicted 1h0m0s", flags: on},
	})
}

func TestStuckPodsAndJobs(t *testing.T) {
	const stuck = "wait stuck 1h0m0s"
	pod := func(name string) *corev1.Pod { return f.Waiting(f.Pod(name, "x"), "ImagePullBackOff") }
	changed := func(change func(*corev1.PodStatus)) []f.Object {
		return given(f.Changed(pod("x"), func(p *corev1.Pod) { change(&p.Status) }))
	}
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
	job := func(change func(*batchv1.Job), pods ...*corev1.Pod) []f.Object {
		objects := given(f.Changed(f.Job("x"), change))
		for _, p := range pods {
			objects = append(objects, f.Owned(p, objects[0]))
		}
		return objects
	}
	plain := func(*batchv1.Job) {}
	rows := []row{
		{name: "image", objects: given(pod("x")), want: stuck},
		{name: "configuration", objects: given(f.Waiting(f.Pod("x", ""), "CreateContainerConfigError")), want: stuck},
		{name: "being created", objects: given(f.Waiting(f.Pod("x", ""), "ContainerCreating")), want: unfinished},
		{name: "waits for a node", objects: given(f.Pod("x", "")), want: unfinished},
		{name: "init container ran",
			objects: changed(func(s *corev1.PodStatus) { s.InitContainerStatuses = []corev1.ContainerStatus{{State: ended}} }),
			want:    unfinished},
		{name: "being debugged", objects: changed(func(s *corev1.PodStatus) {
			running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
			s.EphemeralContainerStatuses = []corev1.ContainerStatus{{State: running}}
		}), want: unfinished},
		{name: "ran before", objects: changed(func(s *corev1.PodStatus) {
			s.ContainerStatuses[0].LastTerminationState = ended
		}), want: unfinished},
		{name: "owned", objects: given(f.OfReplicaSet(pod("x"))), want: unfinished},
		{name: "managed", objects: given(f.Labelled(pod("x"), "helm.sh/hook", "test")), want: unfinished},
		{name: "TTL mark", objects: given(ttl(pod("x"), "1h")), want: unfinished},
		{name: "Airflow's", objects: given(f.Labelled(pod("x"), "kubernetes_executor", "True")), want: "wait stuck 24h0m0s"},

		{name: "Job", objects: job(plain, pod("a"), pod("b")), want: stuck},
		{name: "Job without Pods", objects: job(plain), want: unfinished},
		{name: "Job with a Pod that waits for a node", objects: job(plain, pod("a"), f.Pod("b", "x")), want: unfinished},
		{name: "Job with a marked Pod", objects: job(plain, f.Labelled(pod("a"), "gleaner/keep", "true")), want: unfinished},
		{name: "Job with a Pod that has a TTL mark", objects: job(plain, f.Labelled(pod("a"), "gleaner/ttl", "never")),
			want: unfinished},
		{name: "Job with a success", objects: job(func(j *batchv1.Job) { j.Status.Succeeded = 1 }, pod("a")),
			want: unfinished},
		{name: "Job with a failure", objects: job(func(j *batchv1.Job) { j.Status.Failed = 1 }, pod("a")), want: unfinished},
		{name: "suspended Job", objects: job(func(j *batchv1.Job) { j.Spec.Suspend = new(true) }, pod("a")),
			want: unfinished},
		{name: "Job of another controller",
			objects: job(func(j *batchv1.Job) { j.Spec.ManagedBy = new("kueue.x-k8s.io/multikueue") }, pod("a")),
			want:    unfinished},
		{name: "Job whose Pod is an earlier Job's",
			objects: given(f.Changed(f.Job("x"), func(j *batchv1.Job) { j.UID = "new" }), f.Owned(pod("a"), f.Job("x"))),
			want:    unfinished},
	}
	for i := range rows {
		rows[i].flags = func(c *flags) { c.StuckTTL = time.Hour }
	}
	run(t, append(rows, row{name: "off", objects: given(pod("x")), want: noVerdict}))
}
