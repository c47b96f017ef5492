package kinds

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"gleaner/internal/config/duration"
	"gleaner/internal/config/yamlfile"
	"gleaner/internal/kinds/expression"
)

// The forms of an entry's values, each with an example for the error message.
var (
	nameForm       = form{regexp.MustCompile(`^(?i)[a-z][a-z0-9-]{0,62}$`), "sparkapplication"}
	resourceForm   = form{nameForm.pattern, "sparkapplications"}
	shortNameForm  = form{nameForm.pattern, "sparkapp"}
	boolForm       = form{regexp.MustCompile(`^(?i)(true|false)$`), "true"}
	kindForm       = form{nameForm.pattern, "SparkApplication"}
	apiVersionForm = form{regexp.MustCompile(`^(?i)([a-z0-9][a-z0-9.-]*/[a-z0-9]+|v1)$`), "sparkoperator.k8s.io/v1beta2"}
	pathForm       = form{regexp.MustCompile(`^(\.?[\w-]+)(\.[\w-]+)*$`), "status.state.phase"}
	wordForm       = form{regexp.MustCompile(`^[^,]+$`), "Completed"}
	celForm        = form{regexp.MustCompile(`\S`), `"object.status.phase == 'Done'"`}
	messageForm    = form{celForm.pattern, `"The results have not been archived."`}
	ownedForm      = form{regexp.MustCompile(`^(?i)owned$`), "owned, or {label: example.com/run}"}
	labelForm      = form{wordForm.pattern, "example.com/run"}
)

// maxEntries keeps the comparison of every entry with every other quick.
const maxEntries = 500

// entry is a kind with its place in the file.
type entry struct {
	kind     *Kind
	location string
}

type entries []entry

func (list entries) kinds() (set Set) {
	for _, e := range list {
		set = append(set, e.kind)
	}
	return set
}

// parse reads a kind file, which docs/guides/custom-kinds.md describes. It does not compile the CEL expressions.
func parse(file *yamlfile.File) (added entries, warnings []string, err error) {
	p := &parser{file: file}
	var nodes []*yaml.Node
	for _, document := range file.Documents {
		nodes = append(nodes, p.mapping(document, "", "kinds").list("kinds")...)
	}
	if p.err == nil && len(nodes) == 0 {
		p.err = errors.New(`the file defines no kind; it must hold a list under "kinds"`)
	}
	return p.entries(nodes)
}

func (p *parser) entries(nodes []*yaml.Node) (added entries, warnings []string, err error) {
	if len(nodes) > maxEntries {
		p.fail(nodes[maxEntries], "", "the file has more than %d entries", maxEntries)
	}
	for _, node := range nodes {
		if p.err != nil {
			break
		}
		p.entry = describeEntry(node, len(added)+1)
		kind := p.kind(node)
		p.checkUnique(node, kind, added)
		added = append(added, entry{kind, p.locate(node, "")})
	}
	return added, p.warnings, p.err
}

// describeEntry looks for the entry's name before anything is checked, so that every message can give the name.
func describeEntry(node *yaml.Node, number int) string {
	for i, content := 0, node.Content; i+1 < len(content); i += 2 {
		if strings.EqualFold(content[i].Value, "name") {
			return fmt.Sprintf("entry %d (%.63q)", number, content[i+1].Value)
		}
	}
	return fmt.Sprint("entry ", number)
}

var (
	commonKeys   = []string{"name", "shortNames", "apiVersion", "kind", "resource", "companion", "expiryOnly"}
	workloadKeys = []string{"succeeded", "failed", "finishTime", "ownTTL", "minTTL", "holds", "cleanPodPolicy", "pods"}
)

func (p *parser) kind(node *yaml.Node) *Kind {
	m := p.mapping(node, "", slices.Concat(commonKeys, workloadKeys)...)
	k := &Kind{Name: strings.ToLower(m.required("name", nameForm))}
	version, err := schema.ParseGroupVersion(strings.ToLower(m.required("apiVersion", apiVersionForm)))
	if err != nil {
		p.fail(node, "apiVersion", "%v", err)
	}
	k.Group, k.Version, k.CRD = version.Group, version.Version, version.Group != ""
	k.Kind, k.Resource = m.required("kind", kindForm), strings.ToLower(m.required("resource", resourceForm))
	for _, name := range m.listIfGiven("shortNames") {
		k.Aliases = append(k.Aliases, strings.ToLower(m.scalar(name, "shortNames", shortNameForm)))
	}
	switch isCompanion, onlyExpires := m.isTrue("companion"), m.isTrue("expiryOnly"); {
	case isCompanion && onlyExpires:
		m.fail(m.values["expiryOnly"], "expiryOnly", "a companion can expire too; leave out one of the two keys")
	case isCompanion:
		m.companion(k)
	case onlyExpires:
		return m.expiryOnly(k)
	default:
		m.workload(k)
	}
	return k
}

