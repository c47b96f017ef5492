package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"gleaner/internal/config/yamlfile"
)

const (
	maxRules    = 1000
	maxRuleName = 63
	keepKey     = "keep"
)

var (
	ruleName  = regexp.MustCompile(`^[\pL\pN][-\pL\pM\pN_./ ]*$`)
	matchKeys = []string{"kinds", "namespaces", "namespaceSelector", "selector"}
	// settingKeys are the top-level values that a rule may replace. None of them can turn off a guard, or widen the scope.
	settingKeys = []string{
		"succeededTTL", "failedTTL", "orphanGrace", "missingServiceTTL", "evictedPodTTL", "stuckTTL", "maxTTL", "notice", "groupBy", "keepLast", "keepAtMost",
		"archiveOutcomes",
	}
)

// Rule is one item of the file's rules. The Flag of each value is that of the top-level value with the same key, or "keep".
type Rule struct {
	Name          string
	Line          int
	Match, Values []Value
}

func (f *File) readRules(list *yaml.Node) error {
	items := yamlfile.Items(list)
	if len(items) > maxRules {
		return f.Errorf(items[maxRules].Line, "rules", "there are more than %d", maxRules)
	}
	for i, item := range items {
		rule, err := f.readRule(item, fmt.Sprintf("rules[%d].", i))
		switch key := fmt.Sprintf("rules[%d].name", i); {
		case err != nil:
			return err
		case !ruleName.MatchString(rule.Name) || utf8.RuneCountInString(rule.Name) > maxRuleName:
			return f.Errorf(item.Line, key, "give the rule a name of up to 63 letters, digits and hyphens, such as ml-team")
		case slices.ContainsFunc(f.Rules, func(other Rule) bool { return other.Name == rule.Name }):
			return f.Errorf(item.Line, key, "an earlier rule is also called %s", rule.Name)
		}
		f.Rules = append(f.Rules, rule)
	}
	return nil
}

func (f *File) readRule(node *yaml.Node, prefix string) (rule Rule, err error) {
	rule.Line = node.Line
	if node.Kind == yaml.MappingNode {
		for _, pair := range yamlfile.Pairs(node) {
			if key := pair.Key.Value; slices.Contains(matchKeys, key) {
				return rule, f.Errorf(pair.Key.Line, prefix+key, "it belongs under match")
			} else if _, isTopLevel := flagOf[key]; isTopLevel && !slices.Contains(settingKeys, key) {
				return rule, f.Errorf(pair.Key.Line, prefix+key, "only the top level can set it; a rule can set keep, %s", strings.Join(settingKeys, ", "))
			}
		}
	}
	pairs, err := f.pairs(node, prefix, append([]string{"name", "match", keepKey}, settingKeys...), map[string]bool{})
	for _, pair := range pairs {
		switch key := pair.Key.Value; {
		case err != nil:
			return rule, err
		case key == "name":
			rule.Name = strings.TrimSpace(pair.Value.Value)
		case key == "match":
			rule.Match, err = f.readMatch(pair, prefix+key)
		default:
			var v Value
			v, err = f.ruleValue(pair, prefix)
			rule.Values = append(rule.Values, v)
		}
	}
	return rule, err
}

func (f *File) readMatch(match yamlfile.Pair, key string) (values []Value, err error) {
	if len(match.Value.Content) == 0 {
		return nil, f.Errorf(match.Key.Line, key, "it is empty; give one of %s, or leave match out to match everything", strings.Join(matchKeys, ", "))
	}
	pairs, err := f.pairs(match.Value, key+".", matchKeys, map[string]bool{})
	for _, pair := range pairs {
		v, err := f.ruleValue(pair, key+".")
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, err
}

// ruleValue refuses an empty value. In a match it would hold for everything, which its author is unlikely to have meant.
func (f *File) ruleValue(pair yamlfile.Pair, prefix string) (Value, error) {
	key := pair.Key.Value
	isEmpty := len(pair.Value.Content) == 0 && (strings.TrimSpace(pair.Value.Value) == "" || yamlfile.IsNull(pair.Value))
	if isEmpty && !f.parsed.LostNegation(pair.Value) { // guard: empty-key-in-rule
		return Value{}, f.Errorf(pair.Key.Line, prefix+key, "it is empty; give a value, or leave the key out")
	}
	return f.value(pair, prefix+key, cmp.Or(flagOf[key], key))
}
