package object

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

func (o *Object) readIngress(ingress *networkingv1.Ingress) {
	const maxBackends = 64
	route := func(backend *networkingv1.IngressBackend) {
		if backend.Service == nil || len(o.Links) >= maxBackends {
			o.AlwaysInUse = true
			return
		}
		o.link(Link{Relation: RoutesTo, Kind: kinds.Service, Name: backend.Service.Name})
	}
	if ingress.Spec.DefaultBackend != nil {
		route(ingress.Spec.DefaultBackend)
	}
	for _, rule := range ingress.Spec.Rules {
		for _, path := range orZero(rule.HTTP).Paths {
			route(&path.Backend)
		}
	}
	for _, tls := range ingress.Spec.TLS {
		o.use(kinds.Secret, tls.SecretName)
	}
}

// readPodSelector reads the selector of a NetworkPolicy or a PodDisruptionBudget. nil selects no Pod.
func (o *Object) readPodSelector(selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	// A selector that only leaves Pods out applies to the whole namespace, and not to one workload.
	picksPods, terms := len(selector.MatchLabels) > 0, len(selector.MatchLabels)
	for _, term := range selector.MatchExpressions {
		picksPods = picksPods || term.Operator == metav1.LabelSelectorOpIn || term.Operator == metav1.LabelSelectorOpExists
		terms += 1 + len(term.Values)
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if !picksPods || terms > maxSelectorTerms || err != nil { // guard: selects-everything
		o.AlwaysInUse = true
		return
	}
	o.setMore().podSelector = parsed
	o.setShape(selector.MatchLabels, "")
}
