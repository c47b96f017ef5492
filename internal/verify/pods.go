package verify

import (
	"hash/maphash"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/object"
)

// maxLabels is the most labels of one Pod that are kept in memory. The API server accepts thousands.
const maxLabels = 64

// podsByLabel indexes each Pod by each of its labels, so that a selector has to be matched against only a few Pods.
// It holds hashes in place of the labels. A collision could only make a selector match, which keeps the object.
type podsByLabel struct {
	byLabel map[uint64][]*labelledPod
	// incomplete is whether a Pod was left out because it has too many labels.
	incomplete bool
}

type labelledPod struct {
	name   string
	labels []uint64
}

var labelSeed = maphash.MakeSeed()

func hashLabel(l object.Label) uint64 { return maphash.Comparable(labelSeed, l) }

func (p *podsByLabel) add(name string, set labels.Set) {
	if len(set) > maxLabels {
		p.incomplete = true
		return
	}
	pod := &labelledPod{name, make([]uint64, 0, len(set))}
	for key, value := range set {
		label := hashLabel(object.Label{Key: key, Value: value})
		pod.labels, p.byLabel[label] = append(pod.labels, label), append(p.byLabel[label], pod)
	}
}

func (p *podsByLabel) match(selector []object.Label) (name string, found bool) {
	terms := make([]uint64, len(selector))
	for i, term := range selector {
		terms[i] = hashLabel(term)
	}
	rarest := slices.MinFunc(terms, func(a, b uint64) int { return len(p.byLabel[a]) - len(p.byLabel[b]) })
	for _, pod := range p.byLabel[rarest] {
		if !slices.ContainsFunc(terms, func(term uint64) bool { return !slices.Contains(pod.labels, term) }) {
			return pod.name, true
		}
	}
	return "", false
}

// selectorText is safe to send, because the API server has validated the keys and values of a Service's selector.
func selectorText(selector []object.Label) string {
	set := labels.Set{}
	for _, term := range selector {
		set[term.Key] = term.Value
	}
	return set.String()
}
