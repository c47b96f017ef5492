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
func (c *Compiled) compileRules(rules sequence) error {
	in := rules.in
	if len(rules.items) > maxRules {
		return in.errorf(rules.items[maxRules].Line, "rules", "there are more than %d", maxRules)
	}
	for i, node := range rules.items {
		r, prefix := &rule{Settings: c.Settings}, fmt.Sprintf("rules[%d].", i)
		switch err := in.readRule(r, node, prefix); {
		case err != nil:
			return err
		case !ruleName.MatchString(r.Name) || utf8.RuneCountInString(r.Name) > maxRuleName:
			return in.errorf(node.Line, prefix+"name",
				"give the rule a name of up to 63 letters, digits and hyphens, such as ml-team")
		case slices.ContainsFunc(c.Policy.Named, func(other *policy.Rule) bool { return other.Rule == r.Name }):
			return in.errorf(node.Line, prefix+"name", "an earlier rule is also called %s", r.Name)
		}
		matchKinds, err := findKinds(c.Known, r.Match.Kinds)
		if err != nil {
			return in.errorf(node.Line, prefix+"match.kinds", "%w", err)
		}
		if err := checkSettings(&r.Settings, c.Policy.Kinds); err != nil {
			return in.errorf(node.Line, "the rule "+r.Name, "%w", err)
		}
		r.Settings.Rule, r.Settings.Keep = r.Name, r.Keep
		c.Policy.Named = append(c.Policy.Named, &policy.Rule{Settings: r.Settings, Match: object.Match{
			Kinds: matchKinds, Selector: r.Match.Selector,
			Namespaces: r.Match.Namespaces, NamespaceSelector: r.Match.NamespaceSelector,
		}})
	}
	return nil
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
