package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"
)

// readChart reads both files of the chart's values, because Helm refuses a key that the schema lacks
// even if values.yaml has the key.
func readChart(_ context.Context, source string) (facts, error) {
	var defaults map[string]json.RawMessage
	if err := readYAML(filepath.Join(source, "charts", "gleaner", "values.yaml"), &defaults); err != nil {
		return nil, err
	}
	var root schema
	if err := readYAML(filepath.Join(source, "charts", "gleaner", "values.schema.json"), &root); err != nil {
		return nil, err
	}
	found := facts{}
	addDefaults(found, "", defaults)
	root.addTo(found, "")
	return found, nil
}

// readYAML also reads JSON. Each raw message comes out compact and with sorted keys, so a file's layout does not matter.
func readYAML[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// addDefaults descends into maps, so that a map may gain keys. A list is one fact, because Helm replaces a list whole.
func addDefaults(found facts, parent string, values map[string]json.RawMessage) {
	for key, value := range values {
		path := parent + "." + key
		var children map[string]json.RawMessage
		if json.Unmarshal(value, &children) == nil && len(children) > 0 {
			addDefaults(found, path, children)
		} else {
			found["default "+path] = string(value)
		}
	}
}

// schema holds the parts of a JSON schema that name keys and choices.
type schema struct {
	Properties map[string]schema `json:"properties"`
	Items      *schema           `json:"items"`
	Enum       []json.RawMessage `json:"enum"`
	AllOf      []schema          `json:"allOf"`
	AnyOf      []schema          `json:"anyOf"`
	OneOf      []schema          `json:"oneOf"`
}

func (s schema) addTo(found facts, path string) {
	for _, member := range s.Enum {
		found["schema "+path+" choice "+string(member)] = ""
	}
	for key, property := range s.Properties {
		found["schema "+path+"."+key] = ""
		property.addTo(found, path+"."+key)
	}
	if s.Items != nil {
		s.Items.addTo(found, path+"[]")
	}
	for _, branch := range slices.Concat(s.AllOf, s.AnyOf, s.OneOf) {
		branch.addTo(found, path)
	}
}
