package policy

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// survey is what a pass over a cluster's objects has seen of the settings.
type survey struct {
	*Policy
	namespaces []*object.Object
	// applied holds the rules that some object follows.
	// hiddenBy holds, for a rule that matches an object, an earlier rule that does too.
	applied     map[string]bool
	hiddenBy    map[string]string
	groupLabels map[string]bool
	// owners holds the allowed kinds that own some object.
	owners map[schema.GroupKind]bool
	// seen saves going through the rules again for an object that matches the same ones as an earlier object.
	seen     map[[2]object.RuleSet]bool
	warnings []string
}

// Unmatched returns a warning for each setting that matches nothing in the cluster, which is what a typo looks like.
func (r *Policy) Unmatched(objects *index.Index) []string {
	s := r.newSurvey(objects)
	s.checkTopLevel()
	s.checkRules()
	s.checkGroups()
	return s.warnings
}

// IdleRules maps the name of each rule that no object follows to an earlier rule that hides it, or to "".
func (r *Policy) IdleRules(objects *index.Index) map[string]string {
	s, idle := r.newSurvey(objects), map[string]string{}
	for i, rule := range r.Named {
		if !s.applied[rule.Rule] {
			idle[rule.Rule] = cmp.Or(s.hiddenBy[rule.Rule], r.alwaysHiddenBy(i))
		}
	}
	return idle
}

// RuleOf returns the name of the rule that an object follows, or "".
func (r *Policy) RuleOf(o *object.Object, objects *index.Index) string {
	if r.Excludes(o.Key, o, objects) != "" {
		return r.ruleOfMember(o, objects)
	}
	settings, _ := r.SettingsOf(o, objects.Namespace(o.Namespace))
	return settings.Rule
}

// ruleOfMember returns the rule by which an object that is out of scope keeps its owner, or "". Unless the object is a
// claim, the rule must name its kind, or the Pods of any Deployment could hide a typo.
func (r *Policy) ruleOfMember(o *object.Object, objects *index.Index) string {
	if (len(o.Owners()) == 0 && o.Kind != kinds.PV) || !r.CoversNamespace(o.Namespace) {
		return ""
	}
	name := evaluation{Policy: r, o: o, facts: objects}.keepRuleOf(o)
	namesKind := func(rule *Rule) bool { return rule.Rule == name && rule.Kinds != nil }
	if name != "" && (o.Kind == kinds.PVC || slices.ContainsFunc(r.Named, namesKind)) {
		return name
	}
	return ""
}

func (r *Policy) newSurvey(objects *index.Index) *survey {
	s := &survey{
		Policy: r, applied: map[string]bool{}, hiddenBy: map[string]string{}, groupLabels: map[string]bool{},
		owners: map[schema.GroupKind]bool{}, seen: map[[2]object.RuleSet]bool{},
	}
	for name := range objects.Namespaces() {
		namespace := objects.Namespace(name)
		if namespace == nil {
			continue
		}
		s.namespaces = append(s.namespaces, namespace)
		for o := range objects.In(name) {
			if r.Excludes(o.Key, o, objects) == "" {
				s.add(o, namespace)
			} else if rule := r.ruleOfMember(o, objects); rule != "" {
				s.applied[rule] = true
			}
		}
	}
	return s
}

func (s *survey) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

func (s *survey) add(o, namespace *object.Object) {
	first, _ := s.SettingsOf(o, namespace)
	coveredBy := namespace.AsNamespace().CoveredBy
	if pair := [2]object.RuleSet{o.Matches, coveredBy}; !s.seen[pair] {
		s.seen[pair] = true
		s.applied[first.Rule] = true
		for i, rule := range s.Named {
			if o.Matches.Has(i) && coveredBy.Has(i) {
				s.hiddenBy[rule.Rule] = first.Rule
			}
		}
	}
	if o.Finish != nil && o.Finish.Group != nil {
		for _, label := range o.Finish.Group.Labels {
			s.groupLabels[label.Key] = true
		}
	}
	for _, allowed := range first.AllowOwners {
		isAllowed := func(owner object.Owner) bool { return isOwnerKind(allowed, owner.Type()) }
		s.owners[allowed] = s.owners[allowed] || slices.ContainsFunc(o.Owners(), isAllowed)
	}
}

func (s *survey) checkGlobs(globs []string, where string) {
	for _, glob := range globs {
		if !slices.ContainsFunc(s.namespaces, func(n *object.Object) bool { return object.GlobMatches(glob, n.Name) }) &&
			!slices.ContainsFunc(s.NamedNamespaces, func(name string) bool { return object.GlobMatches(glob, name) }) {
			s.warn("%q in %s matches no namespace", glob, where)
		}
	}
}

func (s *survey) checkTopLevel() {
	s.checkGlobs(s.Excluded, "--exclude-namespace")
	isSelected := func(n *object.Object) bool { return n.AsNamespace().Selected }
	if s.ByNamespaceLabels && !slices.ContainsFunc(s.namespaces, isSelected) {
		s.warn("--namespace-selector matches no namespace")
	}
	for _, settings := range s.AllSettings() {
		for _, allowed := range settings.AllowOwners {
			if isOwn := settings.Rule == "" || settings.SetByRule["allow-owner"] != ""; isOwn && !s.owners[allowed] {
				s.warn("%s in %s matches no owner of an object in scope", allowed, settings.source("allow-owner"))
			}
		}
	}
}

func (s *survey) checkRules() {
	for i, rule := range s.Named {
		name := fmt.Sprintf("the rule %q", rule.Rule)
		s.checkGlobs(rule.Namespaces, name)
		isSelected := func(n *object.Object) bool { return n.AsNamespace().SelectedBy.Has(i) }
		if rule.NamespaceSelector != nil && !slices.ContainsFunc(s.namespaces, isSelected) {
			s.warn("the namespaceSelector %q of %s matches no namespace", rule.NamespaceSelector, name)
		}
		switch earlier := s.hiddenBy[rule.Rule]; {
		case s.applied[rule.Rule]:
		case s.alwaysHiddenBy(i) != "":
			// HiddenRules has said so.
		case earlier != "":
			s.warn("%s is hidden: an earlier rule, such as %q, matches every object that it does", name, earlier)
		default:
			s.warn("%s matches no object in scope", name)
		}
	}
}

func (s *survey) checkGroups() {
	for _, settings := range s.AllSettings() {
		isOwn := settings.Rule == "" || settings.SetByRule["group-by"] != ""
		switch source := settings.source("group-by"); {
		case settings.GroupBy == "" || !isOwn || s.groupLabels[settings.GroupBy]:
		case !s.CountsWorkloads():
			s.warn("the label %q of %s has no effect without keepLast or keepAtMost", settings.GroupBy, source)
		default:
			s.warn("the label %q of %s matches no finished workload", settings.GroupBy, source)
		}
	}
}
