package kinds

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gleaner/internal/config/yamlfile"
)

// parser walks YAML nodes, which know their line numbers. It remembers
// the first mistake, so that the code which reads an entry needs no check at each step.
type parser struct {
	// entry describes the entry that is being read.
	entry    string
	file     *yamlfile.File
	warnings []string
	err      error
}

func (p *parser) locate(node *yaml.Node, field string) string {
	parts := []string{fmt.Sprint("line ", node.Line), p.entry, field}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func (p *parser) fail(node *yaml.Node, field, format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("%s: %s", p.locate(node, field), fmt.Sprintf(format, args...))
	}
}

func (p *parser) warn(node *yaml.Node, field, format string, args ...any) {
	p.warnings = append(p.warnings, p.locate(node, field)+": "+fmt.Sprintf(format, args...))
}

// mapping is a YAML mapping whose keys have been checked.
type mapping struct {
	*parser
	node *yaml.Node
	// prefix leads from the entry to this mapping, as in "succeeded.".
	prefix string
	values map[string]*yaml.Node
}

func (p *parser) mapping(node *yaml.Node, field string, keys ...string) mapping {
	m := mapping{parser: p, node: yamlfile.Resolve(node), values: map[string]*yaml.Node{}}
	if field != "" {
		m.prefix = field + "."
	}
	if m.node.Kind != yaml.MappingNode {
		p.fail(node, field, "expected the keys %s", strings.Join(keys, ", "))
		return m
	}
	for _, pair := range yamlfile.Pairs(m.node) {
		typed := strings.TrimSpace(pair.Key.Value)
		i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, typed) })
		switch {
		case i < 0:
			p.fail(pair.Key, field, "unknown key %.40q; the keys are %s", pair.Key.Value, strings.Join(keys, ", "))
		case m.has(keys[i]):
			p.fail(pair.Key, m.prefix+keys[i], "it is given twice")
		default:
			m.values[keys[i]] = pair.Value
		}
	}
	return m
}

func (m mapping) has(key string) bool { return m.values[key] != nil }

// require is has for a key whose absence is a mistake.
func (m mapping) require(key string) bool {
	if !m.has(key) {
		m.fail(m.node, m.prefix+key, "it is missing")
	}
	return m.has(key)
}

// form is what a scalar must look like.
type form struct {
	pattern *regexp.Regexp
	example string
}

func (m mapping) scalar(node *yaml.Node, key string, f form) string {
	text := strings.TrimSpace(node.Value)
	if m.file.LostNegation(node) { // guard: yaml-tag
		m.fail(node, m.prefix+key, "YAML reads the leading ! as a tag; put the value in quotes")
	}
	if node.Kind != yaml.ScalarNode || node.Tag == "!!null" || !f.pattern.MatchString(text) {
		m.fail(node, m.prefix+key, "expected one value such as %s", f.example)
	}
	return text
}

func (m mapping) required(key string, f form) string {
	if !m.require(key) {
		return ""
	}
	return m.scalar(m.values[key], key, f)
}

// list takes a single item for a list of one.
func (m mapping) list(key string) []*yaml.Node {
	m.require(key)
	return m.listIfGiven(key)
}

func (m mapping) listIfGiven(key string) []*yaml.Node {
	if !m.has(key) {
		return nil
	}
	items := yamlfile.Items(m.values[key])
	if len(items) == 0 {
		m.fail(m.values[key], m.prefix+key, "it is empty")
	}
	return items
}
