package object

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/kinds"
)

// This file reads what an object will need for the Pods that it has yet to create.

// PodLabels are the labels of a Pod template.
type PodLabels struct {
	set labels.Set
	// tooMany is set in place of set. Such a template counts as matching every selector.
	tooMany bool
}

// MayCreatePodsMatching reports whether the object has a Pod template that the selector matches.
func (o *Object) MayCreatePodsMatching(selector labels.Selector) bool {
	template := o.more().podLabels
	return template != nil && (template.tooMany || selector.Matches(template.set))
}

func (r *Reader) deletesCompanions() bool {
	return slices.ContainsFunc(r.Kinds, func(k *kinds.Kind) bool { return k.Rule == kinds.CompanionRule })
}

func (r *Reader) readTemplate(o *Object, template *corev1.PodTemplateSpec) {
	if r.deletesCompanions() {
		o.readUses(&template.Spec)
	}
	if slices.ContainsFunc(r.Kinds, func(k *kinds.Kind) bool { return orZero(k.Companion).SelectsPods }) {
		o.setMore().podLabels = &PodLabels{tooMany: true}
		if len(template.Labels) <= MaxPodLabels {
			o.setMore().podLabels = &PodLabels{set: template.Labels}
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
// fields as Kubernetes does. So every name that stands below a field such as configMapRef or pullSecrets counts.
// That finds too much rather than too little. below holds the kinds that the fields above value have named.
func (o *Object) readReferences(value any, below kinds.Set) {
	switch value := value.(type) {
	case string:
		for _, kind := range below {
			if len(validation.IsDNS1123Subdomain(value)) == 0 {
				o.use(kind, value)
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
