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

// CoversName reports whether a namespace's name matches.
func (m Match) CoversName(namespace string) bool {
	return m.Namespaces == nil || slices.ContainsFunc(m.Namespaces, func(glob string) bool { return GlobMatches(glob, namespace) })
}

// GlobMatches takes a malformed glob to match. The flags refuse one, and excluding everything would be the safe side.
func GlobMatches(glob, namespace string) bool {
	matched, err := path.Match(glob, namespace)
	return matched || err != nil
}

// RuleSet is a set of rules, by their positions. Most objects have one of a few sets, so equal sets share their memory.
type RuleSet struct{ bits unique.Handle[string] }

func newRuleSet(rules []Match, has func(Match) bool) RuleSet {
	if len(rules) == 0 {
		return RuleSet{}
	}
	bits := make([]byte, (len(rules)+7)/8)
	for i, rule := range rules {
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

// readMatches tests each half of a match where its facts are: on the object, or on its Namespace. No cache then has to keep labels.
func (r *Reader) readMatches(o *Object, meta metav1.Object) {
	if o.Kind != kinds.Namespace {
		o.Matches = newRuleSet(r.Matches, func(m Match) bool { return (m.Kinds == nil || m.Kinds.Has(o.Kind)) && matches(m.Selector, meta) })
	} else if len(r.Matches) > 0 {
		o.Matches = newRuleSet(r.Matches, func(m Match) bool { return m.CoversName(o.Name) && matches(m.NamespaceSelector, meta) })
		o.setMore().selectedBy = newRuleSet(r.Matches, func(m Match) bool { return matches(m.NamespaceSelector, meta) })
	}
}

// SelectedBy returns the rules whose namespaceSelector matches a Namespace, whatever its name.
func (o *Object) SelectedBy() RuleSet { return o.more().selectedBy }
