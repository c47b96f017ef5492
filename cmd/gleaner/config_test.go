package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gleaner/internal/config"
	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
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
		"kinds: [job]\nsuceededTTL: 1h": "line 2: suceededTTL: unknown key; the nearest is succeededTTL",

		"persistence: {enable: true}":                 "the nearest is persistence.enabled",
		"failedTTL: 1M":                               "30d for a month",
		"deleteRate: 0":                               "deleteRate",
		"archive: /var/archive":                       "file:///",
		"{kinds: [job], adopt: true}":                 "must hold service",
		"failedTTL: [1h, 2h]":                         "not a list",
		"keepLast: {faild: 1}":                        "the nearest is keepLast.failed",
		"rules: [{name: a, keep: }]":                  "rules[0].keep: it is empty",
		"rules: [{name: a, match: {kinds: [x]}}]":     "unknown kind",
		"failedTTL: 3600":                             "line 1: failedTTL",
		"failedTTL: 1h\nfailedTTL: 2h":                "line 2: failedTTL: it is given twice",
		"namespaces:":                                 "write [] for all",
		"maxTTL: 0":                                   "maxTTL",
		"dryRun: maybe":                               "true or false",
		"namespaces: ['']":                            "namespaces",
		"selector: !keep":                             "in quotes",
		"extraArgs: [--succeede-ttl=1h]":              "did you mean --succeeded-ttl?",
		"rules: [{keep: true}]":                       "give the rule a name",
		"rules: [{name: a}, {name: a}]":               "an earlier rule",
		"rules: [{name: a, match: {}}]":               "rules[0].match: it is empty",
		"rules: [{name: a, match: {selector: ''}}]":   "rules[0].match.selector: it is empty",
		"rules: [{name: a, match: {namespaces: []}}]": "rules[0].match.namespaces: it is empty",
		"rules: [{name: a, namespaces: [b]}]":         "it belongs under match",
		"rules: [{name: a, guardKinds: [none]}]":      "only the top level",
		"rules: [{name: a, maxAge: 1h}]":              "rules[0].maxAge: it deletes running work, so match.selector must",
		"rules: [{name: a, match: {selector: 'a!=b,!c'}, maxAge: 1h}]": "must require a label",
		"rules: [{name: a, match: {selector: a}, maxAge: 0s}]":         "longer than 0",
		"rules: [{name: a, match: {annotations: {a: }}}]":              "rules[0].match.annotations.a: it is empty",
		"rules: [{name: a, match: {annotations: {a: true}}}]":          "put it in quotes",
		"rules: [{name: a, match: {annotations: {}}}]":                 "rules[0].match.annotations",
		"rules: [{name: a, managedMarkers: [typo-]}]":                  "rules[0].managedMarkers: \"typo\" is not a marker",
		"maxAge: 1h":                     "unknown key",
		"sidecarContainers: ['*']":       "not a container's name",
		"{kinds: [pod], sidecarTTL: 1h}": "must hold job",
		"{kinds: [namespace], guardKinds: [pod, service, pvc, pv, cm]}": "cannot leave out secret",
		"{keepLast: 3, rules: [{name: a, keepAtMost: 2}]}":              "cannot be below",
		"rules: [" + strings.Repeat("{name: a},", 1001) + "]":           "more than 1000",
		"extraArgs: [" + strings.Repeat("-la,", 2001) + "]":             "more than 2000",
		"managedMarkers: [" + strings.Repeat("a,", 1001) + "]":          "at most 1000 markers",
		"failedTTL: 1h\n#" + strings.Repeat("x", 1<<20):                 "1 MiB",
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
	f := parse(t, "--config", path, "--succeeded-ttl=1h", "--failed-ttl=5h", "--exclude-namespace=b",
		"--managed-marker=example.com/b")
	markers, ml := fmt.Sprint(f.Reader.Markers), f.Policy.Named[0]
	for name, ok := range map[string]bool{
		"the flag wins":       f.Policy.SucceededTTL == time.Hour,
		"the rule wins":       ml.SucceededTTL == 3*duration.Day && ml.KeepLast == policy.PerOutcome{Failed: 3},
		"the rule follows":    ml.FailedTTL == 5*time.Hour && ml.OrphanGrace == 2*time.Hour,
		"exclusions add up":   slices.Contains(f.Policy.Excluded, "a") && slices.Contains(f.Policy.Excluded, "b"),
		"markers add up":      strings.Contains(markers, "example.com/a") && strings.Contains(markers, "example.com/b"),
		"the Pod's own paths": f.Run.Store != "/in/the/pod",
		"spelled-out units":   parse(t, "--config", path).Policy.FailedTTL == 14*duration.Day,
	} {
		if !ok {
			t.Errorf("%s: %+v", name, f.Policy)
		}
	}
}

