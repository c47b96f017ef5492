package object

import (
	"path"
	"slices"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/kinds"
)

// Match says which objects a rule of the config file applies to. A field that is nil holds for everything.
type Match struct {
	Kinds    kinds.Set
	Selector labels.Selector
	// Namespaces holds globs.
	Namespaces        []string
	NamespaceSelector labels.Selector
}

func (m Match) coversKind(kind *kinds.Kind) bool { return m.Kinds == nil || m.Kinds.Has(kind) }

// CoversName reports whether a namespace's name matches.
func (m Match) CoversName(namespace string) bool {
	covers := func(glob string) bool { return GlobMatches(glob, namespace) }
	return m.Namespaces == nil || slices.ContainsFunc(m.Namespaces, covers)
}

// GlobMatches takes a malformed glob to match. The flags refuse one, and excluding everything would be the safe side.
func GlobMatches(glob, namespace string) bool {
	matched, err := path.Match(glob, namespace)
	return matched || err != nil
}

// RuleSet is a set of rules, by their positions. Most objects have one of a few sets, so equal sets share their memory.
type RuleSet struct{ bits unique.Handle[string] }

func (r *Reader) rulesWhere(has func(Match) bool) RuleSet {
	bits := make([]byte, (len(r.Matches)+7)/8)
	for i, rule := range r.Matches {
		if has(rule) {
			bits[i/8] |= 1 << (i % 8)
		}
	}
	return RuleSet{unique.Make(string(bits))}
}

// Has reports whether the rule at the given position is in the set.
func (s RuleSet) Has(rule int) bool {
	return s != RuleSet{} && s.bits.Value()[rule/8]&(1<<(rule%8)) != 0
}

// readMatches tests each half of a match where its facts are, on the object or its Namespace, so no cache keeps labels.
func (r *Reader) readMatches(o *Object, meta metav1.Object) {
	switch {
	case len(r.Matches) == 0:
	case o.Kind != kinds.Namespace:
		o.Matches = r.rulesWhere(func(m Match) bool { return m.coversKind(o.Kind) && matches(m.Selector, meta) })
	default:
		o.Matches = r.rulesWhere(func(m Match) bool { return m.CoversName(o.Name) && matches(m.NamespaceSelector, meta) })
		o.setMore().selectedBy = r.rulesWhere(func(m Match) bool { return matches(m.NamespaceSelector, meta) })
	}
}

// SelectedBy returns the rules whose namespaceSelector matches a Namespace, whatever its name.
func (o *Object) SelectedBy() RuleSet { return o.more().selectedBy }
