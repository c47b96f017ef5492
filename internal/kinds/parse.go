package kinds

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/kubernetes/scheme"
)

// The forms of an entry's values, each with an example for the error.
var (
	nameForm       = form{regexp.MustCompile(`^(?i)[a-z][a-z0-9-]{0,62}$`), "sparkapplications"}
	kindForm       = form{nameForm.pattern, "SparkApplication"}
	apiVersionForm = form{regexp.MustCompile(`^(?i)[a-z0-9][a-z0-9.-]*/[a-z0-9]+$`), "sparkoperator.k8s.io/v1beta2"}
	pathForm       = form{regexp.MustCompile(`^(\.?[\w-]+)(\.[\w-]+)*$`), "status.state.phase"}
	textForm       = form{regexp.MustCompile(`^[^,]+$`), "Completed"}
)

type form struct {
	pattern *regexp.Regexp
	example string
}

// parse returns the kinds that a file adds to the known ones.
func parse(data []byte, known Set) (Set, error) {
	var added Set
	// Every document is read: a "---" between two lists must not lose the second.
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if document.Content[0].Tag == "!!null" {
			continue
		}
		p := &parser{}
		for _, node := range p.mapping(document.Content[0], "", "kinds").list("kinds") {
			p.entry = fmt.Sprintf("entry %d", len(added)+1)
			added = append(added, p.kind(node, slices.Concat(known, added)))
			if p.err != nil {
				break
			}
		}
		if p.err != nil {
			return nil, p.err
		}
	}
	if len(added) == 0 {
		return nil, errors.New(`it defines no kind; it must hold a list under "kinds"`)
	}
	return added, nil
}

// parser keeps the first mistake, so that reading an entry needs no check at each step.
type parser struct {
	entry string
	err   error
}

func (p *parser) fail(node *yaml.Node, field, format string, args ...any) {
	where := slices.DeleteFunc([]string{fmt.Sprint("line ", node.Line), p.entry, field}, func(part string) bool { return part == "" })
	p.err = cmp.Or(p.err, fmt.Errorf("%s: %s", strings.Join(where, ", "), fmt.Sprintf(format, args...)))
}

func (p *parser) kind(node *yaml.Node, known Set) *Kind {
	// The name is looked for first, so that every message can give it.
	for i, content := 0, resolve(node).Content; i+1 < len(content); i += 2 {
		if strings.EqualFold(content[i].Value, "name") {
			p.entry += fmt.Sprintf(" (%.63q)", content[i+1].Value)
			break
		}
	}
	m := p.mapping(node, "", "name", "apiVersion", "kind", "resource", "succeeded", "failed", "finishTime", "ownTTL", "cleanPodPolicy")
	k := &Kind{Rule: WorkloadRule, Name: strings.ToLower(m.required("name", form{nameForm.pattern, "sparkapplication"}))}
	k.Group, k.Version, _ = strings.Cut(strings.ToLower(m.required("apiVersion", apiVersionForm)), "/")
	k.Kind, k.Resource = m.required("kind", kindForm), strings.ToLower(m.required("resource", nameForm))
	k.Custom = &Custom{
		Succeeded: m.test("succeeded", "onlyIf"), Failed: m.test("failed"),
		FinishTime: m.path("finishTime"), OwnTTL: m.path("ownTTL"), CleanPodPolicy: m.path("cleanPodPolicy"),
	}
	switch c := k.Custom; {
	case c.FinishTime == nil && (c.Succeeded.Field != nil || c.Failed.Field != nil):
		p.fail(node, "finishTime", "it is needed, since a field has no time of its own as a condition has")
	case c.FinishTime != nil && strings.EqualFold(c.FinishTime[0], "metadata"):
		p.fail(m.values["finishTime"], "finishTime", "metadata does not say when a workload finished")
	case scheme.Scheme.IsGroupRegistered(k.Group):
		p.fail(node, "apiVersion", "%s is part of Kubernetes; only custom resources can be added", k.Group)
	}
	for _, other := range known {
		sameResource := other.Qualified() == k.Qualified()
		if sameResource && (other.Version == k.Version || other.Name != k.Name) {
			p.fail(node, "resource", "%s is already the kind %s", k.Qualified(), other.Name)
		} else if !sameResource && slices.ContainsFunc(k.Spellings(), func(s string) bool { return slices.Contains(other.Spellings(), s) }) {
			p.fail(node, "name", "%s is taken by %s", k.Name, other.Qualified())
		}
	}
	return k
}

func resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// mapping is a YAML mapping whose keys have been checked.
type mapping struct {
	*parser
	node   *yaml.Node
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
		case m.values[keys[i]] != nil:
			p.fail(pair[0], m.prefix+keys[i], "it is given twice")
		default:
			m.values[keys[i]] = resolve(pair[1])
		}
	}
	return m
}

func (m mapping) has(key string) bool {
	if m.values[key] == nil {
		m.fail(m.node, m.prefix+key, "it is missing")
	}
	return m.values[key] != nil
}

func (m mapping) scalar(node *yaml.Node, key string, f form) string {
	text := strings.TrimSpace(node.Value)
	if node.Kind != yaml.ScalarNode || node.Tag == "!!null" || !f.pattern.MatchString(text) {
		m.fail(node, m.prefix+key, "expected one value such as %s", f.example)
	}
	return text
}

func (m mapping) required(key string, f form) string {
	if !m.has(key) {
		return ""
	}
	return m.scalar(m.values[key], key, f)
}

func (m mapping) path(key string) Path {
	if m.values[key] == nil {
		return nil
	}
	return strings.Split(strings.TrimPrefix(m.required(key, pathForm), "."), ".")
}

// list takes a single item for a list of one.
func (m mapping) list(key string) []*yaml.Node {
	if !m.has(key) {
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

func (m mapping) test(key string, moreKeys ...string) (t Test) {
	if !m.has(key) {
		return t
	}
	inner := m.mapping(m.values[key], m.prefix+key, append([]string{"condition", "field", "values"}, moreKeys...)...)
	switch byCondition := inner.values["condition"] != nil; {
	case byCondition == (inner.values["field"] != nil), byCondition && inner.values["values"] != nil:
		m.fail(inner.node, m.prefix+key, "give either a condition, or a field and its values")
	case byCondition:
		t.Condition = inner.required("condition", textForm)
	default:
		t.Field = inner.path("field")
		for _, value := range inner.list("values") {
			t.Values = append(t.Values, inner.scalar(resolve(value), "values", textForm))
		}
	}
	if inner.values["onlyIf"] != nil {
		t.OnlyIf = new(inner.test("onlyIf"))
	}
	return t
}
