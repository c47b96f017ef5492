package kinds

import (
	"fmt"
	"io"
	"os"
	"slices"
)

// maxFileSize leaves room for thousands of entries.
const maxFileSize = 1 << 20

// ReadFile returns the built-in kinds together with those of a kind file, and warnings for the file's author.
func ReadFile(path string) (all Set, warnings []string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, nil, err
	}
	if len(data) > maxFileSize {
		return nil, nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	all, warnings, err = addToBuiltin(data, Builtin())
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, warnings, nil
}

// addToBuiltin lets the user's entries win wherever they clash with a built-in kind. A later
// release may build in a kind or a short name that a file already has, and the file must keep working.
func addToBuiltin(data []byte, builtin Set) (Set, []string, error) {
	added, warnings, err := parse(data)
	if err != nil {
		return nil, nil, err
	}
	remaining := builtin
	for _, e := range added {
		e.kind.FromFile = true
		for _, other := range builtin {
			sameResource := other.Qualified() == e.kind.Qualified()
			switch {
			case sameResource && other.Version == e.kind.Version:
				e.kind.takePlaceOf(other)
				remaining = remaining.Where(func(k *Kind) bool { return k != other })
				warnings = append(warnings, fmt.Sprintf("%s: this entry takes the place of the built-in kind %s, whose holds and minTTL still apply; remove the entry to use the built-in one", e.location, other.Name))
			case sameResource || !overlap(e.kind.fullNames(), other.Spellings()):
			case !other.CRD && overlap(e.kind.fullNames(), other.fullNames()):
				return nil, nil, fmt.Errorf("%s, name: %s is taken by %s", e.location, e.kind.Name, other.Qualified())
			default:
				// The store and the metrics tell kinds apart by their names.
				remaining = remaining.Where(func(k *Kind) bool { return k != other || k.Name != e.kind.Name })
				warnings = append(warnings, fmt.Sprintf("%s: %s is also a name of the built-in kind for %s; it now means this entry", e.location, e.kind.Name, other.Qualified()))
			}
		}
	}
	return slices.Concat(remaining, added.kinds()), warnings, nil
}

// takePlaceOf gives k the names of a built-in kind, and what that kind knows about objects that must not go yet.
func (k *Kind) takePlaceOf(builtin *Kind) {
	k.Aliases = slices.DeleteFunc(builtin.Spellings(), func(name string) bool { return slices.Contains(k.fullNames(), name) })
	k.Workload.Holds = slices.Concat(builtin.Workload.Holds, k.Workload.Holds)
	k.Workload.MinTTLs = slices.Concat(builtin.Workload.MinTTLs, k.Workload.MinTTLs)
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}
