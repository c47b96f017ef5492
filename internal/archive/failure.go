package archive

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// maxPodsForFailure is how many of a workload's newest Pods are read in search of the container that failed.
const maxPodsForFailure = 50

// Failure reads from the manifests why a workload failed, if it did. Those of its Pods are there even if the Pods went
// long before it. A manifest that is missing or damaged only tells nothing.
func (a *Archive) Failure(ctx context.Context, found *Found, known kinds.Set) (
	failure object.Failure, hasFailed bool, err error) {
	if found.Outcome != "" && found.Outcome != Failed {
		return failure, false, nil
	}
	manifest, err := a.readIfThere(ctx, found.Workload, ManifestFile)
	outcome, _, _ := outcomeIn(manifest, known.Where(func(k *kinds.Kind) bool { return k.Name == found.Kind }))
	if hasFailed = cmp.Or(found.Outcome, outcome) == Failed; !hasFailed || err != nil {
		return failure, hasFailed, err
	}
	var raw runtime.Object = &unstructured.Unstructured{}
	switch found.Kind {
	case kinds.Job.Name:
		raw = &batchv1.Job{}
	case kinds.Pod.Name:
		raw = &corev1.Pod{}
	}
	if json.Unmarshal(manifest, raw) == nil {
		failure = object.ReadFailure(raw)
	}
	if found.Kind != kinds.Pod.Name || failure.Exit == (object.Exit{}) {
		var exit object.Exit
		if exit, err = a.exitOfPods(ctx, found, failure.Exit); exit.IsTelling() || !failure.Exit.IsTelling() {
			failure.Exit = cmp.Or(exit, failure.Exit)
		}
	}
	return failure, true, err
}

// FailureOf is Failure for a row of a list.
func (a *Archive) FailureOf(ctx context.Context, s Summary, known kinds.Set) (object.Failure, error) {
	found := &Found{Index: Index{Workload: s.Workload}}
	if s.State == Whole {
		index, err := a.ReadIndex(ctx, s.Workload)
		if err != nil {
			return object.Failure{}, a.cannotRead(s.Workload, IndexFile, err)
		}
		found.Index = *index
	}
	found.Outcome = s.Outcome
	failure, _, err := a.Failure(ctx, found, known)
	return failure, err
}

// exitOfPods chooses as object.Object.Failure does. named is what the workload's own status gives.
func (a *Archive) exitOfPods(ctx context.Context, found *Found, named object.Exit) (exit object.Exit, err error) {
	var files fileSet
	if len(found.Pods) == 0 {
		if files, err = a.filesOf(ctx, found.Workload); err != nil {
			return exit, err
		}
	}
	pods := podsIn(found, files)
	slices.SortStableFunc(pods, func(a, b *savedPod) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, saved := range slices.Backward(pods[max(len(pods)-maxPodsForFailure, 0):]) {
		manifest, err := a.readIfThere(ctx, found.Workload, PodManifestFile(saved.Name, saved.UID))
		if err != nil {
			return exit, err
		}
		pod := &corev1.Pod{}
		if json.Unmarshal(manifest, pod) != nil {
			continue
		}
		its := object.ReadFailure(pod).Exit
		if !named.Admits(its) {
			continue
		}
		if its.Pod = saved.Name; its.IsTelling() {
			return its, nil
		}
		exit = cmp.Or(exit, its)
	}
	return exit, nil
}
