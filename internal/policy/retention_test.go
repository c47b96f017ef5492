package policy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	f "gleaner/test/fixture"
)

func TestCronWorkflowGetsTimeToCountItsRun(t *testing.T) {
	atOnce := func(c *flags) {
		c.SucceededTTL, c.AllowOwners = 0, []schema.GroupKind{{Group: "argoproj.io", Kind: "CronWorkflow"}}
	}
	cron := f.Parse("{apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, metadata: {name: nightly, uid: cron}}")
	ended := func() f.Object { return f.Argo("x", "Succeeded", now) }
	run(t, []row{
		{name: "scheduled", objects: given(f.Owned(ended(), cron)), want: "wait succeeded 5m0s", flags: atOnce},
		{name: "submitted", objects: given(ended()), want: succeeded, flags: atOnce},
		{name: "scheduled, with artifacts", want: "keep succeeded", flags: atOnce,
			objects: given(f.Held(f.Owned(ended(), cron), "workflows.argoproj.io/artifact-gc"))},
	})
}

func TestWorkflowWithNoArtifactsToEraseGoes(t *testing.T) {
	without := func() f.Object {
		o := f.Set(f.Argo("x", "Succeeded", ago(day)), "spec.artifactGC.strategy", "OnWorkflowDeletion")
		return f.Set(o, "status.artifactGCStatus.notSpecified", "true")
	}
	run(t, []row{
		{name: "no artifacts", objects: given(without()), want: succeeded},
		{name: "the finalizer wins", objects: given(f.Held(without(), "workflows.argoproj.io/artifact-gc")),
			want: "keep succeeded"},
	})
}

func TestRunWaitsForPipelinesAsCode(t *testing.T) {
	const state = "pipelinesascode.tekton.dev/state"
	done := func(s f.System, name string) f.Object { return s.Tekton(name, "True", ago(day)) }
	reported := f.Labelled(done(f.PipelineRun, "x"), state, "completed")
	part := func(s f.System) f.Object { return f.Owned(f.Labelled(done(s, "part"), state, "started"), reported) }
	run(t, []row{
		{name: "label", objects: given(f.Labelled(done(f.PipelineRun, "x"), state, "started")), want: held,
			says: "Pipelines-as-Code"},
		{name: "annotation", objects: given(f.Annotated(done(f.PipelineRun, "x"), state, "queued")), want: held},
		{name: "reported", objects: given(reported), want: succeeded},
		{name: "its parts have the old state", objects: given(reported, part(f.TaskRun), part(f.PipelineRun)),
			want: succeeded},
	})
}

func TestRunThatResultsIsDoneWithGoes(t *testing.T) {
	for _, system := range []f.System{f.PipelineRun, f.TaskRun} {
		readyAt := func(value string, age time.Duration) f.Object {
			o := f.Held(system.Tekton("x", "True", ago(age)), "results.tekton.dev/"+strings.ToLower(system.Kind))
			return f.Annotated(o, "results.tekton.dev/childReadyForDeletion", value)
		}
		ready := func(value string) f.Object { return readyAt(value, day) }
		run(t, []row{
			{name: system.Kind + " ready", objects: given(ready("true")), want: succeeded},
			{name: system.Kind + " not ready", objects: given(ready("false")), want: held},
			{name: system.Kind + " ready, but not stored", want: held,
				objects: given(f.Annotated(ready("true"), "results.tekton.dev/stored", "false"))},
			{name: system.Kind + " whose logs may be under way", want: "wait succeeded 9m0s",
				flags: func(c *flags) { c.SucceededTTL = 0 }, objects: given(readyAt("true", time.Minute))},
		})
	}
}

func TestRayJobKeepsItsClusterAfterKubeRayDropsTheField(t *testing.T) {
	lastApplied := func(spec string) *unstructured.Unstructured {
		return f.Annotated(f.Ray("x", "Complete", "SUCCEEDED", ago(day)), corev1.LastAppliedConfigAnnotation,
			`{"kind":"RayJob","spec":{`+spec+`}}`)
	}
	const stay = `"shutdownAfterJobFinishes":false`
	run(t, []row{
		{name: "false", objects: given(lastApplied(stay)), want: "keep succeeded"},
		{name: "in the longest annotation", want: "keep succeeded",
			objects: given(lastApplied(`"entrypoint":"` + strings.Repeat("x", 256<<10) + `",` + stay))},
		{name: "true", objects: given(lastApplied(`"shutdownAfterJobFinishes":true`)), want: succeeded},
		{name: "not given", objects: given(lastApplied("")), want: succeeded},
		{name: "changed since", objects: given(f.Set(lastApplied(stay), "spec.shutdownAfterJobFinishes", "true")),
			want: succeeded},
	})
}

func TestPodWithALostContainerCountsFromItsLatestTime(t *testing.T) {
	recently := metav1.NewTime(ago(day))
	pod := func(conditionsChanged time.Time, main ...corev1.ContainerStatus) []f.Object {
		p := f.FinishedPod("x", "", ago(30*day))
		p.Status = corev1.PodStatus{
			Phase: corev1.PodFailed, InitContainerStatuses: p.Status.ContainerStatuses, ContainerStatuses: main,
			Conditions: []corev1.PodCondition{{LastTransitionTime: metav1.NewTime(conditionsChanged)}},
		}
		return given(p)
	}
	in := func(state corev1.ContainerState) corev1.ContainerStatus { return corev1.ContainerStatus{State: state} }
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: recently}}
	run(t, []row{
		{name: "status unknown", want: failed,
			objects: pod(ago(day), in(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}))},
		{name: "no status", objects: pod(ago(day)), want: failed},
		{name: "waiting", objects: pod(ago(day), in(waiting)), want: failed},
		{name: "waiting after a run", want: failed,
			objects: pod(ago(30*day), corev1.ContainerStatus{State: waiting, LastTerminationState: ended})},
		{name: "running", want: failed,
			objects: pod(ago(30*day), in(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: recently}}))},
	})
}

func TestApachesSparkOperator(t *testing.T) {
	const released, retained = "ResourceReleased", "TerminatedWithoutReleaseResources"
	app := func(states ...string) *unstructured.Unstructured { return f.ApacheSparkApp("x", ago(day), states...) }
	withTTL := func(millis int, states ...string) []f.Object {
		return given(f.Set(app(states...), "spec.applicationTolerations.ttlAfterStopMillis", fmt.Sprint(millis)))
	}
	restarts := strings.Fields(strings.Repeat("Succeeded ", 10))
	run(t, []row{
		{name: "succeeded", objects: given(app("RunningHealthy", "Succeeded", released)), want: succeeded},
		{name: "failed", objects: given(app("DriverEvicted", released)), want: failed},
		{name: "the last attempt counts", objects: given(app(append(restarts, "Failed", released)...)), want: failed},
		{name: "outcome unknown", objects: given(app(released)), want: failed},
		{name: "new", objects: given(f.ApacheSpark.New("x")), want: unfinished},
		{name: "may run again", objects: given(app("Failed")), want: unfinished},
		{name: "not yet released", objects: given(app("Succeeded")), want: unfinished},
		{name: "asked to keep its Pods", objects: given(app("Succeeded", retained)), want: "keep succeeded"},
		{name: "keeps its Pods, with a TTL", objects: withTTL(1000, "Failed", retained), want: "keep failed"},
		{name: "released later", objects: given(app("Succeeded", retained, released)), want: succeeded},
		{name: "own TTL", objects: withTTL(172_800_000, "Failed", released), want: "wait own-ttl 24h5m0s"},
		{name: "own TTL is off", objects: withTTL(-1, "Failed", released), want: failed},
	})
}
