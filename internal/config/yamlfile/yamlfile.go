// Package yamlfile reads a YAML file that a person has written. It returns nodes, because they know their line numbers.
package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxSize is also the most that the chart's ConfigMap can hold.
	maxSize = 1 << 20
	// maxExpanded bounds a file with its aliases written out. A few aliases can stand for gigabytes.
	maxExpanded = 4 * maxSize
)

// File is a parsed file.
type File struct {
	// Documents holds the root of each document that is not empty. All are read, so that a "---" loses nothing.
	Documents []*yaml.Node
	// text is the whole file, and lineStarts holds where each line starts in it. A node's column counts runes.
	text       []rune
	lineStarts []int
	// separators holds the line of each --- that ends a document.
	separators []int
}

// Read reads and parses a file. Its errors name the file.
func Read(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	parsed, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return parsed, nil
}

var lineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

// Parse is Read for a file that is in memory.
func Parse(data []byte) (*File, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, err
	}
	documents, err := decode(text)
	if err != nil {
		return nil, cmp.Or(findStray(text, suspectInBrokenFile), err)
	}
	if err := findStray(text, suspectInValidFile); err != nil {
		return nil, err
	}
	f, budget := &File{text: []rune(text), lineStarts: lineStarts(text)}, maxExpanded
	for i, document := range documents {
		if i > 0 && document.Line > 1 && document.Line <= len(f.lineStarts) {
			f.separators = append(f.separators, document.Line)
		}
		if !spend(document, &budget) {
			return nil, errors.New("with its YAML aliases written out, the file is larger than 4 MiB")
		}
		if !IsNull(document.Content[0]) {
			f.Documents = append(f.Documents, document.Content[0])
		}
	}
	return f, nil
}

func decode(text string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

func lineStarts(text string) []int {
	starts, from := []int{0}, 0
	for _, at := range lineBreak.FindAllStringIndex(text, -1) {
		starts, from = append(starts, starts[len(starts)-1]+utf8.RuneCountInString(text[from:at[1]])), at[1]
	}
	return starts
}

// spend takes a node's expanded size off the budget, and stops as soon as the budget is gone.
func spend(node *yaml.Node, budget *int) bool {
	const perNode = 16
	*budget -= perNode + len(Resolve(node).Value)
	isTooLarge := func(child *yaml.Node) bool { return !spend(child, budget) }
	return *budget >= 0 && !slices.ContainsFunc(Resolve(node).Content, isTooLarge)
}

// Resolve follows an alias to its anchor.
func Resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// IsNull is true of a key that has no value.
func IsNull(node *yaml.Node) bool { return Resolve(node).Tag == "!!null" }

// Items takes a single value for a list of one.
func Items(node *yaml.Node) (items []*yaml.Node) {
	if Resolve(node).Kind != yaml.SequenceNode {
		return []*yaml.Node{Resolve(node)}
	}
	for _, item := range Resolve(node).Content {
		items = append(items, Resolve(item))
	}
	return items
}

// Pair is one key of a mapping, with its value.
type Pair struct{ Key, Value *yaml.Node }

// Pairs returns the pairs of a mapping, together with those that a merge key ("<<") brings in and that no other pair
// overrides.
func Pairs(mapping *yaml.Node) (pairs []Pair) {
	var merged []*yaml.Node
	have, isNoMapping := map[string]bool{}, func(n *yaml.Node) bool { return n.Kind != yaml.MappingNode }
	for pair := range slices.Chunk(Resolve(mapping).Content, 2) {
		if key := Resolve(pair[0]); key.Tag == "!!merge" && !slices.ContainsFunc(Items(pair[1]), isNoMapping) {
			merged = append(merged, Items(pair[1])...)
		} else {
			pairs, have[key.Value] = append(pairs, Pair{key, Resolve(pair[1])}), true
		}
	}
	for _, other := range merged {
		for _, pair := range Pairs(other) {
			if !have[pair.Key.Value] {
				pairs, have[pair.Key.Value] = append(pairs, pair), true
			}
		}
	}
	return pairs
}

// LostNegation reports whether a value starts with a "!" that is not in quotes.
// YAML reads the start of "!has(x)" and of "! x" as a tag, and drops it from the value in silence.
func (f *File) LostNegation(node *yaml.Node) bool {
	if node.Line > len(f.lineStarts) {
		return false
	}
	written := f.text[min(f.lineStarts[node.Line-1]+node.Column-1, len(f.text)):]
	startsWith := func(prefix string) bool { return string(written[:min(len(prefix), len(written))]) == prefix }
	if anchor := "&" + node.Anchor; startsWith(anchor) {
		written = written[len(anchor):]
		for len(written) > 0 && strings.ContainsRune(" \t\r\n", written[0]) {
			written = written[1:]
		}
	}
	return startsWith("!") && !startsWith("!!str")
}
