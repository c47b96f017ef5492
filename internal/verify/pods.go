package verify

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/object"
)

// podsByLabel indexes each Pod by each of its labels, so that a selector has to be matched against only a few Pods.
type podsByLabel map[object.Label][]*labelledPod

type labelledPod struct {
	name   string
	labels labels.Set
}

func (p podsByLabel) add(name string, set labels.Set) {
	pod := &labelledPod{name, set}
	for key, value := range set {
		label := object.Label{Key: key, Value: value}
		p[label] = append(p[label], pod)
	}
}

func (p podsByLabel) match(selector []object.Label) (name string, found bool) {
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
