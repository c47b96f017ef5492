package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/cluster"
	"gleaner/internal/config"
	"gleaner/internal/daemon"
	"gleaner/internal/kinds"
	"gleaner/test/chart"
)

// differences leaves out what belongs to a release's Pod, and compares kinds by what their names mean.
func differences(a, b *config.Compiled) string {
	describe := func(c *config.Compiled) []string {
		s := c.Config
		s.Files, s.Kinds, s.GuardKinds = nil, c.Policy.Kinds.Names(), c.Policy.Guards.Names()
		r := &s.Run
		r.Store, r.Listen, r.ReleasePort, r.LeaderElect, r.LeaseName, r.LeaseNamespace = "", "", 0, false, "", ""
		r.LeaseDuration, r.RenewDeadline, r.RetryPeriod = 0, 0, 0
		text := fmt.Sprintf("%+v", s)
		for _, rule := range c.Policy.Named {
			text += fmt.Sprintf(" %+v %v %v %v %v", rule.Settings,
				rule.Kinds.Names(), rule.Namespaces, rule.Selector, rule.NamespaceSelector)
		}
		return strings.Fields(text)
	}
	return gocmp.Diff(describe(a), describe(b))
}

// inPod returns what the release's Pod would make of its arguments and its file.
func inPod(t *testing.T, release chart.Release) *config.Compiled {
	t.Helper()
	args, file := release.Args(t)[1:], writeFile(t, release.Config(t))
	for i := range args {
		args[i] = strings.Replace(args[i], "/etc/gleaner-config/values.yaml", file, 1)
	}
	return parse(t, args...)
}

func TestEveryFlagHasAValue(t *testing.T) {
	args := chart.Render(t, "", chart.Everything).Args(t)
	for _, s := range config.Settings() {
		isPassed := slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--"+s.Flag+"=") })
		// A Deployment cannot run once, and customKinds stands for a kind file.
		if (s.Key != "") == isPassed && s.Flag != "once" && s.Flag != "kind-file" {
			t.Errorf("--%s has the key %q; the chart passes it as an argument: %v", s.Flag, s.Key, isPassed)
		}
	}
}

func TestChartDefaultsAreTheFlagsDefaults(t *testing.T) {
	// These are the only flags for which the chart, on purpose, has something other than the flag's default.
	got, want := inPod(t, chart.Render(t, "")), parse(t, "--dry-run", "--change-hold=15m",
		"--store=/var/lib/gleaner/gleaner/gleaner.db",
		"--release-port=9477", "--leader-elect", "--leader-elect-resource-name=gleaner",
		"--leader-elect-resource-namespace=ops")
	if diff := differences(want, got) + gocmp.Diff(want.Run, got.Run); diff != "" {
		t.Errorf("-the flags +the chart:\n%s", diff)
	}
}

func TestOnlyAZeroTurnsTheChartsHoldOff(t *testing.T) {
	const byDefault = 15 * time.Minute
	holds := map[string]time.Duration{"null": byDefault, `""`: byDefault, "0": 0, "0s": 0, "1h": time.Hour}
	for value, want := range holds {
		if got := inPod(t, chart.Render(t, "changeHold: "+value)).Run.ChangeHold; got != want {
			t.Errorf("changeHold: %s gives %v", value, got)
		}
	}
}

func TestConfigMeansWhatTheChartMakesOfIt(t *testing.T) {
	for _, path := range []string{"../../charts/gleaner/values.yaml", "../../test/chart/testdata/everything.yaml"} {
		values, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if diff := differences(parse(t, "--config", path), inPod(t, chart.Render(t, string(values)))); diff != "" {
			t.Errorf("-%s +the chart:\n%s", path, diff)
		}
	}
}

func TestExtraArgsAddToTheValuesInThePod(t *testing.T) {
	c := inPod(t, chart.Render(t, `
selector: team=a
links: [a=job]
namespaces: [a, " "]
extraArgs: [--context, "", -l, tier=b, --link=b=job, --leader-elect-retry-period, 3s, --failed-ttl, 5h]
`, "--set=excludeNamespaces={}"))
	if c.Selector.String() != "team=a,tier=b" || len(c.Policy.Links) != 2 || c.Run.RetryPeriod != 3*time.Second ||
		c.Policy.FailedTTL != 5*time.Hour {
		t.Errorf("got %+v", c.Config)
	}
}

