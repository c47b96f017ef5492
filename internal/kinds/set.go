package kinds

import (
	"fmt"
	"slices"
	"strings"
)

// Set is a list of kinds without repeats.
type Set []*Kind

// Has reports whether k is in the set.
func (s Set) Has(k *Kind) bool { return slices.Contains(s, k) }

// With returns the set with the given kinds added.
func (s Set) With(more ...*Kind) Set {
	for _, k := range more {
		if !s.Has(k) {
			s = append(slices.Clip(s), k)
		}
	}
	return s
}

// Without returns the set without the given kinds.
func (s Set) Without(others ...*Kind) Set {
	return s.Where(func(k *Kind) bool { return !slices.Contains(others, k) })
}

// Where returns the kinds that pass the test.
func (s Set) Where(test func(*Kind) bool) Set {
	return slices.DeleteFunc(slices.Clone(s), func(k *Kind) bool { return !test(k) })
}

// AtVersions returns the kinds that have one of the given API versions.
func (s Set) AtVersions(versions []string) Set {
	return s.Where(func(k *Kind) bool { return slices.Contains(versions, k.Version) })
}

// ByResource groups the versions of each resource. A version from the user's kind file comes before a built-in one.
func (s Set) ByResource() (resources []Set) {
	for _, k := range s {
		switch i := slices.IndexFunc(resources, func(versions Set) bool { return k.SameResource(versions[0]) }); {
		case i < 0:
			resources = append(resources, Set{k})
		case k.FromFile && !resources[i][0].FromFile:
			resources[i] = slices.Insert(resources[i], 0, k)
		default:
			resources[i] = append(resources[i], k)
		}
	}
	return resources
}

// versionsOf returns the set's versions of k's resource, or else k itself.
func (s Set) versionsOf(k *Kind) Set {
	if versions := s.Where(k.SameResource); len(versions) > 0 {
		return versions
	}
	return Set{k}
}

// Names lists the kinds as --kinds spells them.
func (s Set) Names() []string {
	var names []string
	for _, k := range s {
		if !slices.Contains(names, k.Name) {
			names = append(names, k.Name)
		}
	}
	return names
}

// Find matches a typed name in any letter case, singular or plural. It returns every version of the kind.
// If the name fits both a kind of the user's and a built-in one, it means the user's.
func (s Set) Find(typed string) (Set, error) {
	name := strings.ToLower(strings.TrimSpace(typed))
	found := s.Where(func(k *Kind) bool { return slices.Contains(k.Spellings(), name) })
	if len(found) == 0 {
		return nil, fmt.Errorf("unknown kind %q; the kinds are %s", typed, strings.Join(s.Names(), ", "))
	}
	// If a short name in the user's file is also a name of a built-in kind, only the built-in kind is meant.
	meant := found[0]
	isUsersOwn := func(k *Kind) bool { return k.FromFile && slices.Contains(k.fullNames(), name) }
	if i := slices.IndexFunc(found, isUsersOwn); i >= 0 {
		meant = found[i]
	}
	return found.Where(func(k *Kind) bool { return k.Name == meant.Name }), nil
}

// Compile compiles the kinds' CEL expressions, so that a mistake in one is reported before any object is read.
func (s Set) Compile() error {
	for _, k := range s {
		for _, e := range k.Workload.expressions() {
			if err := e.Compile(); err != nil {
				return err
			}
		}
	}
	return nil
}
