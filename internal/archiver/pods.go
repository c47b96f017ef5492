package archiver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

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
}

func (a *Archiver) listPods(ctx context.Context, query cluster.Query) (*podList, error) {
	wanted := map[string]bool{}
	for _, kind := range a.config.Kinds {
		for _, label := range cmp.Or(kind.Pods, &kinds.Pods{}).Labels {
			wanted[label.Key] = true
		}
	}
	list := &podList{byOwner: map[types.UID][]*listedPod{}, byLabel: map[object.Label][]*listedPod{}}
	return list, a.config.Cluster.ListMetadata(ctx, query, func(meta metav1.Object) {
		pod := &listedPod{name: meta.GetName(), uid: meta.GetUID(), created: meta.GetCreationTimestamp().Unix()}
		for _, owner := range meta.GetOwnerReferences() {
			list.byOwner[owner.UID] = append(list.byOwner[owner.UID], pod)
		}
		for key := range wanted {
			if label := (object.Label{Key: key, Value: meta.GetLabels()[key]}); label.Value != "" {
				list.byLabel[label] = append(list.byLabel[label], pod)
			}
		}
	})
}

// podsOf returns a workload's Pods, oldest first. A workload that is a Pod is one of them.
func (a *Archiver) podsOf(ctx context.Context, o *object.Object, manifest *unstructured.Unstructured) (pods []*listedPod, err error) {
	// A list from before the workload fell due could lack its last Pod.
	var notBefore time.Time
	a.update(o.Key, func(p *progress) { notBefore = p.requestedAt })
	list, _, err := a.pods.Get(ctx, cluster.Query{Kind: kinds.Pod, Namespace: o.Namespace}, notBefore)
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
	if o.Kind == kinds.Pod {
		add(&listedPod{name: o.Name, uid: o.UID})
	}
	for _, owner := range append(a.config.Tracker.Descendants(o), o) {
		add(list.byOwner[owner.UID]...)
	}
	for _, label := range o.Kind.Pods.Labels {
		add(list.byLabel[object.Label{Key: label.Key, Value: object.Text(manifest.Object, label.Value)}]...)
	}
	slices.SortFunc(pods, func(a, b *listedPod) int {
		return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(a.name, b.name))
	})
	return pods, nil
}
