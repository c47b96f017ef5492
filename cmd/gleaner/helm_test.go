package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gleaner/internal/config"
	"gleaner/test/chart"
)

// readBothWays gives the files to --config, and to the real Helm with -f. It fails unless both mean the same.
func readBothWays(t *testing.T, texts ...string) *config.Compiled {
	t.Helper()
	var ours, helms []string
	for _, text := range texts {
		path := writeFile(t, text)
		ours, helms = append(ours, "--config", path), append(helms, "--values", path)
	}
	c := parse(t, ours...)
	// This is the one key whose absence means something else to the chart than to gleaner.
	if c.DescribeHold() == "the default" {
		c.Run.ChangeHold = 15 * time.Minute
	}
	if diff := differences(c, inPod(t, chart.Render(t, "", helms...))); diff != "" {
		t.Errorf("%q: -gleaner +Helm:\n%s", texts, diff)
	}
	return c
}

func TestFilesAreMergedAsHelmMergesThem(t *testing.T) {
	const rules = "rules: [{name: a, keep: true}, {name: b, failedTTL: 1h}]"
	for _, files := range [][]string{
		{"{failedTTL: 1h, succeededTTL: 2h, dryRun: false}", "failedTTL: 3h", ""},
		{"{excludeNamespaces: [a], managedMarkers: [a]}", "{excludeNamespaces: [b], managedMarkers: []}"},
		{rules, "rules: [{name: b}]"},
		{rules, "failedTTL: 2h"},
		{rules, "rules: null"},
		{"{failedTTL: 1h, selector: a, guardKinds: [none]}", "{failedTTL: ~, selector: '', guardKinds: null}"},
		{"keepLast: {succeeded: 1, failed: 2}", "keepLast: {failed: 3}", "keepLast: {}"},
		{"keepLast: {succeeded: 1, failed: 2}", "keepLast: {failed: null}"},
		{"keepLast: {succeeded: 1}", "keepLast: 5", "keepLast: {failed: 3}"},
		{"keepLast: {succeeded: 1}", "keepLast:", "keepLast: {failed: 3}"},
		{"{namespaces: null, selector: off, failedTTL: soon}", "{namespaces: [a], selector: b, failedTTL: 1h}"},
		{"extraArgs: [--failed-ttl=1h, -l, a]", "{failedTTL: 2h, extraArgs: [-l, b]}"},
		{"failedTTL: 1h\n---\nsucceededTTL: 2h", "persistence: {size: 2Gi}"},
		{"rules: [&a {name: a, failedTTL: 1h}, {<<: *a, name: b}]"},
	} {
		// A name would go into the path of t.TempDir, and Helm splits a path at its commas.
		t.Run("", func(t *testing.T) {
			t.Parallel()
			readBothWays(t, files...)
		})
	}
}

func TestMistakeNamesTheFileThatHoldsIt(t *testing.T) {
	other := writeFile(t, "{succeededTTL: 1h, keepLast: {succeeded: 1}}")
	for text, want := range map[string]string{
		"\nfailedTTL: soon":                           ", line 2: failedTTL",
		"\nfaildTTL: 1h":                              ", line 2: faildTTL",
		"keepLast:\n  failed: many":                   ", line 2: keepLast",
		"rules:\n- name: a\n  keep: maybe":            ", line 3: rules[0].keep",
		"\nextraArgs: [--workers=0]":                  ", line 2: extraArgs",
		"\ncustomKinds: [{name: a}]":                  ": customKinds: line 2",
		"\nkeepAtMost: 010":                           ", line 2: keepAtMost: Helm reads 010 as the octal number 8",
		"rules:\n- &a {name: a}\n- {name: b, <<: *a}": ", line 3: in Helm this << replaces",
		"adopt: false\r---\rrules: [{name: a}]":       ", line 2: Helm passes over",
		"customKinds:\n- succeeded: {is: [Yes]}":      ", line 2: customKinds[0].succeeded.is[0]: Helm reads Yes",
	} {
		path := writeFile(t, text)
		for _, args := range [][]string{
			{"check", "--config", path, "--config", other},
			{"explain", "job/a", "--config", other, "--config", path},
			{"plan", "--config", other, "--diff", path, "--diff", other},
		} {
			if output, code := call(t, args...); code != 2 || !strings.Contains(output, path+want) {
				t.Errorf("%q, %s: exit %d: %s", text, args[0], code, output)
			}
		}
	}
}

func TestWhatHelmDoesNotReadAsTextIsRefusedByBoth(t *testing.T) {
	cases := []string{"extraArgs: [--exclude-namespace, 010]", "dryRun: 'false'", "dryRun: 0", "dryRun: f"}
	for _, word := range strings.Fields("off No y ON true 010 007 08 1e3 0x1f 0o17 0b11 1_000 123 1.0 -0") {
		cases = append(cases, "rules: [{name: a, match: {namespaces: [b, "+word+"]}}]")
	}
	for _, place := range []string{
		"namespaces: [%s]", "excludeNamespaces: [%s]", "selector: %s", "namespaceSelector: %s", "groupBy: %s",
		"managedMarkers: [%s]", "rules: [{name: %s}]", "rules: [{name: a, groupBy: %s}]",
		"rules: [{name: a, match: {namespaces: %s}}]", "rules: [{name: a, match: {selector: %s}}]",
		"rules: [{name: a, match: {namespaceSelector: %s}}]",
	} {
		cases = append(cases, fmt.Sprintf(place, "off"), fmt.Sprintf(place, "010"))
	}
	for _, text := range cases {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			key, _, _ := strings.Cut(text, ":")
			if _, err := load("--config", writeFile(t, "\n"+text)); !strings.Contains(fmt.Sprint(err), "line 2: "+key) ||
				!strings.Contains(fmt.Sprint(err), "quotes") {
				t.Errorf("%s: gleaner: %v", text, err)
			}
			_, err := chart.Try(t, text)
			if message := fmt.Sprint(err); !strings.Contains(message, "must be text") && !strings.Contains(message, "schema") {
				t.Errorf("%s: the chart: %v", text, err)
			}
		})
	}
}

func TestOddSpellingsMeanWhatTheyDoToHelm(t *testing.T) {
	const texts = `["off", 'no', "y", "010", "007", "1e3", "0x1f", "123", "null", !!str 08, oN, 2024-01-01, 1e, 0x]`
	readBothWays(t, "{namespaces: "+texts+", rules: [{name: '010', match: {namespaces: "+texts+", selector: 'on'}}]}")
	readBothWays(t, "{deleteBudget: 1e3, deleteRate: .5, workers: 0x10, keepLast: {failed: 007}, succeededTTL: 00, "+
		"archiveMaxLog: 1_000_000, rules: [{name: a, keepAtMost: 1e2, keep: on, archiveKept: N}]}")
	readBothWays(t, "customKinds: [{name: a, apiVersion: a.b/v1, kind: A, resource: as, companion: yes}]")
	for word, want := range map[string]bool{"no": false, "N": false, "OFF": false, "yes": true, "y": true, "On": true} {
		if got := readBothWays(t, "dryRun: "+word).Run.DryRun; got != want {
			t.Errorf("dryRun: %s is %v", word, got)
		}
	}
}
