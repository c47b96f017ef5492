package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

// This file reads what Kubernetes will delete with the workloads and the claims, but what no daemon caches.

var anyPod = kinds.View("any-pod", kinds.Pod)

// withUncached finds an owner among the uncached objects too.
type withUncached struct {
	*index.Index
	uncached *index.Index
}

func (w withUncached) Owner(namespace string, owner object.Owner) *object.Object {
	return cmp.Or(w.Index.Owner(namespace, owner), w.uncached.Owner(namespace, owner))
}

// listUncached lists a namespace's Pods if one of its workloads will go. A custom workload may own its Pods
// through objects of any kind, as a RayJob does through its RayCluster, so those kinds are then listed too.
func (w *walk) listUncached(ctx context.Context, namespace string, cached []*object.Object) error {
	var going kinds.Set
	for _, o := range cached {
		if o.Kind.Rule == kinds.WorkloadRule && !going.Has(o.Kind) {
			w.Read(func(f policy.Forecast, _ *index.Index) {
				if v, _ := f.Current(o); v.Pending() || f.Follow(o).Follows != nil {
					going = going.With(o.Kind)
				}
			})
		}
	}
	if len(going) == 0 {
		return nil
	}
	unresolved, listed := slices.Clone(cached), map[schema.GroupKind]bool{}
	list := func(kind *kinds.Kind) error {
		return w.listIfAllowed(ctx, cluster.Query{Kind: kind, Namespace: namespace}, func(o *object.Object) {
			w.uncached.Put(o)
			unresolved = append(unresolved, o)
		})
	}
	if err := list(anyPod); err != nil || !slices.ContainsFunc(going, func(k *kinds.Kind) bool { return k.CRD }) {
		return err
	}
	for _, kind := range w.Rules.Features().Watched() {
		listed[schema.GroupKind{Group: kind.Group, Kind: kind.Kind}] = true
	}
	for ; len(unresolved) > 0; unresolved = unresolved[1:] {
		for _, owner := range unresolved[0].Owners() {
			if listed[owner.Type] || owner.Type.Group == "" {
				continue
			}
			listed[owner.Type] = true
			kind, err := w.ownerKind(ctx, owner.Type)
			if kind != nil {
				err = list(kind)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// ownerKind returns nil if the API server does not serve the kind under the usual plural of its name.
func (w *walk) ownerKind(ctx context.Context, owner schema.GroupKind) (*kinds.Kind, error) {
	if kind, known := w.ownerKinds[owner]; known {
		return kind, nil
	}
	plural, _ := meta.UnsafeGuessKindToResource(owner.WithVersion(""))
	kind := &kinds.Kind{Name: strings.ToLower(owner.Kind), Kind: owner.Kind, Group: owner.Group, Resource: plural.Resource}
	versions, err := w.Client.ServedVersions(ctx, kind)
	if len(versions) == 0 {
		w.ownerKinds[owner] = nil
		return nil, err
	}
	kind.Version, w.ownerKinds[owner] = versions[0], kind
	return kind, nil
}

// listIfAllowed also passes over a 404, which is the answer for an owner's kind that has no namespaces.
func (w *walk) listIfAllowed(ctx context.Context, query cluster.Query, visit func(*object.Object)) error {
	_, err := w.Client.List(ctx, query, visit)
	if resource := query.Kind.Qualified(); apierrors.IsForbidden(err) {
		w.warnOnce(resource, "not allowed to list a kind, so the plan may lack some of what Kubernetes will delete with the workloads and claims", "resource", resource)
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// addVolume notes whether a claim's data will be erased, and visits the volume if Kubernetes will delete it.
func (w *walk) addVolume(ctx context.Context, claim *object.Object, entry *report.Entry) error {
	if claim.Volume() == "" {
		return nil
	}
	if w.volumes == nil {
		w.volumes = map[string]*object.Object{}
		if err := w.listIfAllowed(ctx, cluster.Query{Kind: kinds.PV}, func(o *object.Object) { w.volumes[o.Name] = o }); err != nil {
			return err
		}
	}
	volume := w.volumes[claim.Volume()]
	// Most volumes are erased with their claims, so one that cannot be read counts as such.
	entry.Erased = volume == nil || volume.NotRetained
	if volume == nil || !volume.NotRetained {
		return nil
	}
	var hasVerdict bool
	w.Read(func(f policy.Forecast, objects *index.Index) {
		if cached := objects.Get(volume.Key); cached != nil {
			hasVerdict = f.Follow(cached).Follows != nil
		}
	})
	if !hasVerdict {
		v := policy.Verdict{Action: policy.Keep, Reason: policy.ClaimExists, Message: "Kubernetes deletes it, and erases its data, once its claim is gone."}
		follower := report.NewEntry(volume, v, policy.Fate{Follows: claim, At: cmp.Or(entry.Item.ExpectedAt, entry.Item.DeleteAt)})
		follower.HasVerdict = false
		w.visit(follower)
	}
	return nil
}
