package object

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/kinds"
)

// This file reads what an object will need for the Pods that it has yet to create.

// templateLabels are the labels of an object's Pod templates.
type templateLabels struct {
	sets []labels.Set
	// unknown is set in place of sets if there are too many labels, or if one is a parameter.
	// The templates then match every selector.
	unknown bool
}

// maxPodTemplates bounds the memory of a custom workload, which can have any number of templates.
const maxPodTemplates = 16

func (o *Object) addPodLabels(set labels.Set) {
	templates := cmp.Or(o.more().podLabels, &templateLabels{})
	templates.sets = append(templates.sets, set)
	areTooMany := len(set) > MaxPodLabels || len(templates.sets) > maxPodTemplates
	if templates.unknown || areTooMany || len(metav1validation.ValidateLabels(set, nil)) > 0 {
		o.setMore().podLabels, o.setMore().labelHashes = &templateLabels{unknown: true}, []uint64{AnyLabels, UnknownLabels}
		return
	}
	o.setMore().podLabels, o.setMore().labelHashes = templates, append(o.LabelHashes(), AnyLabels)
	o.addLabelHashes(set)
}

// MayHavePodsMatching reports whether the selector matches the object, if it is a Pod, or one of its Pod templates.
func (o *Object) MayHavePodsMatching(selector labels.Selector) bool {
	templates := orZero(o.more().podLabels)
	isSelected := func(set labels.Set) bool { return selector.Matches(set) }
	return templates.unknown || slices.ContainsFunc(templates.sets, isSelected)
}

// These two stand among LabelHashes if a kind with a PodSelector is guarded. AnyLabels is
// there for every Pod and Pod template, and UnknownLabels for one that matches every selector.
const (
	AnyLabels uint64 = iota
	UnknownLabels
)

// Hash stands for the label where memory matters. A collision could only make a selector match, which keeps an object.
func (l Label) Hash() uint64 { return maphash.Comparable(hashSeed, l) }

// LabelHashes returns the Hash of each label of a Pod, or of the object's Pod templates.
func (o *Object) LabelHashes() []uint64 { return o.more().labelHashes }

// HasLabels reports whether LabelHashes holds all of the terms.
func (o *Object) HasLabels(terms []Label) bool {
	return !slices.ContainsFunc(terms, func(term Label) bool { return !slices.Contains(o.LabelHashes(), term.Hash()) })
}

// readPodLabels leaves a Pod with very many labels to the live check, which asks the API server to match the selector.
func (r *Reader) readPodLabels(o *Object, set labels.Set) {
	switch {
	case len(set) > MaxPodLabels && o.Kind == kinds.Pod:
	case r.guardsPodSelectors():
		o.addPodLabels(set)
	case len(set) <= MaxPodLabels:
		o.addLabelHashes(set)
	}
}

func (o *Object) addLabelHashes(set labels.Set) {
	if len(set) == 0 {
		return
	}
	hashes := slices.Grow(o.LabelHashes(), len(set))
	for key, value := range set {
		hashes = append(hashes, Label{key, value}.Hash())
	}
	slices.Sort(hashes)
	o.setMore().labelHashes = slices.Compact(hashes)
}

// MayKeepOthers is false for an object that refers to nothing and will create no Pod, for an EndpointSlice
// without endpoints, and for a Service that serves only through its endpoints.
func (o *Object) MayKeepOthers() bool {
	if o.Kind == kinds.EndpointSlice {
		return o.HasEndpoints()
	}
	if o.Kind == kinds.Service {
		return o.AlwaysInUse
	}
	return len(o.Links) > 0 || o.LabelHashes() != nil
}

func (r *Reader) readTemplate(o *Object, template *corev1.PodTemplateSpec) {
	o.readUses(&template.Spec)
	r.readPodLabels(o, template.Labels)
	if o.Kind.CreatesPodsForEver() {
		o.link(Link{Relation: Subdomain, Kind: kinds.Service, Name: bounded(template.Spec.Subdomain)})
		o.readAwaited(template.Spec.InitContainers) // guard: init-containers
	}
}

func (r *Reader) guardsPodSelectors() bool {
	selectsPods := func(k *kinds.Kind) bool { return k.Companion != nil && k.Companion.SelectsPods }
	return slices.ContainsFunc(r.Kinds, selectsPods) || slices.ContainsFunc(r.Guards, selectsPods)
}

// readCustomTemplates finds the labels that a custom workload may give its Pods: those of every field
// whose name ends in "labels".
func (o *Object) readCustomTemplates(value any, isLabels bool) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			o.readCustomTemplates(item, false)
		}
	case map[string]any:
		set := labels.Set{}
		for key, field := range value {
			if text, isText := field.(string); isText && isLabels {
				set[key] = text
			}
			o.readCustomTemplates(field, key != "matchLabels" && strings.HasSuffix(strings.ToLower(key), "labels"))
		}
		if len(set) > 0 {
			o.addPodLabels(set)
		}
	}
}

// AnyOrdinal returns the name by which a StatefulSet uses a claim of this name, or "" if none could have created it.
func AnyOrdinal(claim string) string {
	if stem := strings.TrimRight(claim, "0123456789"); stem != claim && strings.HasSuffix(stem, "-") {
		return stem + AnyName
	}
	return ""
}

// readStatefulSet counts the claims of every ordinal, because scaling up mounts them again.
func (r *Reader) readStatefulSet(o *Object, set *appsv1.StatefulSet) {
	r.readTemplate(o, &set.Spec.Template)
	o.link(Link{Relation: Subdomain, Kind: kinds.Service, Name: bounded(set.Spec.ServiceName)}) // guard: service-name
	for _, claim := range set.Spec.VolumeClaimTemplates {
		o.use(kinds.PVC, claim.Name+"-"+set.Name+"-"+AnyName)
	}
}
