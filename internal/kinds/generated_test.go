package kinds

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"gleaner/test/golden"
)

// permission is one item of the chart's files/kinds.json.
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

// permissionsOf leaves out Namespaces, for which the chart chooses between a Role and a ClusterRole.
func permissionsOf(kind *Kind) (all []permission) {
	type feature struct {
		name string
		on   Features
	}
	features := []feature{{"", Features{}}, {"adopt", Features{Adopt: true}}, {"missingServiceTTL", Features{MissingServiceTTL: true}}, {"stuckTTL", Features{Stuck: true}}, {"notice", Features{Notice: true}}, {"archive", Features{Archive: true}}}
	for _, c := range Conventions() {
		on := Features{Funnel: c == Funnel}
		if c.Links != nil {
			on.Links = c.Links(Builtin())
		}
		features = append(features, feature{c.Name, on})
	}
	for _, feature := range features {
		feature.on.Kinds = Set{kind}
		for _, need := range kind.Needs(feature.on) {
			for _, verb := range need.Verbs(false) {
				p := permission{need.Kind.Group, need.Kind.Resource, verb, need.Kind.ClusterScoped, !slices.Contains(need.Verbs(true), verb), ""}
				alwaysNeeded := slices.Contains(all, p)
				p.When = feature.name
				if need.As != AsNamespace && !alwaysNeeded && !slices.Contains(all, p) {
					all = append(all, p)
				}
			}
		}
	}
	return all
}

// asGuards returns the permissions for watching some kinds and their users. The first is list on the first kind.
func asGuards(guards ...*Kind) (all []permission) {
	for _, need := range (Features{Guards: guards}).guardNeeds(Job) {
		for _, verb := range need.Verbs(false) {
			if p := (permission{Group: need.Kind.Group, Resource: need.Kind.Resource, Verb: verb, Cluster: need.Kind.ClusterScoped}); !slices.Contains(all, p) {
				all = append(all, p)
			}
		}
	}
	return all
}

// firstVersions returns one kind for each name.
func firstVersions() Set {
	return slices.CompactFunc(Builtin(), func(a, b *Kind) bool { return a.Name == b.Name })
}

func TestGeneratedPermissionsOfTheChart(t *testing.T) {
	type entry struct {
		Spellings   []string     `json:"spellings,omitempty"`
		Permissions []permission `json:"permissions"`
		// AsParent is what a link needs of its parent's kind. TakesLinks is whether links apply to the kind.
		AsParent   []permission `json:"asParent,omitempty"`
		TakesLinks bool         `json:"takesLinks,omitempty"`
		// AsGuard is what guarding the kind needs. HasCascade is whether deleting the kind needs the guards.
		AsGuard    []permission `json:"asGuard,omitempty"`
		HasCascade bool         `json:"hasCascade,omitempty"`
	}
	var lines []string
	write := func(name string, e entry) {
		data, err := json.Marshal(e)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, `  "`+name+`": `+string(data))
	}
	add := func(name string, spellings []string, kind *Kind) {
		e := entry{Spellings: spellings, Permissions: permissionsOf(kind), TakesLinks: LinkRule{}.AppliesTo(kind), AsGuard: asGuards(kind), HasCascade: kind.HasCascade()}
		if kind.Category == WorkloadCategory {
			for _, verb := range parent(kind).Verbs(false) {
				e.AsParent = append(e.AsParent, permission{Group: kind.Group, Resource: kind.Resource, Verb: verb})
			}
		}
		write(name, e)
	}
	for _, kind := range firstVersions() {
		add(kind.Name, kind.Spellings(), kind)
	}
	// The chart copies one of these entries for each of customKinds, and fills in the group and the resource.
	custom := *customWorkloads()[0]
	custom.Group, custom.Resource = "", ""
	add("CUSTOM", nil, &custom)
	add("CUSTOM_COMPANION", nil, &Kind{Category: CompanionCategory, Companion: &Companion{}})
	write("ALWAYS_GUARDED", entry{Permissions: asGuards(Builtin().AlwaysGuarded()...)})
	golden.File(t, "charts/gleaner/files/kinds.json", []byte("{\n"+strings.Join(lines, ",\n")+"\n}\n"))
}

