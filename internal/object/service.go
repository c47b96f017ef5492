package object

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"gleaner/internal/kinds"
)

// sliceController is the managed-by label of the only EndpointSlices that gleaner deletes.
const sliceController = "endpointslice-controller.k8s.io"

// jobSelectorKeys are the labels that the Job controller puts on its Pods.
var jobSelectorKeys = []struct {
	key      string
	relation Relation
}{
	{"job-name", BelongsTo},
	{batchv1.JobNameLabel, BelongsTo},
	{"controller-uid", BelongsToUID},
	{batchv1.ControllerUidLabel, BelongsToUID},
}

func (r *Reader) readService(o *Object, service *corev1.Service) {
	o.AlwaysInUse = service.Spec.Type == corev1.ServiceTypeExternalName
	for i := range o.Links {
		// Only link rules have added links so far.
		// Nothing shows whether an ExternalName Service is in use, so a mistyped label must not be enough.
		o.Links[i].MustBeSeen = o.AlwaysInUse // guard: external-name-parent-seen
	}
	o.linkJobLabel(service.Labels)
	if len(o.Links) > 0 || service.Spec.ClusterIP == corev1.ClusterIPNone {
		for _, term := range jobSelectorKeys {
			o.link(Link{Relation: term.relation, Kind: kinds.Job, Name: strings.ToLower(service.Spec.Selector[term.key])})
		}
	}
	for _, owner := range o.Owners() {
		for _, kind := range r.Kinds {
			if kind.HasCleanPodPolicy() && owner.Type().Group == kind.Group && strings.EqualFold(owner.Type().Kind, kind.Kind) {
				o.link(Link{Relation: OwnedBy, Kind: kind, Name: owner.Name, UID: owner.UID})
			}
		}
	}
	if len(o.Links) > 0 || len(o.Owners()) > 0 || r.mayExpire(o) {
		o.setShape(service.Spec.Selector, pack(service))
	}
}

// SelectsOneJob reports whether a Service's selector can match only the Pods of a Job that it names.
func (o *Object) SelectsOneJob() bool {
	selector := o.Selector()
	for _, term := range jobSelectorKeys {
		if slices.ContainsFunc(selector, func(l Label) bool { return l.Key == term.key }) {
			return true
		}
	}
	return false
}

// linkJobLabel ignores letter case. No Job has a capital in its name, so "Train" can only mean "train".
func (o *Object) linkJobLabel(labels map[string]string) {
	o.link(Link{Relation: BelongsTo, Kind: kinds.Job, Name: strings.ToLower(labels[JobLabel])})
}

func (o *Object) readSlice(slice *discoveryv1.EndpointSlice) {
	o.Foreign = slice.Labels[discoveryv1.LabelManagedBy] != sliceController
	var pods strings.Builder
	for _, endpoint := range slice.Endpoints {
		target := orZero(endpoint.TargetRef)
		if target.Kind == kinds.Pod.Kind && cmp.Or(target.Namespace, o.Namespace) == o.Namespace {
			pods.WriteString(bounded(target.Name))
		}
		pods.WriteByte('\n')
	}
	if pods.Len() > 0 {
		o.setMore().endpoints = strings.Clone(pods.String())
	}
	service := slice.Labels[discoveryv1.LabelServiceName]
	if len(o.Owners()) == 0 {
		o.link(Link{Relation: BelongsTo, Kind: kinds.Service, Name: service})
	}
	onlyServices := true
	for _, owner := range o.Owners() {
		if !owner.Is(kinds.Service) {
			onlyServices = false
			continue
		}
		o.link(Link{Relation: BelongsTo, Kind: kinds.Service, Name: owner.Name, UID: owner.UID})
	}
	// If the EndpointSlice belongs to the Service that it serves, that link is enough to find it.
	if !slices.ContainsFunc(o.Links, func(l Link) bool { return l.Name == service }) {
		o.link(Link{Relation: Serves, Kind: kinds.Service, Name: service})
	}
	if onlyServices {
		o.optional.owners = nil
	}
}

// HasEndpoints reports whether an EndpointSlice lists any endpoint.
func (o *Object) HasEndpoints() bool { return o.more().endpoints != "" }

// Endpoints yields, for each endpoint of an EndpointSlice, the key of its Pod.
// The name is empty if the endpoint is no Pod of the namespace.
func (o *Object) Endpoints() iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for line := range strings.Lines(o.more().endpoints) {
			if !yield(Key{Kind: kinds.Pod, Namespace: o.Namespace, Name: strings.TrimSuffix(line, "\n")}) {
				return
			}
		}
	}
}
