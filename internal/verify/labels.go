package verify

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/cluster"
	"gleaner/internal/object"
)

// labelSearch looks for an object that has all of terms, and that selector matches. Those and ignored are optional.
type labelSearch struct {
	query     cluster.Query
	terms     []object.Label
	selector  labels.Selector
	notBefore time.Time
	ignored   func(object.Key) bool
}

func (s labelSearch) counts(name string) bool {
	return s.ignored == nil || !s.ignored(object.Key{Kind: s.query.Kind, Namespace: s.query.Namespace, Name: name})
}

func (s labelSearch) matches(set labels.Set) bool {
	if s.selector != nil {
		return s.selector.Matches(set)
	}
	return !slices.ContainsFunc(s.terms, func(term object.Label) bool {
		value, found := set[term.Key]
		return !found || value != term.Value
	})
}

// findByLabels returns the name of such an object, or "".
// It asks the API server to match the labels only if a list that other checks share cannot tell.
func (c *checks) findByLabels(ctx context.Context, s labelSearch) (name string, validUntil time.Time, err error) {
	if len(s.terms) > 0 {
		listed, validUntil, err := c.labelled.Get(ctx, s.query, s.notBefore)
		if err != nil {
			return "", validUntil, err
		}
		name = listed.match(s.terms, s.counts)
		switch {
		case name != "" && s.selector != nil:
		case name == "" && listed.incomplete: // guard: many-labels
		default:
			return name, validUntil, nil
		}
	}
	return c.batches.find(ctx, s)
}

// maxShared is one page. Where there are more objects, the cost of a check must not follow their number.
const maxShared = 500

func listLabels(ctx context.Context, api Cluster, q cluster.Query) (listed *byLabel, _ time.Time, _ error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	listed = newByLabel()
	caughtUpTo, err := api.LiveLabels(ctx, q, func(name string, set labels.Set) {
		if listed.add(name, set); listed.count == maxShared {
			stop()
		}
	})
	if listed.count >= maxShared {
		err = nil
	}
	return listed, caughtUpTo, err
}

// byLabel indexes each object by each of its labels, so that a selector has to be matched against only a few objects.
// It holds hashes in place of the labels. A collision could only make a selector match, which keeps the object.
type byLabel struct {
	objects map[uint64][]*labelledObject
	// incomplete is whether an object was left out, because it has too many labels or there are too many objects.
	incomplete bool
	count      int
}

func newByLabel() *byLabel { return &byLabel{objects: map[uint64][]*labelledObject{}} }

type labelledObject struct {
	name   string
	labels []uint64
}

func (p *byLabel) add(name string, set labels.Set) {
	p.count++
	if p.count >= maxShared || len(set) > object.MaxPodLabels {
		p.incomplete = true // guard: many-pods
		return
	}
	o := &labelledObject{name, make([]uint64, 0, len(set))}
	for key, value := range set {
		label := object.Label{Key: key, Value: value}.Hash()
		o.labels, p.objects[label] = append(o.labels, label), append(p.objects[label], o)
	}
}

func (p *byLabel) match(selector []object.Label, counts func(name string) bool) (name string) {
	terms := make([]uint64, len(selector))
	for i, term := range selector {
		terms[i] = term.Hash()
	}
	rarest := slices.MinFunc(terms, func(a, b uint64) int { return len(p.objects[a]) - len(p.objects[b]) })
	for _, o := range p.objects[rarest] {
		if !slices.ContainsFunc(terms, func(term uint64) bool { return !slices.Contains(o.labels, term) }) && counts(o.name) {
			return o.name
		}
	}
	return ""
}
