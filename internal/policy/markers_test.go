package policy_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/object"
	f "gleaner/test/fixture"
)

const (
	managed      = "keep managed"
	jobsTemplate = `{"f:spec":{"f:template":{"f:spec":{"f:containers":{"k:{\"name\":\"main\"}":{".":{},"f:image":{}}}}}}}`
)

type entry = metav1.ManagedFieldsEntry

func applied(manager, fields string) entry {
	return entry{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: metav1.NewFieldsV1(fields)}
}

func updated(manager, fields string) entry {
	return entry{Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, FieldsV1: metav1.NewFieldsV1(fields)}
}

func statusBy(manager string) entry {
	e := updated(manager, `{"f:status":{"f:conditions":{}}}`)
	e.Subresource = "status"
	return e
}

func withFields(o f.Object, entries ...entry) []f.Object {
	o.SetManagedFields(entries)
	return given(o)
}

func TestMarkersOfToolsThatNeedNotApply(t *testing.T) {
	var rows []row
	for _, key := range strings.Fields(`app.oam.dev/name projectsveltos.io/hash projectsveltos.io/owner-name
		kluctl.io/discriminator openchoreo.dev/managed-by`) {
		rows = append(rows, row{name: key, objects: given(f.Labelled(due(), key, "x")), want: managed, says: key})
	}
	run(t, rows)
}

func TestInstanceLabelIsOnlyASuspicion(t *testing.T) {
	job := func() f.Object { return f.Labelled(due(), "app.kubernetes.io/instance", "shop") }
	run(t, []row{
		{name: "alone", objects: given(job()), want: managed,
			says: "may create it again. To exempt that marker, give --managed-marker=app.kubernetes.io/instance-."},
		{name: "Dagster's", objects: given(f.Labelled(job(), "dagster/run-id", "1")), want: managed,
			says: "--convention=dagster"},
	})
}

func TestWhatAProgramAppliedStays(t *testing.T) {
	job := func(entries ...entry) []f.Object { return withFields(due(), entries...) }
	pod := func(key, value string) []f.Object {
		return withFields(f.Labelled(f.FinishedPod("x", "", ago(day)), key, value),
			applied("fabric8", `{"f:spec":{"f:containers":{}}}`))
	}
	exempt := func(name string) func(*flags) {
		return func(c *flags) { c.ExemptMarkers = []object.Marker{{Manager: name}} }
	}
	const queued = `{"f:spec":{"f:suspend":{},"f:template":{"f:spec":{"f:nodeSelector":{},"f:tolerations":{}}}}}`
	run(t, []row{
		{name: "Job", objects: job(applied("deployer", jobsTemplate)), want: managed,
			says: "--managed-marker=manager:deployer-"},
		{name: "Service", objects: withFields(f.Service("x"), applied("deployer", `{"f:spec":{"f:selector":{}}}`)),
			want: managed, says: "server-side-apply"},
		{name: "data", objects: withFields(f.Of("j", f.ConfigMap("x")), applied("deployer", `{"f:data":{"f:a":{}}}`)),
			want: managed},
		{name: "data whose key is a field's name", want: managed,
			objects: withFields(f.Of("j", f.ConfigMap("x")), applied("deployer", `{"f:data":{"f:status":{}}}`))},
		{name: "a kind that has only metadata", want: managed,
			objects: withFields(f.Of("j", f.ServiceAccount("x")), applied("deployer", `{"f:metadata":{"f:labels":{}}}`))},
		{name: "rules", objects: withFields(f.Of("j", f.Role("x")), applied("deployer", `{"f:rules":{}}`)), want: managed},
		{name: "unreadable fields", objects: job(applied("deployer", `[`)), want: managed},
		{name: "after kubectl", objects: job(applied("kubectl", jobsTemplate), applied("deployer", jobsTemplate)),
			want: managed, says: `"deployer"`},
		{name: "gleaner/ttl", objects: withFields(ttl(due(), "1d"), applied("deployer", jobsTemplate)),
			want: "delete ttl-mark 0s"},

		{name: "created", objects: job(updated("deployer", jobsTemplate)), want: succeeded},
		{name: "kubectl", objects: job(applied("kubectl", jobsTemplate), applied("kubectl-last-applied", jobsTemplate)),
			want: succeeded},
		{name: "status", objects: job(applied("watcher", `{"f:status":{"f:active":{}}}`)), want: succeeded},
		{name: "annotation", objects: job(applied("watcher", `{"f:metadata":{"f:annotations":{"f:a":{}}}}`)),
			want: succeeded},
		{name: "a queue", objects: job(applied("kueue", queued)), want: succeeded},
		{name: "a queue, on a custom kind", want: succeeded, objects: withFields(f.TFJob.Ended("x", "Succeeded", ago(day)),
			applied("kueue", `{"f:spec":{"f:runPolicy":{"f:suspend":{}}}}`))},

		{name: "exempt", objects: job(applied("CI", jobsTemplate)), want: succeeded, flags: exempt("ci")},
		{name: "a longer name", objects: job(applied("cilium", jobsTemplate)), want: managed, flags: exempt("ci")},
		{name: "one of two is exempt", objects: job(applied("ci", jobsTemplate), applied("deployer", jobsTemplate)),
			want: managed, says: `"deployer"`, flags: exempt("ci")},

		{name: "Airbyte", objects: pod("airbyte", "job-pod"), want: succeeded},
		{name: "Kestra", objects: pod("kestra.io/taskrun-id", "1"), want: succeeded},
		{name: "another user of their library", objects: pod("app", "shop"), want: managed},
	})
}

