package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"reflect"
	"slices"
	"strings"

	"gleaner/internal/config"
)

func init() { register(settings) }

// settings tells the binary of the fields' comments and of the chart's values, and the chart which of its values the
// binary reads.
func settings() ([]output, error) {
	help, err := fieldComments("internal/config/config.go", "internal/policy/settings.go")
	if err != nil {
		return nil, err
	}
	_, values, err := readValues()
	if err != nil {
		return nil, err
	}
	generated := config.Generated{Help: help, ChartKeys: slices.Sorted(maps.Keys(subchartKeys))}
	for _, v := range values {
		generated.ChartKeys = append(generated.ChartKeys, v.path)
	}
	keys := []string{"customKinds", "rules", "extraArgs"}
	for _, s := range config.Settings() {
		switch {
		case help[s.Flag] == "":
			return nil, fmt.Errorf("the field of --%s has no comment, which would be its help", s.Flag)
		case s.Key == "":
		case !slices.Contains(generated.ChartKeys, s.Key):
			return nil, fmt.Errorf("add %s, the value for --%s, to %s", s.Key, s.Flag, valuesFile)
		default:
			keys = append(keys, s.Key)
		}
	}
	var ofRules []string
	for _, s := range config.RuleSettings() {
		if slices.Contains(keys, s.Key) {
			ofRules = append(ofRules, s.Key)
		}
	}
	text, err := json.MarshalIndent(generated, "", "  ")
	return []output{
		{file: "internal/config/generated.json", text: string(text) + "\n"},
		{file: "charts/gleaner/files/settings.txt", text: strings.Join(keys, "\n") + "\n"},
		{"docs/guides/team-policies.md", "rule-settings", code(ofRules...) + "\n"},
	}, err
}

// fieldComments returns the comment on each field that has a flag tag, by flag.
func fieldComments(paths ...string) (map[string]string, error) {
	comments := map[string]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			if field, ok := node.(*ast.Field); ok && field.Tag != nil && field.Doc != nil {
				flag, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("flag"), ",")
				comments[flag] = strings.TrimSuffix(strings.Join(strings.Fields(field.Doc.Text()), " "), ".")
			}
		}
	}
	delete(comments, "")
	return comments, nil
}
