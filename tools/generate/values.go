package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gleaner/internal/config"
)

func init() { register(chartValues) }

const valuesFile = "charts/gleaner/values.yaml"

// schema is a JSON Schema. It is a map because a keyword such as "type" can hold values of several types.
type schema = map[string]any

// subchartKeys holds the type of each key that a parent chart adds to the values. enabled is by custom the condition of
// a dependency. It has no default, which would override the parent's tags.
var subchartKeys = map[string]string{"global": "object", "enabled": "boolean"}

// chartValue is one documented value. Its default is JSON.
type chartValue struct{ path, byDefault, description string }

func chartValues() ([]output, error) {
	root, values, err := readValues()
	if err != nil {
		return nil, err
	}
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	// Helm drops a key that is set to null. These keys are required so that, for example, a null dryRun cannot come to
	// mean false.
	root["required"] = []string{"dryRun", "kinds", "namespaces", "replicaCount", "port"}
	for key, typeName := range subchartKeys {
		root["properties"].(schema)[key] = schema{"type": typeName}
	}
	text, err := json.MarshalIndent(root, "", "  ")
	rows := [][]string{{"Value", "Default", "Meaning"}}
	for _, v := range values {
		rows = append(rows, []string{code(v.path), code(v.byDefault), v.description})
	}
	return []output{
		{file: "charts/gleaner/values.schema.json", text: string(text) + "\n"},
		{"docs/reference/values.md", "values", table(rows)},
	}, err
}

func readValues() (root schema, values []chartValue, err error) {
	data, err := os.ReadFile(valuesFile)
	var document yaml.Node
	if err == nil {
		err = yaml.Unmarshal(data, &document)
	}
	if err == nil {
		root, err = describeGroup(document.Content[0], "", &values)
	}
	return root, values, err
}

// describeGroup returns the schema of a group of values, and appends each of them to values.
func describeGroup(group *yaml.Node, prefix string, values *[]chartValue) (_ schema, err error) {
	properties := schema{}
	for pair := range slices.Chunk(group.Content, 2) {
		key, value := pair[0], pair[1]
		if key.HeadComment == "" {
			if len(value.Content) == 0 || value.Kind != yaml.MappingNode {
				return nil, fmt.Errorf("%s:%d: %s has no comment", valuesFile, key.Line, key.Value)
			}
			if properties[key.Value], err = describeGroup(value, prefix+key.Value+".", values); err != nil {
				return nil, err
			}
			continue
		}
		note := strings.Fields(strings.TrimPrefix(cmp.Or(value.LineComment, key.LineComment), "#"))
		property := schemaOf(value, append(note, notesOfSetting(prefix+key.Value)...))
		var byDefault any
		if property == nil || value.Decode(&byDefault) != nil {
			return nil, fmt.Errorf("%s:%d: the type of %s is not known", valuesFile, key.Line, key.Value)
		}
		description := strings.Join(strings.Fields(strings.ReplaceAll("\n"+key.HeadComment, "\n#", " ")), " ")
		property["description"], properties[key.Value] = description, property
		text, _ := json.Marshal(byDefault)
		*values = append(*values, chartValue{prefix + key.Value, string(text), description})
	}
	return schema{"type": "object", "additionalProperties": false, "properties": properties}, nil
}

// notesOfSetting gives a value that sets a flag the note that its field's type tag calls for.
func notesOfSetting(key string) []string {
	settings := config.Settings()
	i := slices.IndexFunc(settings, func(s config.Setting) bool { return s.Key == key })
	if i < 0 {
		return nil
	}
	switch tag := settings[i].Type; {
	case strings.Contains(tag, "|"):
		return append([]string{"@oneOf"}, strings.Split(tag, "|")...)
	case strings.Contains(tag, ".."):
		return append([]string{"@range"}, strings.Split(tag, "..")...)
	case slices.Contains([]string{"duration", "period", "rate", "budget", "size", "text"}, tag):
		return []string{"@textOrNumber"}
	case tag == "perOutcome", tag == "conventions":
		return []string{"@" + tag}
	}
	return nil
}

// schemaOf goes by the value's note, such as "@objects" in a line comment, or else by the type of its default. The
// schema gives editors a value's form. What a value may be is for gleaner check to say, with a better message.
func schemaOf(value *yaml.Node, note []string) schema {
	anyOf := func(types ...string) schema { return schema{"type": types} }
	switch append(note, value.Tag)[0] {
	case "!!str":
		return schema{"type": "string"}
	case "!!bool":
		return schema{"type": "boolean"}
	case "!!seq":
		// A number is refused, because Helm has by now made 8 of the namespace 010.
		return schema{"type": "array", "items": schema{"type": "string"}}
	case "!!map":
		return schema{"type": "object", "additionalProperties": anyOf("string", "number", "boolean")}
	case "!!int":
		return schema{"type": "integer"}
	case "@oneOf":
		return schema{"enum": note[1:]}
	case "@range":
		return schema{"type": "integer", "minimum": json.Number(note[1]), "maximum": json.Number(note[2])}
	case "@text":
		return anyOf("string", "integer")
	case "@textOrNumber":
		return anyOf("string", "number")
	case "@conventions":
		return anyOf("string", "array")
	case "@perOutcome":
		// The default is null, because Helm warns if a mapping replaces any other single value.
		return anyOf("integer", "object", "null")
	case "@any":
		return schema{"type": "object"}
	case "@objects":
		return schema{"type": "array", "items": schema{"type": "object"}}
	case "@nonEmpty":
		return schema{"type": "array", "minItems": 1, "items": schema{"type": "string", "pattern": `[^\s,]`}}
	}
	return nil
}
