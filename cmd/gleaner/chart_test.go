package main

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/cluster"
	"gleaner/internal/controller/events"
	"gleaner/internal/kinds"
	"gleaner/test/chart"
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
		if !flag.Changed && !slices.Contains([]string{"once", "all-namespaces", "as", "as-group"}, flag.Name) {
			t.Errorf("no value of the chart sets --%s", flag.Name)
		}
	})
}

func TestChartDefaultsAreTheFlagsDefaults(t *testing.T) {
	// These are the only flags for which the chart, on purpose, passes something other than the flag's default.
	onPurpose := map[string]string{
		"dry-run": "true", "store": "/var/lib/gleaner/gleaner/gleaner.db",
		"release-port": "9477", "leader-elect": "true", "leader-elect-resource-name": "gleaner", "leader-elect-resource-namespace": "ops",
	}
	run, _, _ := newRoot().Find([]string{"run"})
	for _, arg := range chart.Render(t, "").Args(t)[1:] {
		name, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		if want := cmp.Or(onPurpose[name], run.Flag(name).DefValue); value != want {
			t.Errorf("the chart passes %s, want the value %q", arg, want)
		}
	}
}

// argsOutsideThePod returns the release's flags, with copies of the files that its Pod would mount.
func argsOutsideThePod(t *testing.T, release chart.Release) []string {
	args := release.Args(t)[1:]
	for _, m := range chart.All[corev1.ConfigMap](t, release, "ConfigMap") {
		for name, text := range m.Data {
			for i := range args {
				args[i] = strings.Replace(args[i], "/etc/gleaner/"+name, writeFile(t, text), 1)
			}
		}
	}
	return args
}

func permissions(t *testing.T, args ...string) []cluster.Permission {
	f := parse(t, args...)
	config := f.config
	config.Policy, config.Events, config.EventsChosen = &f.rules, events.Level(f.events), true
	if f.election.on {
		config.Election = &f.election.config
	}
	return config.Permissions(true)
}

func TestChartGrantsExactlyThePermissionsInUse(t *testing.T) {
	cases := []string{
		"", "dryRun: false", "{dryRun: false, namespaces: [a, ' B ', ops]}", "{namespaces: [a], namespaceSelector: team}",
		"{dryRun: false, leaderElection: {enabled: false}}", "leaderElection: {resourceName: lock, resourceNamespace: locks}",
		"{dryRun: false, events: none}", "adopt: true", "{adopt: true, dryRun: false}", "{kinds: [job], convention: funnel}", "{kinds: [secret], convention: funnel}",
		"{kinds: [job], missingServiceTTL: 1h}", "{kinds: [job], missingServiceTTL: ' Never'}", "kinds: [pv, pvc, role, rolebinding, service, mpijob]",
		"{dryRun: false, kinds: [Runs], customKinds: [{name: run, apiVersion: example.com/v1, kind: Run, resource: runs, succeeded: {condition: Done}, failed: {condition: Failed}}]}",
		"{kinds: [sa], customKinds: [{name: sa, apiVersion: example.com/v1, kind: Run, resource: runs, succeeded: {condition: Done}, failed: {condition: Failed}}]}",
		"{dryRun: false, kinds: [job, wf, cm], notice: 1 day}", "notice: 1h", "{dryRun: false, notice: 0m}", "{dryRun: false, rules: [{name: a, notice: 1h}]}",
		"{kinds: [job], rules: [{name: a, stuckTTL: 1h}, {name: b, missingServiceTTL: 1h}]}",
		"guardKinds: [none]", "{guardKinds: [Secrets, netpol], namespaces: [a]}", "{kinds: [endpointslice, job], guardKinds: [pv]}", "allowOwners: [cronjob, JobSet.jobset.x-k8s.io]",
		"links: [a=wf, 'b=Pod:c', d=mpijob]", "{kinds: [job], links: [a=wf]}", "{kinds: [pvc, secret, cm, pod], convention: [tekton, 'arc,spark']}", "{kinds: [job], stuckTTL: 1h}",
		"{dryRun: false, kinds: [rt], links: [a=run], customKinds: [{name: route, shortNames: [rt], apiVersion: a.b/v1, kind: Route, resource: routes, companion: true}, " +
			"{name: run, apiVersion: example.com/v1, kind: Run, resource: runs, succeeded: {condition: Done}, failed: {condition: Failed}}]}",
		"{dryRun: false, kinds: [limitrange], customKinds: [{name: limitrange, apiVersion: v1, kind: LimitRange, resource: limitranges, companion: true}]}",
		"{kinds: [rayjob], customKinds: [{name: ray, apiVersion: ray.io/v1, kind: RayJob, resource: rayjobs, succeeded: {condition: Done}, failed: {condition: Failed}}]}",
		"{kinds: [jobset], customKinds: [{name: jobset, apiVersion: example.com/v1, kind: Run, resource: runs, succeeded: {condition: Done}, failed: {condition: Failed}}]}",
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
					permission := cluster.Permission{Verb: verb, Resource: schema.GroupResource{Group: rule.APIGroups[0], Resource: rule.Resources[0]}, Namespace: role.Namespace}
					permission.Name = strings.Join(rule.ResourceNames, ",")
					granted = append(granted, permission.String())
				}
			}
		}
		for _, permission := range permissions(t, argsOutsideThePod(t, release)...) {
			needed = append(needed, permission.String())
		}
		slices.Sort(granted)
		slices.Sort(needed)
		if diff := gocmp.Diff(needed, granted); diff != "" {
			t.Errorf("%q: -needed +granted: %s", values, diff)
		}
	}
}
