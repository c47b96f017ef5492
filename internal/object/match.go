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
	Kinds                 kinds.Set
	Selector, Annotations labels.Selector
	// Namespaces holds globs.
	Namespaces        []string
	NamespaceSelector labels.Selector
}

// Rule is what a Reader must know of a rule of the config file.
type Rule struct {
	Match
	HasMaxAge bool
	// Markers is nil unless the rule has managedMarkers of its own.
	Markers *MarkerSet
}

func (m Match) coversObject(kind *kinds.Kind, meta metav1.Object) bool {
	return (m.Kinds == nil || m.Kinds.Has(kind)) && matches(m.Selector, meta) &&
		(m.Annotations == nil || m.Annotations.Matches(labels.Set(meta.GetAnnotations())))
}

// PicksObjects reports whether the match looks at an object's own labels or annotations.
func (m Match) PicksObjects() bool { return m.Selector != nil || m.Annotations != nil }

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
	if len(r.Rules) == 0 {
		return RuleSet{}
	}
	bits := make([]byte, (len(r.Rules)+7)/8)
	for i, rule := range r.Rules {
		if has(rule.Match) {
			bits[i/8] |= 1 << (i % 8)
		}
	}
	return RuleSet{unique.Make(string(bits))}
}

// Has reports whether the rule at the given position is in the set.
func (s RuleSet) Has(rule int) bool {
	return s != RuleSet{} && s.bits.Value()[rule/8]&(1<<(rule%8)) != 0
}

// readMatches tests the half of each match that is about the object. Its Namespace holds the other half, so no cache
// keeps labels.
func (r *Reader) readMatches(o *Object, meta metav1.Object) {
	o.Matches = r.rulesWhere(func(m Match) bool { return m.coversObject(o.Kind, meta) })
}
