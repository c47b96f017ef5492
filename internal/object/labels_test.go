package object

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/kinds"
	f "gleaner/test/fixture"
)

func readWith(t *testing.T, enabled kinds.Set, kind *kinds.Kind, raw f.Object) *Object {
	o, err := (&Reader{Features: kinds.Features{Kinds: enabled}}).Read(kind, raw)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

// Labels come back as they were, whatever they share with the names around them.
func FuzzLabels(fuzz *testing.F) {
	fuzz.Add("train-1-svc", "train-1", "train-1")
	fuzz.Add("e", "name", "team")
	fuzz.Add(strings.Repeat("a", 200)+"train", "b", "train")
	fuzz.Add("x", "y", "")
	fuzz.Fuzz(func(t *testing.T, name, job, value string) {
		if !isName(name) || !isName(job) || len(validation.IsValidLabelValue(value)) > 0 {
			return
		}
		for kind, raw := range map[*kinds.Kind]f.Object{
			kinds.Job: f.Job(name), kinds.Service: f.Selecting(name, "job-name", job), kinds.EndpointSlice: f.Slice(name, job),
			kinds.ConfigMap: f.Owned(f.ConfigMap(name), f.Job(job)), kinds.Pod: f.FinishedPod(name, job, time.Now()),
			kinds.Namespace: f.Namespace(name),
		} {
			raw = f.Labelled(f.Labelled(raw, "team", value), "uid", string(raw.GetUID()))
			if got := readWith(t, kinds.Builtin(), kind, raw).Labels(); !maps.Equal(got, raw.GetLabels()) {
				t.Errorf("a %s has the labels %q, and not %q", kind.Name, got, raw.GetLabels())
			}
		}
	})
}

func TestObjectsOfOneProgramShareTheirLabels(t *testing.T) {
	shapes := map[unique.Handle[shape]]bool{}
	for i := range 50 {
		job := f.Job(fmt.Sprint("train-", 100+i))
		job.UID = types.UID(fmt.Sprint("0000-", i))
		pod := f.Owned(failedWith(f.FinishedPod(job.Name+"-abcde", job.Name, time.Now()), 1), job)
		for kind, raw := range map[*kinds.Kind]f.Object{
			kinds.Job: job, kinds.Pod: pod, kinds.Secret: f.Owned(f.Secret("token-of-"+job.Name), job),
		} {
			raw.SetLabels(map[string]string{"team": "ml", "job-name": job.Name, "controller-uid": string(job.UID)})
			shapes[readWith(t, kinds.Builtin(), kind, raw).shape] = true
		}
		slice := f.Labelled(f.Slice(job.Name+"-workers-abcde", job.Name+"-workers"), "job-name", job.Name)
		shapes[readWith(t, kinds.Builtin(), kinds.EndpointSlice, slice).shape] = true
	}
	if len(shapes) > 4 {
		t.Errorf("four kinds have %d shapes", len(shapes))
	}
}

func TestLabelsThatAreNotKeptAreUnknown(t *testing.T) {
	crowded := f.Job("crowded")
	for i := range 200 {
		f.Labelled(crowded, fmt.Sprint("example.com/label-", i), "value")
	}
	if got := readWith(t, kinds.Default(), kinds.Job, crowded).Labels(); got != nil {
		t.Errorf("a Job keeps %d labels", len(got))
	}
	if got := readWith(t, kinds.Default(), kinds.Job, f.Job("bare")).Labels(); got == nil || len(got) > 0 {
		t.Errorf("a Job without labels has %#v", got)
	}
	for _, o := range []*Object{
		readWith(t, kinds.Builtin(), kinds.Pod, f.Pod("running", "train")),
		readWith(t, kinds.Default(), kinds.Pod, f.FinishedPod("succeeded", "train", time.Now())),
	} {
		if o.shape != (unique.Handle[shape]{}) || o.Labels() != nil {
			t.Errorf("the Pod %s has a shape", o.Name)
		}
	}
}

func failedWith(pod *corev1.Pod, code int32) *corev1.Pod {
	pod.Status.Phase, pod.Status.ContainerStatuses[0].State.Terminated.ExitCode = corev1.PodFailed, code
	return pod
}
