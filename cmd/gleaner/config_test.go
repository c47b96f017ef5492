package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"gleaner/internal/config/duration"
	"gleaner/internal/policy"
	"gleaner/test/chart"
)

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "values.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestConfigMistakeNamesItsLineAndItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"kinds: [job]\nsuceededTTL: 1h":                       "line 2: suceededTTL: unknown key; the nearest is succeededTTL",
		"persistence: {enable: true}":                         "the nearest is persistence.enabled",
		"failedTTL: 3600":                                     "line 1: failedTTL",
		"failedTTL: 1h\nfailedTTL: 2h":                        "line 2: failedTTL: it is given twice",
		"namespaces:":                                         "write [] for all",
		"maxTTL: 0":                                           "maxTTL",
		"dryRun: maybe":                                       "true or false",
		"namespaces: ['']":                                    "namespaces",
		"selector: !keep":                                     "in quotes",
		"extraArgs: [--succeede-ttl=1h]":                      "did you mean --succeeded-ttl?",
		"rules: [{keep: true}]":                               "give the rule a name",
		"rules: [{name: a}, {name: a}]":                       "an earlier rule",
		"rules: [{name: a, match: {}}]":                       "rules[0].match: it is empty",
		"rules: [{name: a, match: {selector: ''}}]":           "rules[0].match.selector: it is empty",
		"rules: [{name: a, match: {namespaces: []}}]":         "rules[0].match.namespaces: it is empty",
		"rules: [{name: a, namespaces: [b]}]":                 "it belongs under match",
		"rules: [{name: a, allowOwners: [CronJob.batch]}]":    "only the top level",
		"{keepLast: 3, rules: [{name: a, keepAtMost: 2}]}":    "cannot be below",
		"rules: [" + strings.Repeat("{name: a},", 1001) + "]": "more than 1000",
		"failedTTL: 1h\n#" + strings.Repeat("x", 1<<20):       "1 MiB",
	} {
		if output, code := call(t, "check", "--config", writeFile(t, text)); code != 2 || !strings.Contains(output, want) {
			t.Errorf("%.80s: exit %d: %s", text, code, output)
		}
	}
}

func TestFlagReplacesATopLevelConfigValueButNeverARules(t *testing.T) {
	path := writeFile(t, `
succeededTTL: 1 day
failedTTL: 2 weeks
excludeNamespaces: [a]
managedMarkers: [example.com/a]
image: {tag: only-for-the-chart}
extraArgs: [--orphan-grace=2h, --store=/in/the/pod]
rules:
  - {name: ml, succeededTTL: 3d, keepLast: {failed: 3}}
`)
	f := parse(t, "--config", path, "--succeeded-ttl=1h", "--failed-ttl=5h", "--exclude-namespace=b", "--managed-marker=example.com/b")
	markers, ml := fmt.Sprint(f.reader.Markers), f.rules.Named[0]
	for name, ok := range map[string]bool{
		"the flag wins":       f.rules.SucceededTTL == time.Hour,
		"the rule wins":       ml.SucceededTTL == 3*duration.Day && ml.KeepLast == policy.PerOutcome{Failed: 3},
		"the rule follows":    ml.FailedTTL == 5*time.Hour && ml.OrphanGrace == 2*time.Hour,
		"exclusions add up":   slices.Contains(f.rules.Excluded, "a") && slices.Contains(f.rules.Excluded, "b"),
		"markers add up":      strings.Contains(markers, "example.com/a") && strings.Contains(markers, "example.com/b"),
		"the Pod's own paths": f.flags.Lookup("store").Value.String() != "/in/the/pod",
		"spelled-out units":   parse(t, "--config", path).rules.FailedTTL == 14*duration.Day,
	} {
		if !ok {
			t.Errorf("%s: %+v", name, f.rules)
		}
	}
}

func TestConfigIsADryRunUnlessItSaysOtherwise(t *testing.T) {
	for text, want := range map[string]string{"": "true", "kinds: [job]": "true", "dryRun:": "true", "dryRun: false": "false", "dryRun: No": "false"} {
		if got := parse(t, "--config", writeFile(t, text)).flags.Lookup("dry-run").Value.String(); got != want {
			t.Errorf("%q: --dry-run is %s", text, got)
		}
	}
}

func TestConfigMeansWhatTheChartMakesOfIt(t *testing.T) {
	for _, path := range []string{"../../charts/gleaner/values.yaml", "../../test/chart/testdata/everything.yaml"} {
		values, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		fromFile, fromChart := parse(t, "--config", path), parse(t, argsOutsideThePod(t, chart.Render(t, string(values)))...)
		fromFile.flags.VisitAll(func(flag *pflag.Flag) {
			isPodOnly := slices.ContainsFunc(podOnlyPrefixes, func(prefix string) bool { return strings.HasPrefix(flag.Name, prefix) })
			// A list can be given in several pieces, so the lists are compared below, as they were understood.
			own, isOwn := flag.Value.(*value)
			if want := fromChart.flags.Lookup(flag.Name).Value.String(); !isPodOnly && (!isOwn || !own.isList) && flag.Value.String() != want {
				t.Errorf("%s: --%s is %q, and the chart passes %q", path, flag.Name, flag.Value, want)
			}
		})
		describe := func(f *runFlags) (text string) {
			for _, s := range f.rules.AllSettings() {
				text += fmt.Sprintf("%+v\n", *s)
			}
			return text + fmt.Sprint(f.rules.Kinds.Names(), f.rules.Namespaces, f.rules.Excluded, f.rules.AllowOwners, len(f.rules.Links), f.reader.Markers, f.reader.Selector)
		}
		if got, want := describe(fromFile), describe(fromChart); got != want {
			t.Errorf("%s gives\n%s\nand the chart gives\n%s", path, got, want)
		}
	}
}

func TestMistypedFlagGetsASuggestion(t *testing.T) {
	if output, code := call(t, "plan", "--succeede-ttl=1h"); code != 2 || !strings.Contains(output, "did you mean --succeeded-ttl?") {
		t.Errorf("exit %d: %s", code, output)
	}
}
