package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file finds the rules that can apply in no cluster. Where it is in doubt, it finds nothing.

// HiddenRules returns a warning for each rule that earlier rules hide, whatever the cluster holds.
func (r *Policy) HiddenRules() (warnings []string) {
	for i, rule := range r.Named {
		if earlier := r.alwaysHiddenBy(i); earlier != "" {
			warnings = append(warnings, fmt.Sprintf("the rule %q is hidden: an earlier rule, such as %q, matches every "+
				"object that it could; move it up, or remove it", rule.Rule, earlier))
		}
	}
	return warnings
}

// alwaysHiddenBy returns one of the rules that together hide the rule at a position, or "". Each of its kinds in each
// of its namespaces can be hidden by another rule.
func (r *Policy) alwaysHiddenBy(position int) (name string) {
	later := r.Named[position]
	candidates := slices.DeleteFunc(slices.Clone(r.Named[:position]), func(earlier *Rule) bool {
		return !selectsAll(earlier.Selector, later.Selector) || !selectsAll(earlier.Annotations, later.Annotations) ||
			!selectsAll(earlier.NamespaceSelector, later.NamespaceSelector)
	})
	ofKinds, globs := later.Kinds, later.Namespaces
	if ofKinds == nil {
		// Only a rule without kinds has this one.
		ofKinds = kinds.Set{nil}
	}
	if globs == nil {
		globs = []string{"*"}
	}
	for _, kind := range ofKinds {
		for _, glob := range globs {
			i := slices.IndexFunc(candidates, func(earlier *Rule) bool {
				covers := func(wide string) bool { return globCovers(wide, glob) }
				return (earlier.Kinds == nil || earlier.Kinds.Has(kind)) &&
					(earlier.Namespaces == nil || slices.ContainsFunc(earlier.Namespaces, covers))
			})
			if i < 0 {
				return ""
			}
			name = candidates[i].Rule
		}
	}
	return name
}

var characterClass = regexp.MustCompile(`\[[^\]]*\]`)

// globCovers reports whether wide matches every name that narrow does.
func globCovers(wide, narrow string) bool {
	if strings.ContainsAny(wide, "?[") && strings.ContainsAny(narrow, "*?[") {
		return wide == narrow
	}
	// Only a * of wide can match a wildcard of narrow, and it also matches whatever that stands for.
	return object.GlobMatches(wide, characterClass.ReplaceAllString(narrow, "?"))
}

// selectsAll reports whether wide selects everything that narrow does. A nil selector selects everything.
func selectsAll(wide, narrow labels.Selector) bool {
	if wide == nil || narrow == nil {
		return wide == nil
	}
	needed, _ := wide.Requirements()
	given, _ := narrow.Requirements()
	for _, need := range needed {
		if !slices.ContainsFunc(given, func(term labels.Requirement) bool { return implies(term, need) }) {
			return false
		}
	}
	return true
}

func implies(term, need labels.Requirement) bool {
	if term.Key() != need.Key() {
		return false
	}
	switch term.Operator() {
	case selection.Equals, selection.DoubleEquals, selection.In:
		fails := func(value string) bool { return !need.Matches(labels.Set{term.Key(): value}) }
		return !slices.ContainsFunc(term.ValuesUnsorted(), fails)
	case selection.DoesNotExist:
		return need.Matches(labels.Set{})
	case selection.NotEquals, selection.NotIn:
		excludes := need.Operator() == selection.NotEquals || need.Operator() == selection.NotIn
		return excludes && term.Values().IsSuperset(need.Values())
	default:
		return need.Operator() == selection.Exists || term.Equal(need)
	}
}