func (m mapping) isTrue(key string) bool {
	return m.has(key) && strings.EqualFold(m.required(key, boolForm), "true")
}

// statefulGroups are the API groups whose objects run Pods or hold data, which no stored manifest brings back.
var statefulGroups = []string{"apps", "batch", "snapshot.storage.k8s.io", "groupsnapshot.storage.k8s.io"}

// companion completes a kind that gleaner knows nothing about but its labels.
func (m mapping) companion(k *Kind) {
	k.Category, k.Companion = CompanionCategory, &Companion{HoldsData: slices.Contains(statefulGroups, k.Group)}
	m.refuseWorkloadKeys("is a companion")
	// The entry's watch takes the place of the built-in one, and so must show the Pod templates too.
	if i := slices.IndexFunc(templates, k.SameResource); i >= 0 {
		k.Kind, k.Format = templates[i].Kind, Typed
	}
}

// expiryOnly returns gleaner's own description of a kind with Pod templates, so that one watch serves both purposes.
func (m mapping) expiryOnly(k *Kind) *Kind {
	k.Category = ExpiryCategory
	m.refuseWorkloadKeys("only expires")
	i := slices.IndexFunc(templates, k.SameResource)
	if i < 0 {
		return k
	}
	if k.Name != templates[i].Name || k.Aliases != nil {
		m.fail(m.node, "name", "gleaner knows this kind already; call it %s, and give no shortNames", templates[i].Name)
	}
	return templates[i]
}

func (m mapping) refuseWorkloadKeys(entryIs string) {
	for _, key := range workloadKeys {
		if m.has(key) {
			m.fail(m.values[key], key, "only a workload has this key, and this entry %s", entryIs)
		}
	}
}

func (m mapping) workload(k *Kind) {
	k.Category, k.Format, k.NotRestorable = WorkloadCategory, Unstructured, workloadNotRestorable
	w := &Workload{
		Succeeded: m.test("succeeded", "onlyIf"), Failed: m.test("failed"),
		FinishTime: m.source("finishTime", expression.Time), OwnTTL: m.source("ownTTL", expression.TTL),
		MinTTLs: m.minTTL("minTTL"), Holds: m.holds("holds"), CleanPodPolicy: m.paths("cleanPodPolicy"),
	}
	k.Workload, k.Pods = w, m.pods("pods")
	switch {
	case !w.FinishTime.IsSet() && (w.Succeeded.Condition == "" || w.Failed.Condition == ""):
		m.fail(m.node, "finishTime",
			"it is needed unless both tests are conditions, because only a condition has a time of its own")
	case w.FinishTime.Field != nil && strings.EqualFold(w.FinishTime.Field[0], "metadata"):
		m.fail(m.values["finishTime"], "finishTime", "metadata does not say when a workload finished")
	case scheme.Scheme.IsGroupRegistered(k.Group):
		m.fail(m.node, "apiVersion", "%s is part of Kubernetes; only custom resources can be added as workloads", k.Group)
	case w.FinishTime.CEL != nil && strings.Contains(w.FinishTime.CEL.Source, "creationTimestamp"):
		m.warn(m.values["finishTime"], "finishTime", "if the TTL counts from creationTimestamp, "+
			"a workload that runs for longer than its TTL is deleted as soon as it ends")
	}
}

// checkUnique compares k with the file's earlier entries. Entries for two versions of one resource share a name.
func (p *parser) checkUnique(node *yaml.Node, k *Kind, earlier entries) {
	for _, other := range earlier.kinds() {
		sameResource := other.SameResource(k)
		if sameResource && (other.Version == k.Version || other.Name != k.Name) {
			p.fail(node, "resource", "%s is already the kind %s", k.Qualified(), other.Name)
		} else if !sameResource && overlap(k.Spellings(), other.Spellings()) {
			p.fail(node, "name", "%s is taken by %s", k.Name, other.Qualified())
		}
	}
}

