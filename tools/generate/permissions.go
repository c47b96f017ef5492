package main

import (
	"slices"
	"strings"

	"gleaner/internal/kinds"
)

func init() { register(permissionTables) }

func permissionTables() ([]output, error) {
	ofKinds := [][]string{{"Kind in `kinds`", "To evaluate", "To delete"}}
	for _, k := range firstVersions() {
		all := permissionsOf(k)
		ofKinds = append(ofKinds, []string{code(k.Name), summarize(all, false), summarize(all, true)})
	}
	always := asGuards(kinds.Builtin().AlwaysGuarded()...)
	ofGuards := [][]string{{"Guarded kind", "list and watch on"}, {"Always", listedBeyond(nil, always)}}
	for _, k := range kinds.DefaultGuards() {
		ofGuards = append(ofGuards, []string{code(k.Name), listedBeyond(always, asGuards(k))})
	}
	const page = "docs/reference/permissions.md"
	return []output{{page, "permissions", table(ofKinds)}, {page, "guards", table(ofGuards)}}, nil
}

// listedBeyond names the resources that permissions allow listing, and known does not.
func listedBeyond(known, permissions []permission) string {
	var resources []string
	for _, p := range permissions {
		if p.Verb == "list" && !slices.Contains(known, p) {
			resources = append(resources, p.qualified())
		}
	}
	return code(resources...)
}

// summarize gives "VERB, VERB `RESOURCE`; ..." for the permissions that need no feature.
func summarize(permissions []permission, live bool) string {
	var resources []string
	verbs := map[string][]string{}
	for _, p := range permissions {
		if p.Live != live || p.When != "" {
			continue
		}
		name := p.qualified()
		if verbs[name] == nil {
			resources = append(resources, name)
		}
		verbs[name] = append(verbs[name], p.Verb)
	}
	for i, name := range resources {
		resources[i] = strings.Join(verbs[name], ", ") + " " + code(name)
	}
	return strings.Join(resources, "; ")
}
