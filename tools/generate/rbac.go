package main

import (
	"encoding/json"
	"slices"
	"strings"

	"gleaner/internal/kinds"
)

func init() { register(chartPermissions) }

// chartKind is an entry of the chart's files/kinds.json, from which the chart derives its roles.
type chartKind struct {
	Spellings   []string     `json:"spellings,omitempty"`
	Permissions []permission `json:"permissions"`
	// AsParent is what a link needs of its parent's kind. TakesLinks is whether links apply to the kind.
	AsParent   []permission `json:"asParent,omitempty"`
	TakesLinks bool         `json:"takesLinks,omitempty"`
	// AsGuard is what guarding the kind needs. HasCascade is whether deleting the kind needs the guards.
	AsGuard    []permission `json:"asGuard,omitempty"`
	HasCascade bool         `json:"hasCascade,omitempty"`
}

type permission struct {
	Group    string `json:"group"`
	Resource string `json:"resource"`
	Verb     string `json:"verb"`
	Cluster  bool   `json:"cluster,omitempty"`
	// Live is whether a dry run does without the permission.
	Live bool `json:"live,omitempty"`
	// When is the feature that calls for the permission, if the kind does not always need it.
	When string `json:"when,omitempty"`
}

func (p permission) qualified() string { return strings.TrimSuffix(p.Resource+"."+p.Group, ".") }

func chartPermissions() ([]output, error) {
	var names []string
	entries := map[string]chartKind{}
	add := func(name string, entry chartKind) { names, entries[name] = append(names, name), entry }
	for _, k := range firstVersions() {
		add(k.Name, describeForChart(k, k.Spellings()))
	}
	// The chart copies one of these entries for each of customKinds, and fills in the group and the resource.
	custom := *kinds.Builtin().Where(func(k *kinds.Kind) bool { return k.Workload != nil })[0]
	custom.Group, custom.Resource = "", ""
	add("CUSTOM", describeForChart(&custom, nil))
	companion := kinds.Kind{Category: kinds.CompanionCategory, Companion: &kinds.Companion{}}
	add("CUSTOM_COMPANION", describeForChart(&companion, nil))
	add("CUSTOM_EXPIRY_ONLY", describeForChart(&kinds.Kind{Category: kinds.ExpiryCategory}, nil))
	add("ALWAYS_GUARDED", chartKind{Permissions: asGuards(kinds.Builtin().AlwaysGuarded()...)})

	var lines []string
	for _, name := range names {
		data, err := json.Marshal(entries[name])
		if err != nil {
			return nil, err
		}
		lines = append(lines, `  "`+name+`": `+string(data))
	}
	return []output{{file: "charts/gleaner/files/kinds.json", text: "{\n" + strings.Join(lines, ",\n") + "\n}\n"}}, nil
}

func describeForChart(k *kinds.Kind, spellings []string) chartKind {
	entry := chartKind{
		Spellings: spellings, Permissions: permissionsOf(k),
		TakesLinks: kinds.LinkRule{}.AppliesTo(k), AsGuard: asGuards(k), HasCascade: k.HasCascade(),
	}
	if k.Category == kinds.WorkloadCategory {
		link := kinds.LinkRule{Parent: kinds.Set{k}, Children: kinds.Set{probe}}
		entry.AsParent = neededFor(kinds.Features{Kinds: kinds.Set{probe}, Links: []kinds.LinkRule{link}})
	}
	return entry
}

// firstVersions returns one built-in kind for each name.
func firstVersions() kinds.Set {
	return slices.CompactFunc(kinds.Builtin(), func(a, b *kinds.Kind) bool { return a.Name == b.Name })
}

// feature is a value of the chart, or a convention, that can call for more permissions.
type feature struct {
	name string
	on   kinds.Features
}

// features starts with no feature at all, which gives what a kind always needs.
func features() []feature {
	all := []feature{
		{},
		{"adopt", kinds.Features{Adopt: true}},
		{"missingServiceTTL", kinds.Features{MissingServiceTTL: true}},
		{"stuckTTL", kinds.Features{Stuck: true}},
		{"sidecarTTL", kinds.Features{SidecarTTL: true}},
		{"podTTL", kinds.Features{PodTTL: true}},
		{"notice", kinds.Features{Notice: true}},
		{"archive", kinds.Features{Archive: true}},
	}
	for _, c := range kinds.Conventions() {
		on := kinds.Features{Funnel: c == kinds.Funnel}
		if c.Links != nil {
			on.Links = c.Links(kinds.Builtin())
		}
		all = append(all, feature{c.Name, on})
	}
	return all
}

// permissionsOf returns what deleting objects of the kind needs, with and without each feature.
func permissionsOf(k *kinds.Kind) (all []permission) {
	for _, f := range features() {
		f.on.Kinds = kinds.Set{k}
		for _, p := range permissionsFor(k.Needs(f.on)) {
			if alwaysNeeded := slices.Contains(all, p); !alwaysNeeded {
				p.When = f.name
				all = append(all, p)
			}
		}
	}
	return all
}

// probe is a kind that needs nothing of other kinds by itself. So whatever it needs of them, a feature has caused.
var probe = &kinds.Kind{}

func neededFor(on kinds.Features) []permission {
	return permissionsFor(slices.DeleteFunc(probe.Needs(on), func(n kinds.Need) bool { return n.Kind == probe }))
}

// asGuards returns the permissions for watching some kinds and their users. The first is list on the first kind.
func asGuards(guards ...*kinds.Kind) []permission { return neededFor(kinds.Features{Guards: guards}) }

// permissionsFor leaves out repeats, and the read of an object's Namespace, for which the chart chooses between a Role
// and a ClusterRole.
func permissionsFor(needs kinds.Needs) (all []permission) {
	for _, need := range needs {
		for _, verb := range need.Verbs(false) {
			k, live := need.Kind, !slices.Contains(need.Verbs(true), verb)
			p := permission{Group: k.Group, Resource: k.Resource, Verb: verb, Cluster: k.ClusterScoped, Live: live}
			if need.As != kinds.AsNamespace && !slices.Contains(all, p) {
				all = append(all, p)
			}
		}
	}
	return all
}
