package object

import (
	"fmt"
	"slices"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/kinds"
)

// Reader trims API objects to their facts. It also answers the flags' questions about labels, such as
// whether an object matches --selector, so that no cache has to keep labels or annotations.
type Reader struct {
	// Features says what is turned on. Facts that only other features would read are left out.
	kinds.Features
	// MarkerSet holds the managed markers of the top level.
	MarkerSet
	// Sidecars are the names of sidecar containers beside the DefaultSidecars.
	Sidecars []string
	// Grouped is whether finished workloads get a Group, and GroupBy holds every label that may name a group.
	// AnyName stands there for a label that all workloads have.
	Grouped bool
	GroupBy []string
	// Rules are those of the config file, in order.
	Rules []Rule
	// Selector and NamespaceSelector are nil to select everything.
	Selector          labels.Selector
	NamespaceSelector labels.Selector
	// Tap, if it is not nil, is shown every object that is read, before it is trimmed.
	Tap func(*kinds.Kind, runtime.Object)
}

// Read trims raw, which is of the given kind. An Object is returned as it is,
// because an informer may transform an object twice.
func (r *Reader) Read(kind *kinds.Kind, raw runtime.Object) (*Object, error) {
	if o, ok := raw.(*Object); ok {
		return o, nil
	}
	meta, ok := raw.(metav1.Object)
	if !ok {
		return nil, fmt.Errorf("expected a %s, got %T", kind.Kind, raw)
	}
	if r.Tap != nil {
		r.Tap(kind, raw)
	}
	key := Key{Kind: kind, Namespace: intern(meta.GetNamespace()), Name: meta.GetName()}
	o := New(key, meta.GetUID(), meta.GetResourceVersion())
	o.Generation = uint32(meta.GetGeneration())
	o.Terminating = meta.GetDeletionTimestamp() != nil
	o.OrphanFinalizer = slices.Contains(meta.GetFinalizers(), metav1.FinalizerOrphanDependents)
	o.Selected = matches(r.Selector, meta)
	o.created = uint32(max(meta.GetCreationTimestamp().Unix(), 0))
	o.optional = &optional{marks: r.marks(kind, meta)}
	o.readOwners(meta)
	if r.PodTTL && !o.Selected && contradicts(meta.GetLabels(), r.Selector) {
		o.setMore().deselected = true
	}
	if kind == kinds.Namespace {
		r.readNamespace(o, meta)
	}
	if kind.Category == kinds.CompanionCategory {
		r.readCompanion(o, meta.GetLabels())
	}
	if kind == kinds.Secret {
		account := bounded(meta.GetAnnotations()[corev1.ServiceAccountNameKey])
		o.link(Link{Relation: TokenOf, Kind: kinds.ServiceAccount, Name: account}) // guard: token-secret
	}
	if deadline, found := meta.GetAnnotations()[DeleteAtKey]; found && r.Notice {
		o.setMore().announcement = new(bounded(deadline))
	}
	r.readMatches(o, meta)
	r.readMarkersOfRules(o, meta)
	r.readLinkRules(o, meta.GetLabels())
	r.readBody(o, raw)
	r.readAging(o, raw)
	r.readTiesToNamespaces(o, meta)
	o.readFailure(raw)
	if o.Finish != nil && r.Grouped && r.Kinds.Has(kind) {
		o.Finish.Group = r.group(o, meta)
	}
	isUntracked := func(l Link) bool { return l.Relation == Uses && !r.tracksUseOf(l.Kind) }
	if slices.ContainsFunc(o.Links, isUntracked) {
		o.Links = append([]Link(nil), slices.DeleteFunc(o.Links, isUntracked)...)
	}
	r.keepLabels(o, meta.GetLabels())
	o.compact()
	return o, nil
}

// tracksUseOf reports whether any verdict can depend on what uses an object of the kind.
func (r *Reader) tracksUseOf(kind *kinds.Kind) bool {
	return r.IsGuarded(kind) || kind == kinds.RayCluster || (kind == kinds.PVC && r.IsGuarded(kinds.PV)) ||
		(kind == kinds.ServiceAccount && r.IsGuarded(kinds.RoleBinding))
}

// IsNeeded is false for an object that no verdict can depend on, such as an ordinary ConfigMap. No cache holds it.
func (r *Reader) IsNeeded(o *Object) bool {
	switch {
	case r.KeepsAllOf(o.Kind), len(o.Owners()) > 0, len(o.Links) > 0, o.Marks().Protects():
		return true
	case r.Kinds.Has(kinds.Namespace) && o.Marks().AsksForTime():
		return true
	default:
		return o.Kind.Category == kinds.CompanionCategory && r.Kinds.Has(o.Kind) && !o.OnlyEvidence
	}
}

