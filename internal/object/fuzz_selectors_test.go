package object_test

import (
	"encoding/json"
	"maps"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/test/fixture"
)

// A cache holds selectors and labels only as hashes, or with placeholders for names. They must still match whatever
// apimachinery says that they match, in a Service, in a NetworkPolicy and in an init container.
func FuzzSelector(f *testing.F) {
	f.Add("app=web", "app=web,tier=a", "web")
	f.Add("app=web,tier=b", "app=web,tier=a", "a")
	f.Add("app in (a, b),!old,tier notin (c)", "app=a,example.com/tier=", "app")
	f.Add("tier!=a", "job-name=name", "job")
	f.Add("size>3", "size=4,job-name=e", "size")
	f.Add(batchv1.ControllerUidLabel, "app=a", "migrate")
	reader := readerOfAllKinds()
	f.Fuzz(func(t *testing.T, text, labelText, name string) {
		selector, err := labels.Parse(text)
		set, setErr := labels.ConvertSelectorToLabelsMap(labelText)
		if err != nil || setErr != nil || len(set) > object.MaxPodLabels || validation.IsDNS1123Label(name) != nil {
			return
		}
		pod := trimmedBy(t, reader, kinds.Pod, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set}})
		if structured, err := metav1.ParseToLabelSelector(text); err == nil {
			checkPolicySelects(t, reader, name, structured, set, pod)
		}
		checkServiceSelects(t, reader, name, set, pod)

		job := fixture.Job(name)
		job.UID = "0b8f6c1e-5d0a-4c57-9a43-7e2f1d6b9c30"
		job.Labels = labels.Merge(set, labels.Set{batchv1.ControllerUidLabel: string(job.UID)})
		command := []string{"kubectl", "wait", "job", "--selector=" + text}
		if selector.Matches(labels.Set(job.Labels)) && !initContainerAwaits(t, reader, command, job) {
			t.Errorf("%q does not await a Job with the labels %v", text, job.Labels)
		}
	})
}

func checkPolicySelects(
	t *testing.T, reader *object.Reader, name string, structured *metav1.LabelSelector, set labels.Set, pod *object.Object,
) {
	selector, err := metav1.LabelSelectorAsSelector(structured)
	policies, findErr := reader.Kinds.Find("networkpolicy")
	if err != nil || findErr != nil {
		t.Fatal(err, findErr)
	}
	policy := trimmedBy(t, reader, policies[0], &networkingv1.NetworkPolicy{
		ObjectMeta: fixture.Meta("policy", name), Spec: networkingv1.NetworkPolicySpec{PodSelector: *structured},
	})
	if policy.AlwaysInUse {
		return
	}
	got := pod.HasLabels(policy.Selector()) && pod.MayHavePodsMatching(policy.PodSelector())
	if got != selector.Matches(set) {
		t.Errorf("that %q selects %v is taken to be %v", selector, set, got)
	}
}

// checkServiceSelects gives a Service the Pod's labels as its selector.
func checkServiceSelects(t *testing.T, reader *object.Reader, name string, set labels.Set, pod *object.Object) {
	raw := fixture.Of("train", fixture.Service(name))
	raw.Spec.Selector = set
	service := trimmedBy(t, reader, kinds.Service, raw)
	if terms := service.Selector(); !pod.HasLabels(terms) || len(terms) != min(len(set), 32) {
		t.Errorf("the Service %s has the selector %v, which reads back as %q", name, set, terms)
	}
	manifest, err := service.Manifest()
	var restored corev1.Service
	if err != nil || (manifest != nil && (json.Unmarshal(manifest, &restored) != nil ||
		!maps.Equal(restored.Spec.Selector, raw.Spec.Selector) || !maps.Equal(restored.Labels, raw.Labels))) {
		t.Errorf("the Service %s has the selector %v, and the manifest %s, %v", name, set, manifest, err)
	}
}
