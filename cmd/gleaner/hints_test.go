package main

import (
	"strings"
	"testing"
)

func TestHintIsGivenOnlyIfItIsNear(t *testing.T) {
	for _, args := range [][]string{
		{"pending", "--rule=a"}, {"logs", "--tail=5"}, {"plan", "--tail=5"}, {"check", "--verbose"},
		{"check", "--config", writeFile(t, "schedule: daily")},
	} {
		output, code := call(t, args...)
		if code != 2 || !strings.Contains(output, "unknown") || strings.Contains(output, "did you mean") ||
			strings.Contains(output, "nearest") {
			t.Errorf("%v: exit %d: %s", args, code, output)
		}
	}
	for typed, meant := range map[string]string{
		"kind": "kinds", "dryrun": "dry-run", "succeededTTL": "succeeded-ttl", "namepsace": "namespace",
	} {
		if output, _ := call(t, "check", "--"+typed); !strings.Contains(output, "did you mean --"+meant+"?") {
			t.Errorf("--%s: %s", typed, output)
		}
	}
}

func TestLimitWithoutAGroupNamesGroupBy(t *testing.T) {
	for text, want := range map[string]string{
		"keepAtMost: 5":                                     "--keep-at-most",
		"keepLast: {failed: 1}":                             "--keep-last",
		"rules: [{name: ml, keepAtMost: {failed: 5}}]":      "rule=ml",
		"{keepAtMost: 5, groupBy: a}":                       "",
		"{groupBy: a, rules: [{name: ml, keepAtMost: 5}]}":  "",
		"{keepAtMost: 5, allowOwners: [cronjob]}":           "",
		"{rules: [{name: ml, keepAtMost: 5, groupBy: ml}]}": "",
	} {
		output, code := call(t, "check", "--config", writeFile(t, text))
		if code != 0 || !strings.Contains(output, want) || strings.Contains(output, "--group-by") != (want != "") {
			t.Errorf("%s: exit %d: %s", text, code, output)
		}
	}
}

// YAML takes a no-break space for a letter, so the key would leave the mapping in which it seems to stand.
func TestNoBreakSpaceIsNamedInAConfigAndInAKindFile(t *testing.T) {
	for flag, text := range map[string]string{
		"--config":    "rules:\n- name: a\n\u00a0\u00a0keep: true",
		"--kind-file": "kinds:\n- name: a\n\u00a0\u00a0minTTL: 1h",
	} {
		output, code := call(t, "check", flag, writeFile(t, text))
		if code != 2 || !strings.Contains(output, "values.yaml: line 3, column 1: a no-break space") {
			t.Errorf("%s: exit %d: %s", flag, code, output)
		}
	}
}

func TestConfigPassesOverTheKeysOfASubchart(t *testing.T) {
	if output, code := call(t, "check", "--config", writeFile(t, "{enabled: true, global: {a: b}}")); code != 0 {
		t.Errorf("exit %d: %s", code, output)
	}
}