// KeepsAllOf reports whether IsNeeded is true of every object of the kind.
func (r *Reader) KeepsAllOf(kind *kinds.Kind) bool {
	switch {
	case kind.Category == kinds.CompanionCategory:
		return kind == kinds.PVC || kind == kinds.PV
	case kind.Workload != nil:
		return r.Kinds.Has(kind) || r.AllowsOwners || r.PodTTL || r.IsParent(kind) || r.Kinds.Has(kinds.Namespace)
	}
	return true
}

// readBody reads what lies outside the metadata.
func (r *Reader) readBody(o *Object, raw runtime.Object) {
	switch raw := raw.(type) {
	case *batchv1.Job:
		r.readJob(o, raw)
	case *corev1.Pod:
		r.readPod(o, raw)
	case *unstructured.Unstructured:
		if o.Kind.Workload == nil {
			return
		}
		o.readCustom(raw.Object)
		if o.Finish == nil && (r.Archive || r.mayExpire(o) || r.mayBeEnded(o)) {
			o.foreseeRetention(raw.Object)
		}
		o.readRayCluster(raw.Object)
		if o.MayStillRun() {
			o.readReferences(raw.Object, nil)
		}
		if o.Finish == nil && r.guardsPodSelectors() { // guard: custom-pod-templates
			// Pods often inherit the workload's own labels, so those count too.
			o.readCustomTemplates(raw.Object, false)
		}
	case *rbacv1.RoleBinding:
		o.readBinding(raw)
	case *corev1.PersistentVolumeClaim:
		o.readClaim(raw)
	case *corev1.PersistentVolume:
		o.readPersistentVolume(raw)
		o.readVolumeSecrets(&raw.Spec)
	case *metav1.PartialObjectMetadata:
		o.Unread = o.Kind.Workload != nil
	case *corev1.Service:
		r.readService(o, raw)
	case *discoveryv1.EndpointSlice:
		o.readSlice(raw)
	case *corev1.ServiceAccount:
		o.readServiceAccount(raw)
	case *networkingv1.Ingress:
		o.readIngress(raw)
	case *networkingv1.NetworkPolicy:
		o.readPodSelector(&raw.Spec.PodSelector)
	case *policyv1.PodDisruptionBudget:
		o.readPodSelector(raw.Spec.Selector)
	case *batchv1.CronJob:
		r.readTemplate(o, &raw.Spec.JobTemplate.Spec.Template)
	case *appsv1.Deployment:
		r.readTemplate(o, &raw.Spec.Template)
	case *appsv1.DaemonSet:
		r.readTemplate(o, &raw.Spec.Template)
	case *appsv1.StatefulSet:
		r.readStatefulSet(o, raw)
	}
}

// group does not check the owner against --allow-owner, because a workload with any other owner is kept anyway.
func (r *Reader) group(o *Object, meta metav1.Object) *Group {
	group := &Group{Created: meta.GetCreationTimestamp().Time}
	for _, key := range r.GroupBy {
		if value := meta.GetLabels()[key]; value != "" || key == AnyName {
			group.Labels = append(group.Labels, Label{Key: key, Value: intern(value)})
		}
	}
	switch {
	case len(o.Owners()) > 0:
		group.Name = "owner " + o.Owners()[0].Type().String() + "/" + o.Owners()[0].Name
	case meta.GetGenerateName() != "":
		group.Name = "generateName " + meta.GetGenerateName()
	case group.Labels == nil:
		return nil
	}
	group.Name = intern(group.Name)
	return group
}

func matches(selector labels.Selector, meta metav1.Object) bool {
	return selector == nil || selector.Matches(labels.Set(meta.GetLabels()))
}

// contradicts passes over the labels that an object lacks, because few owners hand their own labels down.
func contradicts(have labels.Set, selector labels.Selector) bool {
	if selector == nil {
		return false
	}
	requirements, _ := selector.Requirements()
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return have.Has(r.Key()) && !r.Matches(have)
	})
}

// intern shares one copy of a string that thousands of objects repeat.
func intern(s string) string { return unique.Make(s).Value() }

func (o *Object) link(l Link) {
	if l.Name != "" && !slices.Contains(o.Links, l) {
		o.Links = append(o.Links, l)
	}
}