func TestGeneratedPermissionsPage(t *testing.T) {
	rows := [][]string{{"Kind in `kinds`", "To evaluate", "To delete"}}
	for _, kind := range firstVersions() {
		rows = append(rows, []string{golden.Code(kind.Name), summarize(permissionsOf(kind), false), summarize(permissionsOf(kind), true)})
	}
	golden.Section(t, "docs/permissions.md", "permissions", golden.Table(rows))

	always := asGuards(Builtin().AlwaysGuarded()...)
	resources := func(permissions []permission, known []permission) (names []string) {
		for _, p := range permissions {
			if p.Verb == "list" && !slices.Contains(known, p) {
				names = append(names, strings.TrimSuffix(p.Resource+"."+p.Group, "."))
			}
		}
		return names
	}
	rows = [][]string{{"Guarded kind", "list and watch on"}, {"Always", golden.Code(resources(always, nil)...)}}
	for _, kind := range DefaultGuards() {
		rows = append(rows, []string{golden.Code(kind.Name), golden.Code(resources(asGuards(kind), always)...)})
	}
	golden.Section(t, "docs/permissions.md", "guards", golden.Table(rows))
}

// summarize gives "VERB, VERB `RESOURCE`; ..." for the permissions that need no feature.
func summarize(permissions []permission, live bool) string {
	var resources []string
	verbs := map[string][]string{}
	for _, p := range permissions {
		name := strings.TrimSuffix(p.Resource+"."+p.Group, ".")
		if p.Live != live || p.When != "" {
			continue
		}
		if verbs[name] == nil {
			resources = append(resources, name)
		}
		verbs[name] = append(verbs[name], p.Verb)
	}
	for i, name := range resources {
		resources[i] = strings.Join(verbs[name], ", ") + " " + golden.Code(name)
	}
	return strings.Join(resources, "; ")
}

func describeTest(test Test) string {
	text := golden.Code(test.Condition)
	if test.Field != nil {
		text = golden.Code(test.Field.String()) + " is " + golden.Code(test.Values...)
	}
	if test.CEL != nil {
		text = golden.Code(test.CEL.Source)
	}
	if test.OnlyIf != nil {
		text += " and " + describeTest(*test.OnlyIf)
	}
	return text
}

func TestGeneratedWorkloads(t *testing.T) {
	rows := [][]string{{"Kind", "Short names", "API version", "Succeeded", "Failed"}}
	for _, k := range customWorkloads() {
		rows = append(rows, []string{golden.Code(k.Name), golden.Code(k.Aliases...), golden.Code(k.APIVersion()), describeTest(k.Workload.Succeeded), describeTest(k.Workload.Failed)})
	}
	golden.Section(t, "docs/systems.md", "workloads", golden.Table(rows))
}

func TestGeneratedCompanions(t *testing.T) {
	rows := [][]string{{"Kind", "Stays while it is used by", "Restorable"}}
	for _, k := range companions {
		var users []string
		for _, user := range (Features{Guards: DefaultGuards()}).UsersOf(k) {
			users = append(users, user.Kind)
		}
		usedBy, restorable := strings.Join(users, ", "), "Yes"
		if k.Companion.SelectsPods {
			usedBy += ", if its selector matches the Pod or the Pod template"
		}
		if k.Companion.RoutesToServices {
			usedBy = "A backend Service that has an endpoint"
		}
		if through := k.Companion.UsedThrough; through != nil {
			usedBy += ", through its " + through.Kind
		}
		if !k.Restorable() {
			restorable = "No: " + k.NotRestorable
		}
		rows = append(rows, []string{golden.Code(k.Name), usedBy, restorable})
	}
	golden.Section(t, "docs/companions.md", "companions", golden.Table(rows))
}

func TestGeneratedKindFileExamples(t *testing.T) {
	for _, name := range []string{"spark", "cel"} {
		data, err := os.ReadFile("testdata/" + name + ".yaml")
		if err != nil {
			t.Fatal(err)
		}
		golden.Section(t, "docs/kind-files.md", name, "```yaml\n"+string(data)+"```\n")
	}
}
