package main

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/cluster"
	"gleaner/internal/controller"
	"gleaner/internal/kinds"
	"gleaner/test/chart"
	"gleaner/test/golden"
)

func TestEveryFlagHasAValue(t *testing.T) {
	run, _, err := newRoot().Find([]string{"run"})
	if err != nil {
		t.Fatal(err)
	}
	if err := run.ParseFlags(chart.Render(t, "", chart.Everything).Args(t)[1:]); err != nil {
		t.Fatal(err)
	}
	run.Flags().VisitAll(func(flag *pflag.Flag) {
		// A Deployment cannot run once; the chart refuses the flag.
		if !flag.Changed && flag.Name != "once" {
			t.Errorf("no value of the chart sets --%s", flag.Name)
		}
	})
}

func TestChartDefaultsAreTheFlagsDefaults(t *testing.T) {
	run, _, _ := newRoot().Find([]string{"run"})
	for _, arg := range chart.Render(t, "").Args(t)[1:] {
		name, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		onPurpose := map[string]string{"dry-run": "true", "leader-elect": "true"}
		if want := run.Flag(name).DefValue; value != cmp.Or(onPurpose[name], want, value) {
			t.Errorf("the chart passes %s, and the flag's default is %s", arg, want)
		}
	}
}

func rights(t *testing.T, args ...string) []cluster.Right {
	f := parse(t, args...)
	config := f.config
	config.Rules, config.Client = &f.rules, &cluster.Client{Reader: &f.reader}
	config.Events, config.EventsChosen = controller.Events(f.events), true
	if f.election.on {
		config.Election = &f.election.config
	}
	return config.Rights()
}

func TestChartGrantsExactlyTheRightsInUse(t *testing.T) {
	cases := []string{
		"", "dryRun: false", "{dryRun: false, namespaces: [a, ' B ', ops]}", "{namespaces: [a], namespaceSelector: team}",
		"{dryRun: false, leaderElection: {enabled: false}}", "leaderElection: {resourceName: lock, resourceNamespace: locks}",
		"{dryRun: false, events: none}", "adopt: true", "{adopt: true, dryRun: false}", "{kinds: [job], convention: funnel}", "{kinds: [secret], convention: funnel}",
		"{kinds: [job], missingServiceTTL: 1h}", "{kinds: [job], missingServiceTTL: ' Never'}", "kinds: [pv, pvc, role, rolebinding, service, mpijob]",
		"{dryRun: false, kinds: [Runs], customKinds: [{name: run, apiVersion: example.com/v1, kind: Run, resource: runs, succeeded: {condition: Done}, failed: {condition: Failed}}]}",
	}
	for _, name := range kinds.Builtin().Names() {
		cases = append(cases, "{dryRun: false, namespaces: [a], kinds: ["+strings.ToUpper(name)+"S]}")
	}
	for _, values := range cases {
		release := chart.Render(t, values)
		var granted, needed []string
		for _, role := range chart.All[rbacv1.Role](t, release, "Role", "ClusterRole") {
			for _, rule := range role.Rules {
				for _, verb := range rule.Verbs {
					right := cluster.Right{Verb: verb, Resource: schema.GroupResource{Group: rule.APIGroups[0], Resource: rule.Resources[0]}, Namespace: role.Namespace}
					right.Name = strings.Join(rule.ResourceNames, ",")
					granted = append(granted, right.String())
				}
			}
		}
		args := release.Args(t)[1:]
		for _, m := range chart.All[corev1.ConfigMap](t, release, "ConfigMap") {
			file := filepath.Join(t.TempDir(), "kinds.yaml")
			if err := os.WriteFile(file, []byte(m.Data["kinds.yaml"]), 0o600); err != nil {
				t.Fatal(err)
			}
			args = append(args, "--kind-file", file)
		}
		for _, right := range rights(t, args...) {
			needed = append(needed, right.String())
		}
		slices.Sort(granted)
		slices.Sort(needed)
		if diff := gocmp.Diff(needed, granted); diff != "" {
			t.Errorf("%q: -needed +granted: %s", values, diff)
		}
	}
}

func TestGeneratedRights(t *testing.T) {
	type right struct {
		Group    string `json:"group"`
		Resource string `json:"resource"`
		Verb     string `json:"verb"`
		Cluster  bool   `json:"cluster,omitempty"`
		Live     bool   `json:"live,omitempty"`
	}
	var lines []string
	rows := [][]string{{"Kind in `kinds`", "To judge", "To delete"}}
	for _, name := range kinds.Builtin().Names() {
		versions, _ := kinds.Builtin().Find(name)
		kind := versions[0]
		var entry struct {
			Spellings []string `json:"spellings"`
			Rights    []right  `json:"rights"`
		}
		entry.Spellings = kind.Spellings()
		// The rights to Namespaces and Events do not depend on the kind; the templates add them.
		own := func(mode string) []cluster.Right {
			return slices.DeleteFunc(rights(t, "-n=a", "--events=none", "--kinds", name, mode), func(r cluster.Right) bool { return r.Resource.Resource == "namespaces" })
		}
		live, dry := own("--dry-run=false"), own("--dry-run")
		for _, r := range live {
			entry.Rights = append(entry.Rights, right{r.Resource.Group, r.Resource.Resource, r.Verb, r.Namespace == "", !slices.Contains(dry, r)})
		}
		data, err := json.Marshal(entry)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, `  "`+kind.Name+`": `+string(data))
		rows = append(rows, []string{golden.Code(kind.Name), summarize(dry), summarize(slices.DeleteFunc(live, func(r cluster.Right) bool { return slices.Contains(dry, r) }))})
	}
	golden.File(t, "charts/gleaner/files/kinds.json", []byte("{\n"+strings.Join(lines, ",\n")+"\n}\n"))
	golden.Section(t, "docs/permissions.md", "rights", golden.Table(rows))
}

// summarize gives "VERB, VERB `RESOURCE`; ...".
func summarize(rights []cluster.Right) string {
	var resources []string
	verbs := map[string][]string{}
	for _, r := range rights {
		name := r.Resource.String()
		if verbs[name] == nil {
			resources = append(resources, name)
		}
		verbs[name] = append(verbs[name], r.Verb)
	}
	for i, name := range resources {
		resources[i] = strings.Join(verbs[name], ", ") + " " + golden.Code(name)
	}
	return strings.Join(resources, "; ")
}
