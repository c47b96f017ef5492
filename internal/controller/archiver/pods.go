package archiver

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// podList finds the Pods of one namespace. The workloads that are archived
// together share one list, because the API server reads all Pods of the namespace even for a selector.
type podList struct {
	byOwner map[types.UID][]*listedPod
	byLabel map[object.Label][]*listedPod
}

type listedPod struct {
	name    string
	uid     types.UID
	created int64
	// owners is set only for a Pod that is found by a label.
	owners []object.Owner
}

func (a *Archiver) listPods(ctx context.Context, query cluster.Query) (*podList, error) {
	wanted := map[string]bool{}
	for _, kind := range a.env.Policy.Kinds {
		for _, label := range cmp.Or(kind.Pods, &kinds.Pods{}).Labels {
			wanted[label.Key] = true
		}
	}
	list := &podList{byOwner: map[types.UID][]*listedPod{}, byLabel: map[object.Label][]*listedPod{}}
	return list, a.cluster.ListMetadata(ctx, query, func(meta metav1.Object) {
		pod := &listedPod{name: meta.GetName(), uid: meta.GetUID(), created: meta.GetCreationTimestamp().Unix()}
		for _, owner := range meta.GetOwnerReferences() {
			list.byOwner[owner.UID] = append(list.byOwner[owner.UID], pod)
		}
		for key := range wanted {
			if label := (object.Label{Key: key, Value: meta.GetLabels()[key]}); label.Value != "" {
				list.byLabel[label], pod.owners = append(list.byLabel[label], pod), object.OwnersOf(meta)
			}
		}
	})
}

// cachedPods returns the Pods of the cascade that are to be archived. A root that is a Pod is one of them.
func (w *writer) cachedPods() (pods []*listedPod) {
	for _, o := range slices.Concat([]*object.Object{w.cascade.Root}, w.cascade.Members) {
		if o.Kind == kinds.Pod && (!w.OnlyFailedPods || o.IsFailedPod()) {
			pods = append(pods, &listedPod{name: o.Name, uid: o.UID(), created: o.Created().Unix()})
		}
	}
	return pods
}

// pods returns the Pods that go with the workload.
// It reads a list as well as the cascade, because a log that the watch has missed would be lost for good.
func (w *writer) pods(ctx context.Context, manifest *unstructured.Unstructured) (pods []*listedPod, err error) {
	if w.listAfter.IsZero() || w.OnlyFailedPods {
		return w.cachedPods(), nil
	}
	a, o, cascade := w.archiver, w.Workload, w.cascade
	list, _, err := a.pods.Get(ctx, cluster.Query{Kind: kinds.Pod, Namespace: o.Namespace}, w.listAfter)
	if err != nil {
		return nil, fmt.Errorf("cannot list the Pods of its namespace: %w", err)
	}
	seen := map[types.UID]bool{}
	var add func(found ...*listedPod)
	add = func(found ...*listedPod) {
		for _, pod := range found {
			if !seen[pod.uid] {
				seen[pod.uid], pods = true, append(pods, pod)
				add(list.byOwner[pod.uid]...)
			}
		}
	}
	for _, member := range slices.Concat(cascade.Members, []*object.Object{o}) {
		add(list.byOwner[member.UID()]...)
	}
	// A list that is shared can be older than a Pod which the watch has just delivered.
	add(w.cachedPods()...)
	for _, label := range o.Kind.Pods.Labels {
		// A label finds the Pods behind a kind that is not watched.
		// Another workload of the same name gives its Pods that label too.
		for _, pod := range list.byLabel[object.Label{Key: label.Key, Value: object.Text(manifest.Object, label.Value)}] {
			// guard: only-its-own-pods
			if seen[pod.uid] || o.BorrowsItsCluster() || a.tracker.BelongsToAnother(cascade, pod.owners) {
				continue
			}
			add(pod)
		}
	}
	return pods, nil
}