func TestConfigIsADryRunUnlessItSaysOtherwise(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "kinds: [job]": true, "dryRun:": true, "dryRun: false": false, "dryRun: No": false,
	} {
		if got := parse(t, "--config", writeFile(t, text)).Run.DryRun; got != want {
			t.Errorf("%q: --dry-run is %v", text, got)
		}
	}
}

func TestEmptyConfigValueIsAbsentUnlessThatWouldWidenTheScope(t *testing.T) {
	absent := parse(t, "--config", writeFile(t, "{guardKinds: [], selector: '', failedTTL: '', namespaces: [], links: }"))
	if diff := differences(parse(t, "--config", writeFile(t, "")), absent); diff != "" {
		t.Errorf("-an empty file +empty values:\n%s", diff)
	}
	for _, text := range []string{"kinds: []", "kinds: ''", "namespaces: ''", "excludeNamespaces: ['']"} {
		if _, err := load("--config", writeFile(t, text)); err == nil || !strings.Contains(err.Error(), "it is empty") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestDefaultKindsAreThoseThatThePolicyAndTheManualTakeForTheDefault(t *testing.T) {
	p, guards := parse(t).Policy, kinds.Builtin().AlwaysGuarded().With(kinds.DefaultGuards()...)
	if !slices.Equal(p.Kinds, kinds.Default()) || !slices.Equal(p.Guards.Names(), guards.Names()) {
		t.Errorf("the kinds are %v, and the guards %v", p.Kinds.Names(), p.Guards.Names())
	}
}

func TestEmptyConfigPathIsNoLiveRun(t *testing.T) {
	for _, path := range []string{"", " "} {
		if output, code := call(t, "check", "--config", path); code != 2 || !strings.Contains(output, "name a file") {
			t.Errorf("%q: exit %d: %s", path, code, output)
		}
	}
}

func TestCustomKindCannotTakeADefaultGuardsPlace(t *testing.T) {
	c := parse(t, "--config", writeFile(t,
		"customKinds: [{name: pv, apiVersion: example.com/v1, kind: View, resource: views, companion: true}]"))
	if !c.Policy.Guards.Has(kinds.PV) {
		t.Errorf("the guards are %v", c.Policy.Guards.Names())
	}
}

func TestExtraArgsCanDrainButCannotWidenTheNamespaces(t *testing.T) {
	c := parse(t, "--config", writeFile(t, "{namespaces: [a], extraArgs: [--once, -A]}"))
	if !c.Run.Once || c.Run.Listen != "" || c.Policy.CoversNamespace("b") {
		t.Errorf("got %+v", c.Config)
	}
}

// A duration without a default would be 0, which for a TTL means now.
func TestEveryDurationHasADefault(t *testing.T) {
	run, _, _ := newRoot().Find([]string{"run"})
	for _, s := range config.Settings() {
		if flag := run.Flag(s.Flag); flag.Value.Type() == "duration" && flag.DefValue == "" {
			t.Errorf("--%s has no default", s.Flag)
		}
	}
}

func TestMistypedFlagGetsASuggestion(t *testing.T) {
	if output, code := call(t, "plan", "--succeede-ttl=1h"); code != 2 ||
		!strings.Contains(output, "did you mean --succeeded-ttl?") {
		t.Errorf("exit %d: %s", code, output)
	}
}
