package chart

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"gleaner/test/process"
)

func TestEachAlertFiresStaysQuietAndHasARunbook(t *testing.T) {
	alerts, dir := Alerts(t), t.TempDir()
	rules, marshalErr := yaml.Marshal(map[string]any{"groups": []any{map[string]any{"name": "gleaner", "rules": alerts}}})
	cases, casesErr := os.ReadFile("testdata/alerts_test.yaml")
	runbook, runbookErr := os.ReadFile("../../docs/operations/runbook.md")
	promtool, toolErr := process.Tool(t.Context(), "promtool")
	var parsed struct {
		Tests []struct {
			Cases []struct {
				Name     string `json:"alertname"`
				Expected []any  `json:"exp_alerts"`
			} `json:"alert_rule_test"`
		}
	}
	if err := errors.Join(marshalErr, casesErr, runbookErr, toolErr, yaml.Unmarshal(cases, &parsed),
		os.WriteFile(filepath.Join(dir, "rules.yaml"), rules, 0o600),
		os.WriteFile(filepath.Join(dir, "test.yaml"), cases, 0o600)); err != nil {
		t.Fatal(err)
	}
	if output, err := process.Run(t.Context(), promtool, "test", "rules", filepath.Join(dir, "test.yaml")); err != nil {
		t.Errorf("%s%v", output, err)
	}

	fires, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range parsed.Tests {
		for _, c := range test.Cases {
			fires[c.Name] = fires[c.Name] || len(c.Expected) > 0
			quiet[c.Name] = quiet[c.Name] || len(c.Expected) == 0
		}
	}
	for _, a := range alerts {
		if documented := strings.Contains(string(runbook), "\n## "+a.Alert+"\n"); !fires[a.Alert] || !quiet[a.Alert] ||
			!documented {
			t.Errorf("%s: a case that fires: %v; a quiet one: %v; a section in the runbook: %v", a.Alert, fires[a.Alert],
				quiet[a.Alert], documented)
		}
	}
}

func TestValuesSetWhatIsUnusual(t *testing.T) {
	for values, want := range map[string][]string{
		"unusualFloor: 2000000, unusualFactor: 7": {"> 2000000\n", "<= 7\n"},
		"unusualFloor: 0":                         {"> 0\n", "<= 3\n"},
		// An upgrade with --reuse-values lacks the keys, as null does.
		"unusualFloor: null, unusualFactor: null": {"> 50 #", "<= 3 #"},
	} {
		var matching []string
		for _, a := range Alerts(t, values) {
			if strings.Contains(a.Expr, want[0]) && strings.Contains(a.Expr, want[1]) {
				matching = append(matching, a.Alert)
			}
		}
		if !slices.Equal(matching, []string{"GleanerChangeHoldLarge", "GleanerManyDeletions"}) {
			t.Errorf("with %s, %q are in %v", values, want, matching)
		}
	}
}
