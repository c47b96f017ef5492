package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"gleaner/internal/config/duration"
	"gleaner/internal/config/yamlfile"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

const (
	maxRules    = 1000
	maxRuleName = 63
)

var ruleName = regexp.MustCompile(`^[\pL\pN][-\pL\pM\pN_./ ]*$`)

// compileRules builds the file's rules on top of the top-level settings, which must be complete by then.
func (c *Compiled) compileRules(rules sequence) error {
	in := rules.in
	if len(rules.items) > maxRules {
		return in.errorf(rules.items[maxRules].Line, "rules", "there are more than %d", maxRules)
	}
	for i, node := range rules.items {
		r, prefix := &rule{Settings: c.Settings, MaxAge: duration.Never}, fmt.Sprintf("rules[%d].", i)
		// A list would add to that of the top level, and a rule's must replace it.
		r.Settings.AllowOwners = nil
		switch err := in.readRule(r, node, prefix); {
		case err != nil:
			return err
		case !ruleName.MatchString(r.Name) || utf8.RuneCountInString(r.Name) > maxRuleName:
			return in.errorf(node.Line, prefix+"name",
				"give the rule a name of up to 63 letters, digits and hyphens, such as ml-team")
		case slices.ContainsFunc(c.Policy.Named, func(other *policy.Rule) bool { return other.Rule == r.Name }):
			return in.errorf(node.Line, prefix+"name", "an earlier rule is also called %s", r.Name)
		}
		compiled, key, err := c.compileRule(r)
		if err != nil && key == "" {
			return in.errorf(node.Line, "the rule "+r.Name, "%w", err)
		} else if err != nil {
			return in.errorf(node.Line, prefix+key, "%w", err)
		}
		c.Policy.Named = append(c.Policy.Named, compiled)
	}
	return nil
}

// compileRule also returns the key that an error is about, if it is about one.
func (c *Compiled) compileRule(r *rule) (compiled *policy.Rule, key string, err error) {
	r.Settings.Rule, r.Settings.Keep, r.Settings.MaxAge = r.Name, r.Keep, r.MaxAge
	if r.Settings.AllowOwners == nil {
		r.Settings.AllowOwners = c.Settings.AllowOwners
	}
	compiled = &policy.Rule{Settings: r.Settings, Match: object.Match{
		Selector: r.Match.Selector, Annotations: r.Match.Annotations,
		Namespaces: r.Match.Namespaces, NamespaceSelector: r.Match.NamespaceSelector,
	}}
	if compiled.Kinds, err = findKinds(c.Known, r.Match.Kinds); err != nil {
		return nil, "match.kinds", err
	}
	if r.MaxAge != duration.Never && !requiresALabel(r.Match.Selector) { // guard: max-age-needs-a-label
		return nil, "maxAge", errors.New("it deletes running work, so match.selector must require a label, " +
			"as job.runner.gitlab.com/pod or jenkins=slave does")
	}
	if r.ManagedMarkers != nil {
		markers, err := markersAfter(slices.Concat(c.ManagedMarkers, r.ManagedMarkers))
		if err != nil {
			return nil, "managedMarkers", err
		}
		compiled.Markers = &markers
	}
	return compiled, "", checkSettings(&r.Settings, c.Policy.Kinds)
}

// requiresALabel is false of a selector such as tier!=prod, which matches an object that has no labels at all.
func requiresALabel(selector labels.Selector) bool {
	return selector != nil && !selector.Matches(labels.Set{})
}

func (in *source) readRule(r *rule, node *yaml.Node, prefix string) error {
	settings := byKey(settingsOf(r))
	paths := slices.Collect(maps.Keys(settings))
	if err := in.checkPlaces(node, prefix, paths); err != nil {
		return err
	}
	leaves, err := in.leaves([]*yaml.Node{node}, prefix, paths)
	if err != nil {
		return err
	}
	r.Settings.SetByRule = map[string]string{}
	for _, l := range leaves {
		s := settings[l.path]
		if s.Type == "annotations" && l.Value.Kind == yaml.MappingNode && len(l.Value.Content) > 0 {
			if r.Match.Annotations, err = in.annotations(s, prefix+l.path, l.Value); err != nil {
				return err
			}
			continue
		}
		entries, err := entriesOfRule(s, prefix+l.path, l)
		hasText := func(e entry) bool { return strings.TrimSpace(strings.Join(e.texts, "")) != "" }
		// In a match an empty value would hold for everything, which its author is unlikely to have meant.
		// guard: empty-key-in-rule
		if l.isNull() || (err == nil && !slices.ContainsFunc(entries, hasText)) {
			return in.errorf(l.Key.Line, prefix+l.path, "it is empty; give a value, or leave the key out")
		}
		if err == nil {
			err = s.apply(entries...)
		}
		if err != nil {
			return err
		}
		if s.Flag != "" {
			r.Settings.SetByRule[s.Flag] = s.Key
		}
	}
	return nil
}

// annotations reads a mapping, whose values can hold what a selector's cannot. The value * stands for any.
func (in *source) annotations(s Setting, key string, mapping *yaml.Node) (labels.Selector, error) {
	selector := labels.NewSelector()
	for _, pair := range yamlfile.Pairs(mapping) {
		name := strings.TrimSpace(pair.Key.Value)
		exists, err := labels.NewRequirement(name, selection.Exists, nil)
		if err != nil {
			return nil, in.errorf(pair.Key.Line, key, "%.80q is not an annotation's key, such as helm.sh/hook", name)
		}
		if yamlfile.IsNull(pair.Value) || (pair.Value.Kind == yaml.ScalarNode && pair.Value.Value == "") {
			return nil, in.errorf(pair.Key.Line, key+"."+name, `it is empty; give a value, or "*" for any`)
		}
		value, err := in.text(s, key+"."+name, pair.Value)
		if err != nil {
			return nil, err
		}
		terms, _ := labels.SelectorFromValidatedSet(labels.Set{name: value}).Requirements()
		if value == object.AnyName {
			terms = labels.Requirements{*exists}
		}
		selector = selector.Add(terms...)
	}
	return selector, nil
}

func entriesOfRule(s Setting, key string, l leaf) ([]entry, error) {
	if !s.isMapping(l.Value) {
		e, err := entryOf(s, key, l)
		return []entry{e}, err
	}
	parts, err := l.in.leaves([]*yaml.Node{l.Value}, key+".", s.value.keys)
	if err != nil {
		return nil, err
	}
	return entriesOfParts(s, key, parts)
}

// checkPlaces finds the mistakes in a rule for which "unknown key" would be no help.
func (in *source) checkPlaces(node *yaml.Node, prefix string, paths []string) error {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	for _, pair := range yamlfile.Pairs(node) {
		switch key, line := pair.Key.Value, pair.Key.Line; {
		case key == "match" && len(pair.Value.Content) == 0:
			return in.errorf(line, prefix+key, "it is empty; give one of %s, or leave match out to match everything",
				strings.Join(keysBelow(paths, "match."), ", "))
		case slices.Contains(paths, "match."+key):
			return in.errorf(line, prefix+key, "it belongs under match")
		case slices.Contains(generated().ChartKeys, key) && !slices.Contains(paths, key):
			return in.errorf(line, prefix+key, "only the top level can set it; a rule can have %s",
				strings.Join(keysBelow(paths, ""), ", "))
		}
	}
	return nil
}
