package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"gleaner/internal/config/nearest"
	"gleaner/internal/config/yamlfile"
)

// maxExtraArgs bounds the work, because each further --selector copies those before it.
const maxExtraArgs = 2000

// file is what --config holds. It is a values file of the chart, so it may have keys that only the chart uses.
type file struct {
	path   string
	parsed *yamlfile.File
	// values holds the top-level settings, and then those of extraArgs, by flag.
	values map[string][]entry
	// These two can be read only once the flags are known.
	rules, customKinds []*yaml.Node
	// filesInPod holds the flags in extraArgs that name a file which only the release's Pod has.
	filesInPod []string
}

// entry is a value with its place in the file. It has a text for each time that its flag would be given.
type entry struct {
	texts []string
	key   string
	line  int
}

// leaf is a key that has a value, and not a group of further keys. Its path is dotted, as in match.kinds.
type leaf struct {
	yamlfile.Pair
	path string
}

// readFile returns an empty file for an empty path.
func readFile(path string) (f *file, err error) {
	f = &file{path: path, values: map[string][]entry{}}
	if path == "" {
		return f, nil
	}
	if f.parsed, err = yamlfile.Read(path); err != nil {
		return nil, err
	}
	// An absent dryRun takes the chart's default.
	f.values["dry-run"] = []entry{{texts: []string{"true"}}} // guard: config-defaults-to-dry-run

	leaves, err := f.leaves(f.parsed.Documents, "", generated().ChartKeys)
	if err != nil {
		return nil, err
	}
	settings := byKey(Settings())
	var extraArgs []*yaml.Node
	for _, l := range leaves {
		s, isSetting := settings[l.path]
		switch isNull := yamlfile.IsNull(l.Value) && !f.parsed.LostNegation(l.Value); {
		case isNull && l.path == "namespaces":
			err = f.errorf(l.Key.Line, l.path, "it has no value; write [] for all namespaces")
		case isNull:
			// As in Helm, a key without a value counts as absent.
		case l.path == "rules":
			f.rules = yamlfile.Items(l.Value)
		case l.path == "customKinds":
			f.customKinds = yamlfile.Items(l.Value)
		case l.path == "extraArgs":
			extraArgs = yamlfile.Items(l.Value)
		case isSetting:
			err = f.readSetting(s, l)
		}
		if err != nil {
			return nil, err
		}
	}
	return f, f.readExtraArgs(extraArgs)
}

func byKey(settings []Setting) map[string]Setting {
	found := map[string]Setting{}
	for _, s := range settings {
		if s.Key != "" {
			found[s.Key] = s
		}
	}
	return found
}

func (f *file) readSetting(s Setting, l leaf) error {
	e, err := f.entry(s, l.path, l.Pair)
	// An empty value counts as absent. But namespaces: "$NS" with an unset variable must not come to mean every
	// namespace, so that goes on to the parser, which refuses it.
	isEmptyText := l.Value.Kind == yaml.ScalarNode && l.Value.Value == "" && s.Key != "namespaces"
	switch {
	case err != nil:
		return err
	case len(e.texts) > 0 && !isEmptyText:
		f.values[s.Flag] = append(f.values[s.Flag], e)
	case s.Key == "kinds":
		return f.errorf(e.line, e.key, "it is empty; name a kind, or leave the key out")
	}
	return nil
}

// readExtraArgs adds to the file's values, as a second flag adds to a first. It passes over the flags that
// belong to the release's Pod.
func (f *file) readExtraArgs(items []*yaml.Node) error {
	if len(items) == 0 {
		return nil
	}
	if len(items) > maxExtraArgs {
		return f.errorf(items[maxExtraArgs].Line, "extraArgs", "there are more than %d", maxExtraArgs)
	}
	args, err := f.scalars("extraArgs", items)
	if err != nil {
		return err
	}
	line, flags := items[0].Line, pflag.NewFlagSet("extraArgs", pflag.ContinueOnError)
	settings := DaemonFlags(flags).settings
	new(Connection).Register(flags)
	flags.BoolP("all-namespaces", "A", false, "")
	err = flags.ParseAll(args, func(flag *pflag.Flag, text string) error {
		if flag.Name == "kind-file" || flag.Name == "config" {
			f.filesInPod = append(f.filesInPod, flag.Name)
		}
		hasKey := slices.ContainsFunc(settings, func(s Setting) bool { return s.Flag == flag.Name && s.Key != "" })
		if hasKey || flag.Name == "once" {
			e := entry{[]string{text}, "extraArgs: --" + flag.Name, line}
			f.values[flag.Name] = append(f.values[flag.Name], e)
		}
		return nil
	})
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("%q is not a flag", flags.Arg(0))
	}
	if err != nil {
		return f.errorf(line, "extraArgs", "%w", SuggestFlag(flags, err))
	}
	return nil
}

