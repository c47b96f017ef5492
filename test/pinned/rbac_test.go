package pinned

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"gleaner/test/chart"
)

func TestRBACRulesOfTheChart(t *testing.T) {
	t.Parallel()
	cases := []string{
		"{}", "{dryRun: false}", "{dryRun: false, namespaces: [a, b], kinds: [job, pv]}",
		"{namespaces: [a], namespaceSelector: team}",
		"{dryRun: false, events: none, leaderElection: {enabled: false}}", "{adopt: true}", "{adopt: true, dryRun: false}",
		"{kinds: [job], convention: funnel}", "{kinds: [secret], convention: funnel}",
		"{kinds: [job], missingServiceTTL: 1h}",
		"{kinds: [role, rolebinding, pv, pvc, service, mpijob]}",
		"{dryRun: false, kinds: [run], customKinds: [{name: run, apiVersion: example.com/v1, kind: Run, resource: runs}]}",
	}
	for name := range strings.SplitSeq(strings.TrimPrefix(everyKind, "--kinds="), ",") {
		cases = append(cases, "{dryRun: false, events: none, leaderElection: {enabled: false}, kinds: ["+name+"]}")
	}
	var text strings.Builder
	for _, values := range cases {
		fmt.Fprintln(&text, "#", values)
		for _, role := range chart.All[rbacv1.Role](t, chart.Render(t, values), "Role", "ClusterRole") {
			for _, rule := range role.Rules {
				fmt.Fprintln(&text, cmp.Or(role.Namespace, "cluster"), rule.APIGroups, rule.Resources,
					rule.ResourceNames, rule.Verbs)
			}
		}
	}
	assertPinned(t, "rbac.txt", text.String())
}
