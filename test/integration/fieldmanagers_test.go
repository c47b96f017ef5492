package integration

import (
	"encoding/json"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	f "gleaner/test/fixture"
)

// applyAs applies the given top-level fields to an object that exists.
func (env *testEnv) applyAs(manager string, o f.Object, fields string) {
	env.Helper()
	apiVersion, kind := f.TypeOf(o).ToAPIVersionAndKind()
	patch := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}", apiVersion, kind, o.GetName(), fields)
	_, err := env.plane.Resource(o).Patch(env.Context(), o.GetName(), types.ApplyPatchType, []byte(patch),
		metav1.PatchOptions{FieldManager: manager, Force: new(true)})
	env.must(err)
}

func TestWhatAProgramAppliedOnTheServerStays(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	template, err := json.Marshal(f.Job("any").Spec.Template.Spec)
	exp.must(err)
	whole := fmt.Sprintf("spec: {template: {spec: %s}}", template)
	exp.applyAs("deployer", exp.stays(f.Succeeded("deployed", longAgo)), whole)
	exp.applyAs("kubectl", exp.goes(f.Succeeded("by-kubectl", longAgo)), whole)
	exp.applyAs("ci", exp.goes(f.Succeeded("exempt", longAgo)), whole)
	exp.applyAs("queue", exp.goes(f.Succeeded("queued", longAgo)), "spec: {suspend: false}")
	// Only the metadata of a ConfigMap is watched.
	exp.applyAs("deployer", exp.stays(f.Of("gone", f.ConfigMap("deployed"))), "data: {a: b}")
	exp.goes(f.Of("gone", f.ConfigMap("created")))

	exp.assertContains(exp.output("plan", "-n", exp.namespace, "--all", "-o", "wide"), "manager:deployer-")
	if verdict := exp.plan("--managed-marker=server-side-apply-")["job/deployed"]; verdict != "delete succeeded" {
		t.Errorf("without the marker, plan says %q", verdict)
	}
	exp.runAndCheck("--kinds=job,service,configmap", "--managed-marker=manager:ci-")
}

func TestRunGoesUnlessAToolDeployedIt(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, withCRDs)}
	const release = "meta.helm.sh/release-name"
	reconcile := func(run f.Object) {
		patch := func(text string, subresource ...string) {
			_, err := exp.plane.Resource(run).Patch(t.Context(), run.GetName(), types.MergePatchType, []byte(text),
				metav1.PatchOptions{FieldManager: "controller"}, subresource...)
			exp.must(err)
		}
		patch(`{"metadata":{"annotations":{"` + release + `":"ci"}}}`)
		patch(`{"status":{"conditions":[{"type":"Succeeded","status":"True"}],"completionTime":`+f.Time(longAgo)+`}}`,
			"status")
	}
	reconcile(exp.goes(f.PipelineRun.New("triggered")))
	reconcile(exp.stays(f.Annotated(f.PipelineRun.New("deployed"), release, "ci")))

	exp.assertContains(exp.output("plan", "-n", exp.namespace, "--kinds=pipelinerun"), "--convention=tekton")
	g := exp.runAndCheck("--kinds=pipelinerun,service", "--convention=tekton")
	const noEffect = "a link or a convention has no effect, because --kinds holds none of the kinds that it applies to"
	if warnings := g.logs(noEffect); len(warnings) > 0 {
		t.Errorf("gleaner warned: %v", warnings)
	}
}
