package yamlfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
	helmyaml "sigs.k8s.io/yaml"
)

// This file says where Helm reads a file differently. Helm follows YAML 1.1, and this package YAML 1.2.

// Type is what Helm takes a value for.
type Type int

// The types. Text includes whatever is neither of the others, such as a list.
const (
	Text Type = iota
	Boolean
	Number
)

var oneWord = regexp.MustCompile(`^[-+.\w]+$`)

// AsHelm returns the type that Helm gives a value, and how Helm writes it out again: false for off, and 8 for 010.
func AsHelm(node *yaml.Node) (Type, string) {
	if node.Kind != yaml.ScalarNode || node.Style != 0 || !oneWord.MatchString(node.Value) {
		return Text, node.Value
	}
	var read struct{ Value any }
	if err := helmyaml.Unmarshal([]byte("value: "+node.Value), &read); err != nil {
		// These are .inf and .nan, which JSON cannot hold.
		return Number, node.Value
	}
	switch value := read.Value.(type) {
	case bool:
		return Boolean, strconv.FormatBool(value)
	case float64:
		return Number, strconv.FormatFloat(value, 'f', -1, 64)
	}
	return Text, node.Value
}

// CheckForHelm refuses a file in which Helm would lose a key without a word.
func (f *File) CheckForHelm() error {
	for _, line := range f.separators {
		if f.text[f.lineStarts[line-1]-1] != '\n' {
			return fmt.Errorf("line %d: Helm passes over all that follows this ---; save the file with LF or CRLF", line)
		}
	}
	for next := slices.Clone(f.Documents); len(next) > 0; next = append(next[1:], next[0].Content...) {
		if err := checkMergeKeys(next[0]); err != nil {
			return err
		}
	}
	return nil
}

// checkMergeKeys finds a key that stands before a merge key which brings it in too. By YAML's rules the first wins, and
// in Helm the second.
func checkMergeKeys(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	earlier := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		brought := Pairs(&yaml.Node{Kind: yaml.MappingNode, Content: pair})
		for _, other := range brought {
			if Resolve(pair[0]).Tag == "!!merge" && earlier[other.Key.Value] {
				return fmt.Errorf("line %d: in Helm this << replaces the %.80q before it; write one <<, and put it first",
					pair[0].Line, other.Key.Value)
			}
			earlier[other.Key.Value] = true
		}
	}
	return nil
}