func TestChartGrantsExactlyThePermissionsInUse(t *testing.T) {
	const (
		outcomes = "succeeded: {condition: Done}, failed: {condition: Failed}"
		run      = "apiVersion: example.com/v1, kind: Run, resource: runs, " + outcomes
	)
	cases := []string{
		"",
		"dryRun: false",
		"{dryRun: false, namespaces: [a, ' B ', ops]}",
		"{namespaces: [a], namespaceSelector: team}",
		"{dryRun: false, leaderElection: {enabled: false}}",
		"leaderElection: {resourceName: lock, resourceNamespace: locks}",
		"{dryRun: false, events: none}",
		"tenantReports: true",
		"{dryRun: false, tenantReports: true}",
		"{dryRun: false, tenantReports: true, namespaces: [a, b]}",
		"adopt: true",
		"{adopt: true, dryRun: false}",
		"{kinds: [job], convention: funnel}",
		"{kinds: [secret], convention: funnel}",
		"{kinds: [job], missingServiceTTL: 1h}",
		"{kinds: [job], missingServiceTTL: ' Never'}",
		"kinds: [pv, pvc, role, rolebinding, service, mpijob]",
		"{dryRun: false, kinds: [Runs], customKinds: [{name: run, " + run + "}]}",
		"{kinds: [sa], customKinds: [{name: sa, " + run + "}]}",
		"{dryRun: false, kinds: [job, wf, cm], notice: 1 day}",
		"notice: 1h",
		"{dryRun: false, notice: 0m}",
		"{dryRun: false, rules: [{name: a, notice: 1h}]}",
		"{kinds: [job], rules: [{name: a, stuckTTL: 1h}, {name: b, missingServiceTTL: 1h}]}",
		"guardKinds: [none]",
		"{guardKinds: [Secrets, netpol], namespaces: [a]}",
		"{kinds: [endpointslice, job], guardKinds: [pv]}",
		"allowOwners: [cronjob, JobSet.jobset.x-k8s.io]",
		"links: [a=wf, 'b=Pod:c', d=mpijob]",
		"{kinds: [job], links: [a=wf]}",
		"{kinds: [pvc, secret, cm, pod], convention: [tekton, 'arc,spark']}",
		"{kinds: [job], stuckTTL: 1h}",
		"{dryRun: false, kinds: [rt], links: [a=run], customKinds: [" +
			"{name: route, shortNames: [rt], apiVersion: a.b/v1, kind: Route, resource: routes, companion: true}, " +
			"{name: run, " + run + "}]}",
		"{dryRun: false, kinds: [limitrange], customKinds: [" +
			"{name: limitrange, apiVersion: v1, kind: LimitRange, resource: limitranges, companion: true}]}",
		"{kinds: [rayjob], customKinds: [" +
			"{name: ray, apiVersion: ray.io/v1, kind: RayJob, resource: rayjobs, " + outcomes + "}]}",
		"{kinds: [jobset], customKinds: [{name: jobset, " + run + "}]}",
		"{dryRun: false, kinds: [ns, deploy, sts], notice: 1h, archive: 's3://a'}",
		"{kinds: [job], guardKinds: [none], rules: [{name: a, sidecarTTL: 0s, allowOwners: [cronjob, wf]}]}",
		"{allowOwners: [jobset], rules: [{name: a, allowOwners: CronJob.batch}]}",
		"{dryRun: false, notice: 1h, kinds: [cronjob, rollout], customKinds: [" +
			"{name: cronjob, apiVersion: batch/v1, kind: CronJob, resource: cronjobs, expiryOnly: true}, " +
			"{name: rollout, apiVersion: argoproj.io/v1alpha1, kind: Rollout, resource: rollouts, expiryOnly: true}]}",
	}
	// The chart refuses the kind namespace beside a list of namespaces.
	for _, name := range kinds.Builtin().Without(kinds.Namespace).Names() {
		cases = append(cases, "{dryRun: false, namespaces: [a], kinds: ["+strings.ToUpper(name)+"S]}")
	}
	for _, values := range cases {
		release := chart.Render(t, values)
		var granted, needed []string
		for _, role := range chart.All[rbacv1.Role](t, release, "Role", "ClusterRole") {
			for _, rule := range role.Rules {
				for _, verb := range rule.Verbs {
					resource := schema.GroupResource{Group: rule.APIGroups[0], Resource: rule.Resources[0]}
					permission := cluster.Permission{Verb: verb, Resource: resource, Namespace: role.Namespace}
					permission.Name = strings.Join(rule.ResourceNames, ",")
					granted = append(granted, permission.String())
				}
			}
		}
		for _, permission := range daemon.Permissions(inPod(t, release), true) {
			needed = append(needed, permission.String())
		}
		slices.Sort(granted)
		slices.Sort(needed)
		if diff := gocmp.Diff(needed, granted); diff != "" {
			t.Errorf("%q: -needed +granted: %s", values, diff)
		}
	}
}
