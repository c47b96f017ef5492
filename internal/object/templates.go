package object

import (
	"cmp"
	"slices"
	"strings"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/kinds"
)

// This file reads what an object will need for the Pods that it has yet to create.

// PodLabels are the labels of an object's Pod templates.
type PodLabels struct {
	sets []labels.Set
	// unknown is set in place of sets if there are too many labels, or if one is a parameter. The templates then match every selector.
	unknown bool
}

// maxPodTemplates bounds the memory of a custom workload, which can have any number of templates.
const maxPodTemplates = 16

func (o *Object) addPodLabels(set labels.Set) {
	templates := cmp.Or(o.more().podLabels, &PodLabels{})
	templates.sets = append(templates.sets, set)
	if templates.unknown || len(set) > MaxPodLabels || len(templates.sets) > maxPodTemplates || len(metav1validation.ValidateLabels(set, nil)) > 0 {
		templates = &PodLabels{unknown: true}
	}
	o.setMore().podLabels = templates
}

// MayCreatePodsMatching reports whether the object has a Pod template that the selector matches.
func (o *Object) MayCreatePodsMatching(selector labels.Selector) bool {
	templates := orZero(o.more().podLabels)
	return templates.unknown || slices.ContainsFunc(templates.sets, func(set labels.Set) bool { return selector.Matches(set) })
}

// MayKeepOthers is false for an object that refers to nothing and will create no Pod, and for an EndpointSlice without endpoints.
func (o *Object) MayKeepOthers() bool {
	if o.Kind == kinds.EndpointSlice {
		return o.HasEndpoints
	}
	return len(o.Links) > 0 || o.more().podLabels != nil
}

func (r *Reader) deletesCompanions() bool {
	return slices.ContainsFunc(r.Kinds, func(k *kinds.Kind) bool { return k.Rule == kinds.CompanionRule })
}

func (r *Reader) readTemplate(o *Object, template *corev1.PodTemplateSpec) {
	if r.deletesCompanions() {
		o.readUses(&template.Spec)
	}
	if r.deletesPodSelectors() {
		o.addPodLabels(template.Labels)
	}
}

func (r *Reader) deletesPodSelectors() bool {
	return slices.ContainsFunc(r.Kinds, func(k *kinds.Kind) bool { return orZero(k.Companion).SelectsPods })
}

// readCustomTemplates finds the labels that a custom workload may give its Pods: those of every field whose name ends in "labels".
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

// AnyOrdinal returns the name by which a StatefulSet uses a claim of this name, or "" if no StatefulSet could have created it.
func AnyOrdinal(claim string) string {
	if stem := strings.TrimRight(claim, "0123456789"); stem != claim && strings.HasSuffix(stem, "-") {
		return stem + AnyName
	}
	return ""
}

// readStatefulSet counts the claims of every ordinal, because scaling up mounts them again.
func (r *Reader) readStatefulSet(o *Object, set *appsv1.StatefulSet) {
	r.readTemplate(o, &set.Spec.Template)
	for _, claim := range set.Spec.VolumeClaimTemplates {
		o.use(kinds.PVC, claim.Name+"-"+set.Name+"-"+AnyName)
	}
}

// referenceWords are the parts of a field's name that show what kind of object it refers to.
var referenceWords = map[string]*kinds.Kind{"configmap": kinds.ConfigMap, "secret": kinds.Secret, "claim": kinds.PVC, "serviceaccount": kinds.ServiceAccount}

// readReferences finds what a custom workload uses. Each operator has a schema of its own, but all name their
// fields as Kubernetes does. So any name inside a field such as configMapRef or pullSecrets counts.
// A parameter of Argo or Tekton could stand for any name. below holds the kinds that the fields above value have named.
func (o *Object) readReferences(value any, below kinds.Set) {
	switch value := value.(type) {
	case string:
		for _, kind := range below {
			if len(validation.IsDNS1123Subdomain(value)) == 0 {
				o.use(kind, value)
			}
			if strings.Contains(value, "{{") || strings.Contains(value, "$(") { // guard: name-is-a-parameter
				o.use(kind, AnyName)
			}
		}
	case []any:
		for _, item := range value {
			o.readReferences(item, below)
		}
	case map[string]any:
		for key, field := range value {
			named, lower := below, strings.ToLower(key)
			for word, kind := range referenceWords {
				if strings.Contains(lower, word) {
					named = named.With(kind)
				}
			}
			if key != "managedFields" {
				o.readReferences(field, named)
			}
		}
	}
}
