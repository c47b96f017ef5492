package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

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
func (c *Compiled) compileRules(f *file) error {
	if len(f.rules) > maxRules {
		return f.errorf(f.rules[maxRules].Line, "rules", "there are more than %d", maxRules)
	}
	for i, node := range f.rules {
		r, prefix := &rule{Settings: c.Settings}, fmt.Sprintf("rules[%d].", i)
		switch err := f.readRule(r, node, prefix); {
		case err != nil:
			return err
		case !ruleName.MatchString(r.Name) || utf8.RuneCountInString(r.Name) > maxRuleName:
			return f.errorf(node.Line, prefix+"name",
				"give the rule a name of up to 63 letters, digits and hyphens, such as ml-team")
		case slices.ContainsFunc(c.Policy.Named, func(other *policy.Rule) bool { return other.Rule == r.Name }):
			return f.errorf(node.Line, prefix+"name", "an earlier rule is also called %s", r.Name)
		}
		matchKinds, err := findKinds(c.Known, r.Match.Kinds)
		if err != nil {
			return f.errorf(node.Line, prefix+"match.kinds", "%w", err)
		}
		if err := checkSettings(&r.Settings, c.Policy.Kinds); err != nil {
			return f.errorf(node.Line, "the rule "+r.Name, "%w", err)
		}
		r.Settings.Rule, r.Settings.Keep = r.Name, r.Keep
		c.Policy.Named = append(c.Policy.Named, &policy.Rule{Settings: r.Settings, Match: object.Match{
			Kinds: matchKinds, Selector: r.Match.Selector,
			Namespaces: r.Match.Namespaces, NamespaceSelector: r.Match.NamespaceSelector,
		}})
	}
	return nil
}

func (f *file) readRule(r *rule, node *yaml.Node, prefix string) error {
	settings := byKey(settingsOf(r))
	paths := slices.Collect(maps.Keys(settings))
	if err := f.checkPlaces(node, prefix, paths); err != nil {
		return err
	}
	leaves, err := f.leaves([]*yaml.Node{node}, prefix, paths)
	if err != nil {
		return err
	}
	r.Settings.SetByRule = map[string]string{}
	for _, l := range leaves {
		// In a match an empty value would hold for everything, which its author is unlikely to have meant.
		isNull := yamlfile.IsNull(l.Value) && !f.parsed.LostNegation(l.Value)
		s := settings[l.path]
		e, err := f.entry(s, prefix+l.path, l.Pair)
		// guard: empty-key-in-rule
		if isNull || (err == nil && strings.TrimSpace(strings.Join(e.texts, "")) == "") {
			return f.errorf(e.line, e.key, "it is empty; give a value, or leave the key out")
		}
		if err == nil {
			err = f.apply(s, e)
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

// checkPlaces finds the mistakes in a rule for which "unknown key" would be no help.
func (f *file) checkPlaces(node *yaml.Node, prefix string, paths []string) error {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	for _, pair := range yamlfile.Pairs(node) {
		switch key, line := pair.Key.Value, pair.Key.Line; {
		case key == "match" && len(pair.Value.Content) == 0:
			return f.errorf(line, prefix+key, "it is empty; give one of %s, or leave match out to match everything",
				strings.Join(keysBelow(paths, "match."), ", "))
		case slices.Contains(paths, "match."+key):
			return f.errorf(line, prefix+key, "it belongs under match")
		case slices.Contains(generated().ChartKeys, key) && !slices.Contains(paths, key):
			return f.errorf(line, prefix+key, "only the top level can set it; a rule can have %s",
				strings.Join(keysBelow(paths, ""), ", "))
		}
	}
	return nil
}