func (m mapping) test(key string, moreKeys ...string) (t Test) {
	if !m.require(key) {
		return t
	}
	keys := append([]string{"condition", "field", "values", "cel"}, moreKeys...)
	inner := m.mapping(m.values[key], m.prefix+key, keys...)
	byCondition, byField, byCEL := inner.has("condition"), inner.has("field") || inner.has("values"), inner.has("cel")
	switch {
	case byCondition && !byField && !byCEL:
		t.Condition = inner.required("condition", wordForm)
		if strings.ContainsAny(t.Condition, "=!") {
			m.warn(inner.values["condition"], inner.prefix+"condition", "%.80q never matches, because a condition is "+
				"given by its type alone and must be True; for any other status use cel, as in "+
				`{cel: "object.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'False')"}`,
				t.Condition)
		}
	case byField && !byCondition && !byCEL && inner.has("field"):
		t.Field = inner.path("field")
		for _, value := range inner.list("values") {
			t.Values = append(t.Values, inner.scalar(value, "values", wordForm))
		}
	case byCEL && !byCondition && !byField:
		t.CEL = inner.expression(expression.Bool)
	default:
		m.fail(inner.node, m.prefix+key, "give either a condition, or a field and its values, or cel")
	}
	if inner.has("onlyIf") {
		t.OnlyIf = new(inner.test("onlyIf"))
	}
	return t
}

func (m mapping) path(key string) Path {
	if !m.has(key) {
		return nil
	}
	return m.pathAt(m.values[key], key)
}

func (m mapping) paths(key string) (paths []Path) {
	for _, node := range m.listIfGiven(key) {
		paths = append(paths, m.pathAt(node, key))
	}
	return paths
}

func (m mapping) pathAt(node *yaml.Node, key string) Path {
	path := Path(strings.Split(strings.TrimPrefix(m.scalar(node, key, pathForm), "."), "."))
	isIndex := func(step string) bool {
		_, err := strconv.Atoi(step)
		return err == nil
	}
	if slices.ContainsFunc(path, isIndex) {
		m.warn(node, m.prefix+key, "%.80q never matches an item of a list, because a path cannot hold an index; "+
			"use cel, as in object.status.conditions[0].status", path.String())
	}
	return path
}

// source reads a value that is given by a field's path, or as {cel: EXPRESSION}.
func (m mapping) source(key string, result expression.Result) Source {
	if m.has(key) && m.values[key].Kind == yaml.MappingNode {
		return Source{CEL: m.mapping(m.values[key], m.prefix+key, "cel").expression(result)}
	}
	return Source{Field: m.path(key)}
}

func (m mapping) minTTL(key string) []Source {
	if !m.has(key) {
		return nil
	}
	node := m.values[key]
	constant, err := duration.Parse(node.Value)
	if err == nil {
		return []Source{{Constant: &constant}}
	}
	source := m.source(key, expression.TTLOrNever)
	// Read as a field, a mistyped duration such as 3600 or 30days would silently protect nothing.
	if source.Field != nil && !source.Field.isInAnObject() {
		m.fail(node, key, "%v; or give a field such as spec.keepSeconds, or {cel: EXPRESSION}", err)
	}
	return []Source{source}
}

func (m mapping) holds(key string) (holds []Hold) {
	if !m.has(key) || (m.values[key].Kind == yaml.SequenceNode && len(m.values[key].Content) == 0) {
		return nil
	}
	for i, node := range m.list(key) {
		inner := m.mapping(node, fmt.Sprintf("%s[%d]", key, i), "cel", "message", "alone")
		hold := Hold{CEL: inner.expression(expression.Bool), Message: inner.required("message", messageForm)}
		hold.Alone = inner.isTrue("alone")
		holds = append(holds, hold)
	}
	return holds
}

func (m mapping) expression(result expression.Result) *expression.Expression {
	source := m.required("cel", celForm)
	if m.err != nil {
		return nil
	}
	key, location := strings.TrimSuffix(m.prefix, "."), m.locate(m.values["cel"], m.prefix+"cel")
	return &expression.Expression{Source: source, Key: key, Location: location, Result: result}
}

// pods reads "owned", one label, or a list of labels.
func (m mapping) pods(key string) *Pods {
	if !m.has(key) {
		return nil
	}
	pods := &Pods{}
	for _, node := range m.list(key) {
		if node.Kind != yaml.MappingNode {
			m.scalar(node, key, ownedForm)
			continue
		}
		inner := m.mapping(node, key, "label", "value")
		label := PodLabel{Key: inner.required("label", labelForm), Value: inner.path("value")}
		if !isLabelKey(label.Key) {
			m.fail(node, key+".label", "%.80q is not a label's key, such as %s", label.Key, labelForm.example)
		}
		if label.Value == nil {
			label.Value = Path{"metadata", "name"}
		}
		if !label.Value.isInAnObject() {
			m.fail(node, key+".value", "give the field that holds the label's value, such as metadata.uid, "+
				"or leave value out for the workload's name")
		}
		pods.Labels = append(pods.Labels, label)
	}
	return pods
}
