package kinds

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// parser walks YAML nodes, which know their line numbers. It remembers
// the first mistake, so that the code which reads an entry needs no check at each step.
type parser struct {
	// entry describes the entry that is being read.
	entry string
	// lines is the file's text. Only there can one see a lone "!" before a value.
	lines []string
	// expanded is the size of the documents so far, with every alias replaced by its anchor.
	expanded int
	warnings []string
	err      error
}

var (
	lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	anchor    = regexp.MustCompile(`^&\S+\s*`)
)

func newParser(data []byte) (*parser, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	return &parser{lines: lineBreak.Split(text, -1)}, err
}

// textAt returns the start of a value as it stands in the file.
func (p *parser) textAt(node *yaml.Node) string {
	if node.Line > len(p.lines) {
		return ""
	}
	line, column := p.lines[node.Line-1], 1
	for offset := range line {
		if column == node.Column {
			return line[offset+len(anchor.FindString(line[offset:])):]
		}
		column++
	}
	return ""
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

// spend adds a node to the expanded size, and fails as soon as that is over the limit. A few aliases can stand for gigabytes.
func (p *parser) spend(node *yaml.Node) {
	const maxExpanded, perNode = 4 * maxFileSize, 16
	p.expanded += perNode + len(resolve(node).Value)
	if p.expanded > maxExpanded {
		p.fail(node, "", "with its YAML aliases written out, the file is larger than 4 MiB")
	}
	for _, child := range resolve(node).Content {
		if p.err == nil {
			p.spend(child)
		}
	}
}

// resolve follows a YAML alias to its anchor.
func resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// mapping is a YAML mapping whose keys have been checked.
type mapping struct {
	*parser
	node *yaml.Node
	// prefix leads from the entry to this mapping, as in "succeeded.".
	prefix string
	values map[string]*yaml.Node
}

func (p *parser) mapping(node *yaml.Node, field string, keys ...string) mapping {
	m := mapping{parser: p, node: resolve(node), values: map[string]*yaml.Node{}}
	if field != "" {
		m.prefix = field + "."
	}
	if m.node.Kind != yaml.MappingNode {
		p.fail(node, field, "expected the keys %s", strings.Join(keys, ", "))
		return m
	}
	for pair := range slices.Chunk(m.node.Content, 2) {
		i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, strings.TrimSpace(pair[0].Value)) })
		switch {
		case i < 0:
			p.fail(pair[0], field, "unknown key %.40q; the keys are %s", pair[0].Value, strings.Join(keys, ", "))
		case m.has(keys[i]):
			p.fail(pair[0], m.prefix+keys[i], "it is given twice")
		default:
			m.values[keys[i]] = resolve(pair[1])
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
	// YAML reads the start of "!has(x) || y" and of "! x" as a tag, and would drop it from the value in silence.
	if written := m.textAt(node); strings.HasPrefix(written, "!") && !strings.HasPrefix(written, "!!str") { // guard: yaml-tag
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
	if !m.require(key) {
		return nil
	}
	node := m.values[key]
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	if len(node.Content) == 0 {
		m.fail(node, m.prefix+key, "it is empty")
	}
	return node.Content
}
