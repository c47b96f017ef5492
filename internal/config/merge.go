package config

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"gleaner/internal/config/yamlfile"
)

// source is one file of --config.
type source struct {
	path   string
	parsed *yamlfile.File
}

func (in *source) errorf(line int, key, format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %s: %w", in.path, line, key, fmt.Errorf(format, args...))
}

// leaf is a key that has a value, and not a group of further keys. Its path is dotted, as in match.kinds.
type leaf struct {
	yamlfile.Pair
	path string
	in   *source
}

func (l leaf) isNull() bool { return yamlfile.IsNull(l.Value) && !l.in.parsed.LostNegation(l.Value) }

// merged is what the files together say of one key. The leaf is that of the last file that has the key.
type merged struct {
	leaf
	// parts holds the keys of a setting that is written as a mapping, which can come from several files.
	parts []leaf
}

// mergeFiles reads files as helm -f does: a later value replaces an earlier one, unless both are mappings. Only the
// keys are checked here, because a value that is replaced does not matter.
func mergeFiles(paths []string) (all []merged, err error) {
	settings := byKey(Settings())
	for _, path := range paths {
		leaves, err := readLeaves(path)
		if err != nil {
			return nil, err
		}
		for _, l := range leaves {
			i := slices.IndexFunc(all, func(m merged) bool { return m.path == l.path })
			if i < 0 {
				i, all = len(all), append(all, merged{})
			}
			earlier := all[i].parts
			all[i] = merged{leaf: l}
			if s, isSetting := settings[l.path]; isSetting && s.isMapping(l.Value) {
				parts, err := l.in.leaves([]*yaml.Node{l.Value}, l.path+".", s.value.keys)
				if err != nil {
					return nil, err
				}
				all[i].parts = mergeParts(earlier, parts)
			}
		}
	}
	return all, nil
}

func (s Setting) isMapping(value *yaml.Node) bool {
	return s.value.keys != nil && value.Kind == yaml.MappingNode
}

func mergeParts(earlier, later []leaf) []leaf {
	isReplaced := func(part leaf) bool {
		return slices.ContainsFunc(later, func(other leaf) bool { return other.path == part.path })
	}
	return slices.DeleteFunc(append(slices.DeleteFunc(earlier, isReplaced), later...), leaf.isNull)
}

func readLeaves(path string) ([]leaf, error) {
	parsed, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	if err := parsed.CheckForHelm(); err != nil {
		return nil, fmt.Errorf("%s, %w", path, err)
	}
	return (&source{path, parsed}).leaves(parsed.Documents, "", generated().ChartKeys)
}
