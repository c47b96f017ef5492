// Package config reads --config, which is a values file of the Helm chart. It turns the file's
// values into the flags that the chart would pass, so that both go through the same checks.
package config

import (
	"cmp"
	_ "embed" // for keys.txt
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"gleaner/internal/config/nearest"
	"gleaner/internal/config/yamlfile"
	"gleaner/internal/kinds"
)

// keysText is generated from the chart's values.yaml. Each line holds the path of a value and, if the value sets a flag, that flag.
//
//go:embed keys.txt
var keysText string

// flagOf maps the path of each of the chart's values to its flag, or to "" if only the chart uses it.
var flagOf = func() map[string]string {
	flags := map[string]string{}
	for line := range strings.Lines(keysText) {
		key, flag, _ := strings.Cut(strings.TrimSpace(line), " ")
		flags[key] = flag
	}
	return flags
}()

// Value is one value of the file, as the text of a flag.
type Value struct {
	Key, Flag string
	// Texts has an item for each time that the flag would be given.
	Texts []string
	Line  int
}

// File is what a config file sets.
type File struct {
	Path   string
	Values []Value
	// ExtraArgs has no Flag, and its Texts are a command line.
	ExtraArgs Value
	Rules     []Rule

	parsed      *yamlfile.File
	customKinds []*yaml.Node
}

// Read checks the file's keys and the form of its values. What the values mean is checked by their flags.
func Read(path string) (*File, error) {
	parsed, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	f, seen := &File{Path: path, parsed: parsed}, map[string]bool{}
	for _, document := range parsed.Documents {
		if err := f.readGroup(document, "", seen); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// Errorf returns an error that names the file, a line and a key.
func (f *File) Errorf(line int, key, format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %s: %w", f.Path, line, key, fmt.Errorf(format, args...))
}

// Kinds returns the built-in kinds together with the file's customKinds.
func (f *File) Kinds() (all kinds.Set, warnings []string, err error) {
	all, warnings, err = kinds.ReadEntries(f.parsed, f.customKinds)
	if err != nil {
		err = fmt.Errorf("%s: customKinds: %w", f.Path, err)
	}
	return all, warnings, err
}

// pairs returns the pairs of a mapping whose keys must be among known. prefix leads to the mapping, as in "persistence.".
func (f *File) pairs(node *yaml.Node, prefix string, known []string, seen map[string]bool) ([]yamlfile.Pair, error) {
	if node.Kind != yaml.MappingNode {
		return nil, f.Errorf(node.Line, strings.TrimSuffix(cmp.Or(prefix, "the file"), "."), "expected keys such as %s", known[0])
	}
	pairs := yamlfile.Pairs(node)
	for _, pair := range pairs {
		key := pair.Key.Value
		if !slices.Contains(known, key) {
			return nil, f.Errorf(pair.Key.Line, fmt.Sprintf("%s%.80s", prefix, key), "unknown key; the nearest is %s", prefix+nearest.To(key, known))
		}
		if seen[prefix+key] {
			return nil, f.Errorf(pair.Key.Line, prefix+key, "it is given twice")
		}
		seen[prefix+key] = true
	}
	return pairs, nil
}

// keysBelow returns the keys of the group of values with the given prefix.
func keysBelow(prefix string) (keys []string) {
	for path := range flagOf {
		if rest, ok := strings.CutPrefix(path, prefix); ok {
			key, _, _ := strings.Cut(rest, ".")
			keys = append(keys, key)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

func (f *File) readGroup(node *yaml.Node, prefix string, seen map[string]bool) error {
	pairs, err := f.pairs(node, prefix, keysBelow(prefix), seen)
	for _, pair := range pairs {
		key := prefix + pair.Key.Value
		switch flag, isValue := flagOf[key]; {
		case err != nil:
			return err
		case yamlfile.IsNull(pair.Value) && key == "namespaces":
			return f.Errorf(pair.Key.Line, key, "it has no value; write [] for all namespaces")
		case yamlfile.IsNull(pair.Value) && !f.parsed.LostNegation(pair.Value):
			// As in Helm, a key without a value counts as absent.
		case !isValue:
			err = f.readGroup(pair.Value, key+".", seen)
		case key == "customKinds":
			f.customKinds = yamlfile.Items(pair.Value)
		case key == "rules":
			err = f.readRules(pair.Value)
		case key == "extraArgs":
			f.ExtraArgs, err = f.value(pair, key, "")
		case flag != "":
			err = f.readFlag(pair, key, flag)
		}
	}
	return err
}

func (f *File) readFlag(pair yamlfile.Pair, key, flag string) error {
	v, err := f.value(pair, key, flag)
	switch {
	case err != nil:
		return err
	case len(v.Texts) == 0 && key == "kinds":
		return f.Errorf(v.Line, key, "it is empty; name a kind, or leave the key out")
	case pair.Value.Kind == yaml.ScalarNode && pair.Value.Value == "" && !listFlags[flag]:
		// The chart passes no flag for an empty string.
	default:
		f.Values = append(f.Values, v)
	}
	return nil
}

var (
	// In a list, an empty name is a mistake: an unset variable in "namespaces: $NS" must not come to mean every namespace.
	listFlags       = map[string]bool{"namespace": true, "kinds": true}
	boolFlags       = map[string]bool{"dry-run": true, "adopt": true, "leader-elect": true, keepKey: true}
	perOutcomeFlags = map[string]bool{"keep-last": true, "keep-at-most": true}
)

func (f *File) value(pair yamlfile.Pair, key, flag string) (Value, error) {
	v := Value{Key: key, Flag: flag, Line: pair.Key.Line}
	if perOutcomeFlags[flag] && pair.Value.Kind == yaml.MappingNode {
		outcomes, err := f.pairs(pair.Value, key+".", []string{"succeeded", "failed"}, map[string]bool{})
		for _, outcome := range outcomes {
			v.Texts = append(v.Texts, outcome.Key.Value+"="+outcome.Value.Value)
		}
		return v, err
	}
	for _, item := range yamlfile.Items(pair.Value) {
		text := item.Value
		var on bool
		switch {
		case f.parsed.LostNegation(item):
			return v, f.Errorf(item.Line, key, "YAML reads the leading ! as a tag; put the value in quotes")
		case item.Kind != yaml.ScalarNode || yamlfile.IsNull(item):
			return v, f.Errorf(item.Line, key, "expected text or a number; write a selector as in tier=prod, and put a value that starts with * in quotes")
		case boolFlags[flag] && item.Decode(&on) == nil:
			// Helm reads yes and no as booleans too.
			text = strconv.FormatBool(on)
		}
		v.Texts = append(v.Texts, text)
	}
	return v, nil
}
