package object_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/test/fixture"
)

// A --link reads back as itself. It ties a claim to the parent that the label names, or else says why it cannot.
// A link to any other name would make the claim an orphan while its parent runs.
func FuzzLink(f *testing.F) {
	f.Add("job-name=job", "train")
	f.Add(" example.com/run = Workflows ", "Train_1")
	f.Add("run=pod:example.com/run", "Train_1")
	f.Add("run=mpijob", strings.Repeat("a", 62))
	f.Add("run=job:run", "")
	f.Add("run=job:", "a")
	f.Add("run=service", "a")
	known := kinds.Builtin()
	f.Fuzz(func(t *testing.T, text, value string) {
		rule, err := kinds.ParseLink(text, known)
		if err != nil {
			return
		}
		written := strings.TrimSuffix(rule.Label+"="+rule.Parent[0].Name+":"+rule.ParentLabel, ":")
		if again, err := kinds.ParseLink(written, known); err != nil || !reflect.DeepEqual(again, rule) ||
			!rule.Parent[0].IsWorkload() || !serverTakesLabels(map[string]string{rule.Label: ""}) {
			t.Fatalf("%q is %+v, which reads back as %+v, %v", text, rule, again, err)
		}
		if !serverTakesLabels(map[string]string{rule.Label: value}) {
			return
		}
		reader := &object.Reader{Features: kinds.Features{Kinds: known, Links: []kinds.LinkRule{rule}}}
		claim := trimmedBy(t, reader, kinds.PVC, fixture.Labelled(fixture.Claim("data"), rule.Label, value))
		// A value of 62 characters may be what is left of a longer name.
		isClear := value != "" && (rule.ParentLabel != "" || (validation.IsDNS1123Subdomain(value) == nil && len(value) < 62))
		if linking := claim.Linking(); !linking.ByRule || isClear != (linking.Problem == "") {
			t.Fatalf("%q with the value %q gives %+v", text, value, linking)
		}
		if !isClear {
			return
		}
		for _, kind := range rule.Parent {
			want := object.Link{Relation: object.BelongsTo, Kind: kind, Name: value, MustBeSeen: true}
			if rule.ParentLabel != "" {
				raw := &metav1.PartialObjectMetadata{ObjectMeta: fixture.Meta("parent", "parent")}
				found := trimmedBy(t, reader, kind, fixture.Labelled(raw, rule.ParentLabel, value)).Targets(object.HasLabel)
				if len(found) != 1 {
					t.Fatalf("with %q and the value %q, a parent is found by %v", text, value, found)
				}
				want.Relation, want.Name = object.BelongsToLabel, found[0].Name
			}
			if !slices.Contains(claim.Links, want) {
				t.Errorf("%q with the value %q gives %+v, without %+v", text, value, claim.Links, want)
			}
		}
	})
}

// A Workflow uses all that a Pod would use whose spec is the Workflow's podSpecPatch.
func FuzzPodSpecPatch(f *testing.F) {
	f.Add(`{"serviceAccountName": "runner", "imagePullSecrets": [{"name": "pull"}]}`)
	f.Add("volumes:\n- persistentVolumeClaim: {claimName: data}\n- configMap: {name: '{{inputs.name}}'}\n" +
		"- projected: {sources: [{secret: {name: a.b}}]}\n- csi: {nodePublishSecretRef: {name: key}}")
	f.Add("containers: [{env: [{valueFrom: {secretKeyRef: &a {name: x}}}], envFrom: [{configMapRef: *a}]}]")
	f.Add("volumes: [{ephemeral: {volumeClaimTemplate: {spec: {dataSource: {kind: PersistentVolumeClaim, name: a}}}}}]")
	reader := readerOfAllKinds()
	workflows, err := kinds.Builtin().Find("workflow")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, patch string) {
		pod := &corev1.Pod{ObjectMeta: fixture.Meta("pod", "x")}
		if asJSON, err := yaml.YAMLToJSON([]byte(patch)); err != nil || utiljson.Unmarshal(asJSON, &pod.Spec) != nil {
			return
		}
		workflow := fixture.Workflow.New("x")
		workflow.Object["spec"] = map[string]any{"podSpecPatch": patch}
		got := trimmedBy(t, reader, workflows[0], workflow).Targets(object.Uses)
		for _, used := range trimmedBy(t, reader, kinds.Pod, pod).Targets(object.Uses) {
			// A Pod uses the account "default" without naming it.
			if validation.IsDNS1123Subdomain(used.Name) != nil || (used.Kind == kinds.ServiceAccount && used.Name == "default") {
				continue
			}
			all := object.Key{Kind: used.Kind, Namespace: used.Namespace, Name: object.AnyName}
			if !slices.Contains(got, used) && !slices.Contains(got, all) {
				t.Errorf("the patch %q uses %s, which was not found", patch, used.Ref())
			}
		}
	})
}
