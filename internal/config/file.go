package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"gleaner/internal/config/nearest"
	"gleaner/internal/config/yamlfile"
)

// maxExtraArgs bounds the work, because each further --selector copies those before it.
const maxExtraArgs = 2000

// file is what the files of --config hold together. They are values files of the chart, so they may have keys that only
// the chart uses.
type file struct {
	// values holds the top-level settings, and then those of extraArgs, by flag.
	values map[string][]entry
	// These two can be read only once the flags are known.
	rules, customKinds sequence
	// filesInPod holds the flags in extraArgs that name a file which only the release's Pod has.
	filesInPod []string
}

// sequence is a list, which always comes from one file. It is zero if no file gives it.
type sequence struct {
	items []*yaml.Node
	in    *source
}

// entry is a value with its place in a file. It has a text for each time that its flag would be given.
type entry struct {
	texts []string
	key   string
	line  int
	// in is nil for a default and for the command line.
	in *source
}

// readFiles returns an empty file if there are no paths.
func readFiles(paths []string) (*file, error) {
	f := &file{values: map[string][]entry{}}
	if len(paths) == 0 {
		return f, nil
	}
	// An absent dryRun takes the chart's default.
	f.values["dry-run"] = []entry{{texts: []string{"true"}}} // guard: config-defaults-to-dry-run

	values, err := mergeFiles(paths)
	if err != nil {
		return nil, err
	}
	settings := byKey(Settings())
	var extraArgs sequence
	for _, m := range values {
		switch s, isSetting := settings[m.path]; {
		case m.isNull() && m.path == "namespaces":
			err = m.in.errorf(m.Key.Line, m.path, "it has no value; write [] for all namespaces")
		case m.isNull():
			// As in Helm, a key without a value counts as absent.
		case m.path == "rules":
			f.rules = sequence{yamlfile.Items(m.Value), m.in}
		case m.path == "customKinds":
			f.customKinds = sequence{yamlfile.Items(m.Value), m.in}
			err = m.in.respellKinds(m.path, m.Value)
		case m.path == "extraArgs":
			extraArgs = sequence{yamlfile.Items(m.Value), m.in}
		case isSetting && s.isMapping(m.Value):
			f.values[s.Flag], err = entriesOfParts(s, m.path, m.parts)
		case isSetting:
			err = f.readSetting(s, m.leaf)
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
	e, err := entryOf(s, l.path, l)
	// An empty value counts as absent. But namespaces: "$NS" with an unset variable must not come to mean every
	// namespace, so that goes on to the parser, which refuses it.
	isEmptyText := l.Value.Kind == yaml.ScalarNode && l.Value.Value == "" && s.Key != "namespaces"
	switch {
	case err != nil:
		return err
	case len(e.texts) > 0 && !isEmptyText:
		f.values[s.Flag] = append(f.values[s.Flag], e)
	case s.Key == "kinds":
		return l.in.errorf(e.line, e.key, "it is empty; name a kind, or leave the key out")
	}
	return nil
}

// readExtraArgs adds to the file's values, as a second flag adds to a first. It passes over the flags that
// belong to the release's Pod.
func (f *file) readExtraArgs(extraArgs sequence) error {
	items, in := extraArgs.items, extraArgs.in
	if len(items) == 0 {
		return nil
	}
	if len(items) > maxExtraArgs {
		return in.errorf(items[maxExtraArgs].Line, "extraArgs", "there are more than %d", maxExtraArgs)
	}
	var args []string
	for _, item := range items {
		if err := cmp.Or(in.checkScalar("extraArgs", item), in.checkText("extraArgs", item)); err != nil {
			return err
		}
		args = append(args, item.Value)
	}
	line, flags := items[0].Line, pflag.NewFlagSet("extraArgs", pflag.ContinueOnError)
	settings := DaemonFlags(flags).settings
	new(Connection).Register(flags)
	flags.BoolP("all-namespaces", "A", false, "")
	err := flags.ParseAll(args, func(flag *pflag.Flag, text string) error {
		if flag.Name == "kind-file" || flag.Name == "config" {
			f.filesInPod = append(f.filesInPod, flag.Name)
		}
		hasKey := slices.ContainsFunc(settings, func(s Setting) bool { return s.Flag == flag.Name && s.Key != "" })
		if hasKey || flag.Name == "once" {
			e := entry{[]string{text}, "extraArgs: --" + flag.Name, line, in}
			f.values[flag.Name] = append(f.values[flag.Name], e)
		}
		return nil
	})
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("%q is not a flag", flags.Arg(0))
	}
	if err != nil {
		return in.errorf(line, "extraArgs", "%w", SuggestFlag(flags, err))
	}
	return nil
}

// entryOf turns a setting's value into the text of its flag, so that the file and the flags share one parser.
func entryOf(s Setting, key string, l leaf) (entry, error) {
	e, items := entry{key: key, line: l.Key.Line, in: l.in}, yamlfile.Items(l.Value)
	if len(items) > 1 && !s.value.isList {
		return e, l.in.errorf(e.line, key, "expected one value, and not a list")
	}
	for _, item := range items {
		text, err := l.in.text(s, key, item)
		if err != nil {
			return e, err
		}
		e.texts = append(e.texts, text)
	}
	return e, nil
}

// entriesOfParts turns each key of a mapping into the KEY=VALUE of its flag.
func entriesOfParts(s Setting, key string, parts []leaf) (entries []entry, err error) {
	for _, part := range parts {
		text, err := part.in.text(s, key+"."+part.path, part.Value)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{[]string{part.path + "=" + text}, key, part.Key.Line, part.in})
	}
	return entries, nil
}

func (s Setting) apply(entries ...entry) error {
	for _, e := range entries {
		for _, text := range e.texts {
			switch err := s.value.Set(text); {
			case err != nil && e.in == nil:
				return fmt.Errorf("--%s: %w", s.Flag, err)
			case err != nil:
				return e.in.errorf(e.line, e.key, "%.80q: %w", text, err)
			}
		}
	}
	return nil
}

// leaves returns the keys of mappings, and refuses one that is not among the known paths or that is given twice.
// prefix leads to the mappings, for messages.
func (in *source) leaves(mappings []*yaml.Node, prefix string, known []string) (all []leaf, err error) {
	seen := map[string]bool{}
	var walk func(node *yaml.Node, group string) error
	walk = func(node *yaml.Node, group string) error {
		keys := keysBelow(known, group)
		if node.Kind != yaml.MappingNode {
			where := cmp.Or(strings.TrimSuffix(prefix+group, "."), "the file")
			return in.errorf(node.Line, where, "expected keys with values, as in KEY: VALUE")
		}
		for _, pair := range yamlfile.Pairs(node) {
			key, path := pair.Key.Value, group+pair.Key.Value
			switch {
			case !slices.Contains(keys, key):
				return in.unknownKey(pair.Key, prefix+group, keys)
			case seen[path]:
				return in.errorf(pair.Key.Line, prefix+path, "it is given twice")
			case slices.Contains(known, path):
				all = append(all, leaf{pair, path, in})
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

func (in *source) unknownKey(key *yaml.Node, prefix string, keys []string) error {
	path := fmt.Sprintf("%s%.80s", prefix, key.Value)
	if meant, found := nearest.To(key.Value, keys); found {
		return in.errorf(key.Line, path, "unknown key; the nearest is %s", prefix+meant)
	}
	return in.errorf(key.Line, path, "unknown key; the keys are %s", strings.Join(keys, ", "))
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
