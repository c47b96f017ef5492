package verify

import (
	"hash/maphash"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/object"
)

// byLabel indexes each object by each of its labels, so that a selector has to be matched against only a few objects.
// It holds hashes in place of the labels. A collision could only make a selector match, which keeps the object.
type byLabel struct {
	objects map[uint64][]*labelledObject
	// incomplete is whether an object was left out because it has too many labels.
	incomplete bool
}

type labelledObject struct {
	name   string
	labels []uint64
}

var labelSeed = maphash.MakeSeed()

func hashLabel(l object.Label) uint64 { return maphash.Comparable(labelSeed, l) }

func (p *byLabel) add(name string, set labels.Set) {
	if len(set) > object.MaxPodLabels {
		p.incomplete = true
		return
	}
	o := &labelledObject{name, make([]uint64, 0, len(set))}
	for key, value := range set {
		label := hashLabel(object.Label{Key: key, Value: value})
		o.labels, p.objects[label] = append(o.labels, label), append(p.objects[label], o)
	}
}

func (p *byLabel) match(selector []object.Label) (name string, found bool) {
	terms := make([]uint64, len(selector))
	for i, term := range selector {
		terms[i] = hashLabel(term)
	}
	rarest := slices.MinFunc(terms, func(a, b uint64) int { return len(p.objects[a]) - len(p.objects[b]) })
	for _, o := range p.objects[rarest] {
		if !slices.ContainsFunc(terms, func(term uint64) bool { return !slices.Contains(o.labels, term) }) {
			return o.name, true
		}
	}
	return "", false
}

// selectorText is safe to send, because the API server has validated the keys and values of every label and selector.
func selectorText(selector []object.Label) string {
	set := labels.Set{}
	for _, term := range selector {
		set[term.Key] = term.Value
	}
	return set.String()
}