// entry turns a setting's value into the text of its flag, so that the file and the flags share one parser.
func (f *file) entry(s Setting, key string, pair yamlfile.Pair) (entry, error) {
	e := entry{key: key, line: pair.Key.Line}
	if s.value.keys != nil && pair.Value.Kind == yaml.MappingNode {
		leaves, err := f.leaves([]*yaml.Node{pair.Value}, key+".", s.value.keys)
		for _, l := range leaves {
			e.texts = append(e.texts, l.path+"="+l.Value.Value)
		}
		return e, err
	}
	texts, err := f.scalars(key, yamlfile.Items(pair.Value))
	if len(texts) > 1 && !s.value.isList {
		return e, f.errorf(e.line, key, "expected one value, and not a list")
	}
	e.texts = texts
	// Helm reads yes and no as booleans too.
	if on := false; s.value.Type() == "bool" && pair.Value.Decode(&on) == nil {
		e.texts = []string{strconv.FormatBool(on)}
	}
	return e, err
}

func (f *file) scalars(key string, items []*yaml.Node) (texts []string, err error) {
	for _, item := range items {
		switch {
		case f.parsed.LostNegation(item):
			return nil, f.errorf(item.Line, key, "YAML reads the leading ! as a tag; put the value in quotes")
		case item.Kind != yaml.ScalarNode || yamlfile.IsNull(item):
			return nil, f.errorf(item.Line, key, "expected text or a number; write a selector as in tier=prod, "+
				"and put a value that starts with * in quotes")
		}
		texts = append(texts, item.Value)
	}
	return texts, nil
}

func (f *file) apply(s Setting, entries ...entry) error {
	for _, e := range entries {
		for _, text := range e.texts {
			if err := s.value.Set(text); err != nil {
				return f.errorf(e.line, e.key, "%.80q: %w", text, err)
			}
		}
	}
	return nil
}

func (f *file) errorf(line int, key, format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %s: %w", f.path, line, key, fmt.Errorf(format, args...))
}

// leaves returns the keys of mappings, and refuses one that is not among the known paths or that is given twice.
// prefix leads to the mappings, for messages.
func (f *file) leaves(mappings []*yaml.Node, prefix string, known []string) (all []leaf, err error) {
	seen := map[string]bool{}
	var walk func(node *yaml.Node, group string) error
	walk = func(node *yaml.Node, group string) error {
		keys := keysBelow(known, group)
		if node.Kind != yaml.MappingNode {
			where := cmp.Or(strings.TrimSuffix(prefix+group, "."), "the file")
			return f.errorf(node.Line, where, "expected keys with values, as in KEY: VALUE")
		}
		for _, pair := range yamlfile.Pairs(node) {
			key, path := pair.Key.Value, group+pair.Key.Value
			switch {
			case !slices.Contains(keys, key):
				return f.unknownKey(pair.Key, prefix+group, keys)
			case seen[path]:
				return f.errorf(pair.Key.Line, prefix+path, "it is given twice")
			case slices.Contains(known, path):
				all = append(all, leaf{pair, path})
			case !yamlfile.IsNull(pair.Value):
				if err := walk(pair.Value, path+"."); err != nil {
					return err
				}
			}
			seen[path] = true
		}
		return nil
	}
	for _, mapping := range mappings {
		if err := walk(mapping, ""); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (f *file) unknownKey(key *yaml.Node, prefix string, keys []string) error {
	path := fmt.Sprintf("%s%.80s", prefix, key.Value)
	if meant, found := nearest.To(key.Value, keys); found {
		return f.errorf(key.Line, path, "unknown key; the nearest is %s", prefix+meant)
	}
	return f.errorf(key.Line, path, "unknown key; the keys are %s", strings.Join(keys, ", "))
}

func keysBelow(paths []string, group string) (keys []string) {
	for _, path := range paths {
		if rest, isBelow := strings.CutPrefix(path, group); isBelow {
			key, _, _ := strings.Cut(rest, ".")
			keys = append(keys, key)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}
