package kinds

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"gleaner/internal/config/yamlfile"
)

// ReadFile returns the built-in kinds together with those of a kind file, and warnings for the file's author.
func ReadFile(path string) (all Set, warnings []string, err error) {
	file, err := yamlfile.Read(path)
	if err != nil {
		return nil, nil, err
	}
	added, warnings, err := parse(file)
	if err == nil {
		all, warnings, err = addToBuiltin(added, warnings, Builtin())
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, warnings, nil
}

// ReadEntries is ReadFile for entries that stand in another file, as those of the chart's customKinds do.
func ReadEntries(file *yamlfile.File, nodes []*yaml.Node) (all Set, warnings []string, err error) {
	added, warnings, err := (&parser{file: file}).entries(nodes)
	if err != nil {
		return nil, nil, err
	}
	return addToBuiltin(added, warnings, Builtin())
}

// reservedNames are the kinds whose full names no entry may take.
// A kind that is built in later cannot join them, because a file may already use its name.
var reservedNames = Set{Job, Service, EndpointSlice, Pod, ConfigMap, Secret, ServiceAccount, Role, RoleBinding, PVC, PV}

// sharedNames are the workloads whose names an entry for another version shares, so that --kinds turns on both
// versions. A kind that is built in later cannot join them, because an upgrade would then turn on a version
// that a file never asked for.
var sharedNames = []string{
	"jobset", "pytorchjob", "tfjob", "xgboostjob", "paddlejob", "jaxjob", "mpijob", "trainjob", "rayjob", "volcanojob",
}

// addToBuiltin lets the user's entries win wherever they clash with a built-in kind. A later
// release may build in a kind or a short name that a file already has, and the file must keep working.
func addToBuiltin(added entries, warnings []string, builtin Set) (Set, []string, error) {
	remaining := slices.Clone(builtin)
	for _, e := range added {
		if templates.Has(e.kind) {
			remaining = remaining.Without(e.kind)
			continue
		}
		e.kind.FromFile = true
		warn := func(format string, args ...any) {
			warnings = append(warnings, e.location+": "+fmt.Sprintf(format, args...))
		}
		var protections Workload
		if e.kind.Workload != nil {
			protections = *e.kind.Workload
		}
		for _, other := range builtin {
			takesName := other.Name == e.kind.Name && !slices.Contains(sharedNames, other.Name)
			switch sameResource := other.SameResource(e.kind); {
			case sameResource && templates.Has(other):
				remaining = remaining.Without(other)
				warn("this entry takes the place of the built-in kind %s; remove it to use the built-in one", other.Name)
			case sameResource && (!other.IsWorkload() || !e.kind.IsWorkload()):
				return nil, nil, fmt.Errorf("%s, resource: gleaner has rules of its own for %s; "+
					"remove the entry, and name %s in --kinds", e.location, other.Qualified(), other.Name)
			case sameResource && (other.Version == e.kind.Version || takesName):
				e.kind.takePlaceOf(other)
				remaining = remaining.Where(func(k *Kind) bool { return k.GVR() != other.GVR() })
				warn("this entry takes the place of the built-in kind %s, and still keeps what that kind would hold "+
					"or keep for longer; remove the entry to use the built-in one", other.Name)
			case sameResource:
				// A CRD can serve one object at both versions, so the entry's protections must apply at both.
				for i, k := range remaining {
					if k.GVR() == other.GVR() {
						remaining[i] = k.withProtectionsOf(&protections)
					}
				}
			case !overlap(e.kind.fullNames(), other.Spellings()):
			case reservedNames.Has(other) && overlap(e.kind.fullNames(), other.fullNames()):
				return nil, nil, fmt.Errorf("%s, name: %s is taken by %s", e.location, e.kind.Name, other.Qualified())
			default:
				// The store and the metrics tell kinds apart by their names.
				remaining = remaining.Where(func(k *Kind) bool { return k.GVR() != other.GVR() || k.Name != e.kind.Name })
				warn("%s is also a name of the built-in kind for %s; it now means this entry",
					e.kind.Name, other.Qualified())
			}
		}
	}
	return slices.Concat(remaining, added.kinds()), warnings, nil
}

// takePlaceOf gives k the names of a built-in kind, and everything by which that kind keeps an object.
func (k *Kind) takePlaceOf(builtin *Kind) {
	isOwn := func(name string) bool { return slices.Contains(k.Spellings(), name) }
	k.Aliases = append(k.Aliases, slices.DeleteFunc(builtin.Spellings(), isOwn)...)
	w, replaced := k.Workload, builtin.Workload
	w.Holds, w.MinTTLs = slices.Concat(replaced.Holds, w.Holds), slices.Concat(replaced.MinTTLs, w.MinTTLs)
	if !w.OwnTTL.IsSet() && replaced.OwnTTL.IsSet() {
		// As a minTTL, the built-in kind's own TTL can delay a deletion, but cannot bring one forward.
		w.MinTTLs = append(w.MinTTLs, replaced.OwnTTL)
	}
	k.Pods = cmp.Or(k.Pods, builtin.Pods)
	if w.CleanPodPolicy == nil {
		w.CleanPodPolicy = replaced.CleanPodPolicy
	}
}

// withProtectionsOf returns a copy of k to which the holds and the minTTL of other apply too.
func (k *Kind) withProtectionsOf(other *Workload) *Kind {
	protected := new(*k)
	protected.Workload = new(*k.Workload)
	protected.Workload.Holds = slices.Concat(k.Workload.Holds, other.Holds)
	protected.Workload.MinTTLs = slices.Concat(k.Workload.MinTTLs, other.MinTTLs)
	return protected
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}
