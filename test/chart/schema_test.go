package chart

import (
	"cmp"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"gleaner/internal/kinds"
	"gleaner/test/golden"
)

// schema is a JSON Schema. It is a map because a keyword such as "type" can hold values of several types.
type schema = map[string]any

const unlimited = `[uU][nN][lL][iI][mM][iI][tT][eE][dD]`

func conventionsSchema() schema {
	names := []string{"none"}
	for _, c := range kinds.Conventions() {
		names = append(names, c.Name)
	}
	list := schema{"type": "string", "pattern": `^\s*(` + strings.Join(names, "|") + `)(\s*,\s*(` + strings.Join(names, "|") + `))*\s*$`}
	return schema{"anyOf": []schema{{"enum": names}, list, {"type": "array", "items": list}}}
}

// typeOf returns the schema of a value. The schema comes from the value's type note, such as
// "@duration" in a line comment, or from the type of its default if there is no note.
func typeOf(t *testing.T, value *yaml.Node, note []string) schema {
	text := schema{"type": []string{"string", "integer"}}
	if len(note) == 0 {
		return map[string]schema{
			"!!str": {"type": "string"}, "!!bool": {"type": "boolean"}, "!!seq": {"type": "array", "items": text},
			"!!map": {"type": "object", "additionalProperties": schema{"type": []string{"string", "number", "boolean"}}},
		}[value.Tag]
	}
	switch note[0] {
	case "@oneOf":
		return schema{"enum": note[1:]}
	case "@range":
		return schema{"type": "integer", "minimum": json.Number(note[1]), "maximum": json.Number(note[2])}
	}
	count := schema{"type": "integer", "minimum": 0, "maximum": 1_000_000}
	known := map[string]schema{
		"@text":        text,
		"@conventions": conventionsSchema(),
		"@any":         {"type": "object"},
		"@objects":     {"type": "array", "items": schema{"type": "object"}},
		"@nonEmpty":    {"type": "array", "minItems": 1, "items": schema{"type": "string", "pattern": `[^\s,]`}},
		// The templates check a duration, because a schema's error cannot say what to write instead.
		"@duration":   {"type": []string{"string", "number"}},
		"@perOutcome": {"type": []string{"integer", "object"}, "minimum": 0, "maximum": 1_000_000, "additionalProperties": false, "properties": schema{"succeeded": count, "failed": count}},
		"@rate":       {"type": []string{"number", "string"}, "minimum": 0.0001, "pattern": `^\s*(` + unlimited + `|0*[1-9][0-9]*(\.[0-9]*)?|0*\.0{0,3}[1-9][0-9]*)\s*$`},
		"@budget":     {"type": []string{"integer", "string"}, "minimum": 1, "pattern": `^\s*(` + unlimited + `|0*[1-9][0-9]*)\s*$`},
	}[note[0]]
	if known == nil {
		t.Fatalf("values.yaml:%d: unknown note %s", value.Line, note[0])
	}
	return known
}

// describe returns the schema of a group of values, and appends a documentation row for each value to rows.
func describe(t *testing.T, group *yaml.Node, prefix string, rows *[][]string) schema {
	properties := schema{}
	for i := 0; i < len(group.Content); i += 2 {
		key, value := group.Content[i], group.Content[i+1]
		if key.HeadComment == "" {
			if len(value.Content) == 0 || value.Kind != yaml.MappingNode {
				t.Fatalf("values.yaml:%d: %s has no comment", key.Line, key.Value)
			}
			properties[key.Value] = describe(t, value, prefix+key.Value+".", rows)
			continue
		}
		description := strings.Join(strings.Fields(strings.ReplaceAll("\n"+key.HeadComment, "\n#", " ")), " ")
		property := typeOf(t, value, strings.Fields(strings.TrimPrefix(cmp.Or(value.LineComment, key.LineComment), "#")))
		property["description"] = description
		properties[key.Value] = property

		var byDefault any
		if err := value.Decode(&byDefault); err != nil {
			t.Fatal(err)
		}
		text, _ := json.Marshal(byDefault)
		*rows = append(*rows, []string{golden.Code(prefix + key.Value), golden.Code(string(text)), description})
	}
	return schema{"type": "object", "additionalProperties": false, "properties": properties}
}

// keysWithFlags lists each value's path and the flag that its description starts with, for --config.
func keysWithFlags(rows [][]string) []byte {
	text, leadingFlag := "global\n", regexp.MustCompile("^`--([-a-z]+)`:")
	for _, row := range rows {
		text += strings.Trim(row[0], "`")
		if match := leadingFlag.FindStringSubmatch(row[2]); match != nil {
			text += " " + match[1]
		}
		text += "\n"
	}
	return []byte(text)
}

func TestGeneratedSchemaAndValues(t *testing.T) {
	data, err := os.ReadFile("../../charts/gleaner/values.yaml")
	var document yaml.Node
	if err != nil || yaml.Unmarshal(data, &document) != nil {
		t.Fatal("cannot read values.yaml: ", err)
	}
	rows := [][]string{{"Value", "Default", "Meaning"}}
	root := describe(t, document.Content[0], "", &rows)
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	// Helm drops a key that is set to null. These keys are required so that, for example, a null dryRun cannot mean false.
	root["required"] = []string{"dryRun", "kinds", "namespaces", "replicaCount", "port"}
	// Helm passes global to every subchart, so the schema must allow it.
	root["properties"].(schema)["global"] = schema{"type": "object"}
	text, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	golden.File(t, "charts/gleaner/values.schema.json", append(text, '\n'))
	golden.File(t, "internal/config/keys.txt", keysWithFlags(rows[1:]))
	golden.Section(t, "docs/values.md", "values", golden.Table(rows))
}
