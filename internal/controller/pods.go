package controller

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/object"
)

// podLabels files each Pod under each of its labels, so that a selector is matched against few.
type podLabels map[object.Label][]*labelledPod

type labelledPod struct {
	name   string
	labels labels.Set
}

func (p podLabels) add(name string, set labels.Set) {
	pod := &labelledPod{name, set}
	for key, value := range set {
		label := object.Label{Key: key, Value: value}
		p[label] = append(p[label], pod)
	}
}

func (p podLabels) match(selector []object.Label) (name string, found bool) {
	rarest := slices.MinFunc(selector, func(a, b object.Label) int { return len(p[a]) - len(p[b]) })
	for _, pod := range p[rarest] {
		differs := func(term object.Label) bool {
			value, ok := pod.labels[term.Key]
			return !ok || value != term.Value
		}
		if !slices.ContainsFunc(selector, differs) {
			return pod.name, true
		}
	}
	return "", false
}
