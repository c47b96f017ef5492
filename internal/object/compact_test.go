package object

import (
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/kinds"
	f "gleaner/test/fixture"
)

func TestPodsOfOneOwnerShareOnlyEqualFacts(t *testing.T) {
	enabled, owner := kinds.Set{kinds.Service, kinds.PVC}, f.Succeeded("owner", time.Now())
	pod := func(name string) *corev1.Pod {
		return f.Owned(f.Labelled(f.StartedPod(name, time.Unix(1, 0)), "app", "web"), owner)
	}
	first, second := readWith(t, enabled, kinds.Pod, pod("first")), readWith(t, enabled, kinds.Pod, pod("second"))
	if first.optional != second.optional || second.Name != "second" || second.UID() == first.UID() {
		t.Errorf("two replicas are read as %+v and %+v", first, second)
	}
	for name, different := range map[string]*corev1.Pod{
		"label": f.Labelled(pod("other"), "app", "db"),
		"mark":  f.Annotated(pod("other"), KeepMark, "true"),
		"claim": f.Using(pod("other"), `{volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}`),
	} {
		// This Pod takes the place of the last one that was read, so that the next has nothing to share.
		readWith(t, enabled, kinds.Pod, f.Labelled(pod("unlike"), "unlike", "any"))
		alone := readWith(t, enabled, kinds.Pod, different)
		sibling := readWith(t, enabled, kinds.Pod, pod("sibling"))
		got := readWith(t, enabled, kinds.Pod, different)
		isLikeSibling := reflect.DeepEqual(got.optional, sibling.optional) && reflect.DeepEqual(got.Links, sibling.Links)
		if isLikeSibling || !reflect.DeepEqual(got, alone) {
			t.Errorf("a Pod with another %s is read as %+v after its sibling, and otherwise as %+v", name, got, alone)
		}
	}
}