func TestMarkerThatTektonCopiedIsNone(t *testing.T) {
	const (
		helm      = "meta.helm.sh/release-name"
		flux      = "kustomize.toolkit.fluxcd.io/name"
		hasHelm   = `"f:metadata":{"f:annotations":{".":{},"f:` + helm + `":{}}}`
		hasFlux   = `"f:metadata":{"f:labels":{"f:` + flux + `":{}}}`
		runsSpec  = `"f:spec":{".":{},"f:pipelineRef":{}}`
		claimSpec = `"f:spec":{"f:accessModes":{}}`
	)
	tekton := convention("tekton")
	by := func(manager string, parts ...string) entry { return updated(manager, "{"+strings.Join(parts, ",")+"}") }
	started, status := by("tkn", runsSpec), statusBy("controller")
	copied := by("controller", hasHelm, `"f:spec":{"f:taskRunTemplate":{}}`)
	marked := func(s f.System) f.Object { return f.Annotated(s.Tekton("x", "True", ago(day)), helm, "ci") }
	pipelineRun := func(entries ...entry) []f.Object { return withFields(marked(f.PipelineRun), entries...) }
	claim := func(entries ...entry) []f.Object {
		o := f.Claim("x")
		o.Labels = map[string]string{"tekton.dev/pipelineRun": "a", "app.kubernetes.io/component": "affinity-assistant",
			"app.kubernetes.io/instance": "affinity-assistant-1", flux: "ci"}
		return withFields(o, entries...)
	}
	rows := []row{
		{name: "PipelineRun", objects: pipelineRun(started, copied, status), want: succeeded},
		{name: "TaskRun", objects: withFields(marked(f.TaskRun), started, copied, status), want: succeeded},
		{name: "deployed", objects: pipelineRun(by("helm", hasHelm, runsSpec), status), want: managed},
		{name: "deployed by a program with the name of Tekton's",
			objects: pipelineRun(by("controller", hasHelm, runsSpec), status), want: managed},
		{name: "deployed by apply", want: managed, says: "server-side-apply",
			objects: pipelineRun(applied("deployer", "{"+runsSpec+"}"), copied, status)},
		{name: "adopted by a tool", objects: pipelineRun(started, by("helm", hasHelm), status), want: managed},
		{name: "shared with a tool", objects: pipelineRun(started, copied, applied("helm", "{"+hasHelm+"}"), status),
			want: managed},
		{name: "writer unknown", objects: pipelineRun(started, status), want: managed},
		{name: "a second marker is its own", want: managed, says: flux,
			objects: withFields(f.Labelled(marked(f.PipelineRun), flux, "ci"), by("flux", hasFlux, runsSpec), copied, status)},
		{name: "the same key as a label", want: managed,
			objects: withFields(f.Labelled(marked(f.PipelineRun), helm, "ci"), started, copied, status)},
		{name: "not a run", objects: withFields(f.Annotated(due(), helm, "ci"), started, copied, status), want: managed},

		{name: "claim", objects: claim(by("kube-controller-manager", hasFlux, claimSpec)), want: parentGone},
		{name: "claim that a tool adopted", objects: claim(by("kube-controller-manager", claimSpec), by("flux", hasFlux)),
			want: managed},
	}
	for i := range rows {
		rows[i].flags = tekton
	}
	run(t, append(rows, row{name: "without the convention", objects: pipelineRun(started, copied, status), want: managed,
		says: "--convention=tekton"}))
}
