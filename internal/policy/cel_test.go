package policy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gleaner/internal/kinds"
	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

// withBuilds enables the kind of the manual's CEL example.
// Each pair of arguments is a key of its entry and the expression to use there.
func withBuilds(t *testing.T, replacements ...string) func(*flags) {
	example, err := os.ReadFile("../kinds/testdata/cel.yaml")
	text := string(example)
	for i := 0; i < len(replacements); i += 2 {
		before, rest, _ := strings.Cut(text, replacements[i]+":")
		upToCEL, rest, _ := strings.Cut(rest, "cel: ")
		_, after, _ := strings.Cut(rest, "\n")
		text = fmt.Sprintf("%s%s:%scel: %q\n%s", before, replacements[i], upToCEL, replacements[i+1], after)
	}
	if err != nil {
		t.Fatal(err)
	}
	return withKindFile(t, text)
}

func withKindFile(t *testing.T, text string) func(*flags) {
	path := filepath.Join(t.TempDir(), "kinds.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	all, _, err := kinds.ReadFile(path)
	if err == nil {
		err = all.Compile()
	}
	if err != nil {
		t.Fatal(err)
	}
	return func(c *flags) { c.Policy.Kinds = all }
}

func build(succeeded string) *unstructured.Unstructured { return f.Build("x", succeeded, ago(day)) }

func TestCELSaysWhetherAndWhenAWorkloadFinished(t *testing.T) {
	example := withBuilds(t)
	run(t, []row{
		{name: "True", objects: given(build("True")), want: succeeded, flags: example},
		{name: "False", objects: given(build("False")), want: failed, flags: example},
		{name: "Unknown", objects: given(build("Unknown")), want: "keep unfinished", flags: example},
		{name: "no status", objects: given(f.CIBuild.New("x")), want: "keep unfinished", flags: example},
		{name: "null status", objects: given(f.Set(f.CIBuild.New("x"), "status", "null")), want: "keep unfinished",
			flags: example},
		{name: "only the other test lacks a field", objects: given(build("True")), want: succeeded,
			flags: withBuilds(t, "failed", "object.status.failures > 0")},
		{name: "onlyIf lacks a field", objects: given(build("True")), want: "keep unfinished",
			flags: withKindFile(t, `kinds: [{name: build, apiVersion: ci.example.com/v1, kind: Build, resource: builds,
			succeeded: {cel: "true", onlyIf: {cel: "object.status.result == 'ok'"}},
			failed: {cel: "false"}, finishTime: status.completionTime}]`)},
		{name: "both tests pass", objects: given(build("True")), want: failed, flags: withBuilds(t, "failed", "true")},
		{name: "timestamp", objects: given(build("True")), want: "wait succeeded 1h0m0s",
			flags: withBuilds(t, "finishTime", "timestamp(object.status.completionTime) + duration('1h')")},
		{name: "no finish time", objects: given(build("True")), want: "keep no-finish-time",
			flags: withBuilds(t, "finishTime", "object.status.?endTime")},
		{name: "finish time is the epoch", objects: given(build("True")), want: "keep no-finish-time",
			flags: withBuilds(t, "finishTime", "timestamp(0)")},
	})
}

func TestFieldsSayWhetherAndWhenAWorkloadFinished(t *testing.T) {
	example, err := os.ReadFile("../kinds/testdata/fields.yaml")
	if err != nil {
		t.Fatal(err)
	}
	renders := withKindFile(t, string(example))
	render := func(phase, spec string) []f.Object {
		return given(f.Parse(fmt.Sprintf(`{apiVersion: media.example.com/v1, kind: Render, metadata: {name: x},
			spec: {%s}, status: {state: {phase: %s}, endTime: %s}}`, spec, phase, f.Time(ago(day)))))
	}
	run(t, []row{
		{name: "Done", objects: render("Done", ""), want: succeeded, flags: renders},
		{name: "Cancelled", objects: render("Cancelled", ""), want: failed, flags: renders},
		{name: "Running", objects: render("Running", ""), want: unfinished, flags: renders},
		{name: "own TTL", objects: render("Failed", "ttlSeconds: 86400"), want: "wait own-ttl 5m0s", flags: renders},
	})
}

func TestFailingExpressionKeeps(t *testing.T) {
	const costly = "lists.range(2000).all(a, lists.range(2000).all(b, a + b >= 0))"
	var rows []row
	for _, test := range []struct{ key, expression, says string }{
		{"failed", "object.status.completionTime > 1", "failed: no such overload"},
		{"failed", "object.status.conditions[3].status == 'True'", "out of bounds"},
		{"failed", costly, "cost limit"},
		{"failed", "size(lists.range(100000).distinct()) == 0", "cost limit"},
		{"succeeded", "object.status.completionTime", "must be a bool"},
		{"finishTime", "object.status.endTime", "finishTime: no such key: endTime"},
		{"finishTime", "object.kind", `the string \"Build\"`},
		{"ownTTL", "object.spec.ttlSeconds", "no such key"},
		{"ownTTL", "dyn('never')", "must be seconds"},
		{"ownTTL", "-1", "cannot be negative"},
		{"minTTL", "'soon'", "must be seconds"},
		{"minTTL", "0.0 / 0.0", "must be seconds"},
		{"holds", "object.metadata.labels.upload == 'pending'", "holds[0]: no such key"},
		{"holds", "dyn(null)", "null"},
	} {
		// Not even gleaner/ttl gets such an object deleted.
		rows = append(rows, row{name: test.key + " " + test.expression, objects: given(ttl(build("True"), "0")),
			want: "keep bad-expression", says: test.says, flags: withBuilds(t, test.key, test.expression)})
	}
	run(t, rows)
}

func TestCELTTLs(t *testing.T) {
	example, twoDays := withBuilds(t), withBuilds(t, "minTTL", "2 * 86400")
	release := func() *unstructured.Unstructured { return f.Set(build("True"), "spec.release", "true") }
	namespace := func(ttl string) f.Object { return f.Annotated(f.Namespace("batch"), "gleaner/succeeded-ttl", ttl) }
	run(t, []row{
		{name: "own TTL in seconds", objects: given(f.Set(build("False"), "spec.ttlSeconds", "86400")),
			want: "wait own-ttl 5m0s", flags: example},
		{name: "own TTL is null", objects: given(f.Set(build("False"), "spec.ttlSeconds", "null")), want: failed,
			flags: example},
		{name: "own TTL as a duration", objects: given(build("False")), want: "wait own-ttl 1h5m0s",
			flags: withBuilds(t, "ownTTL", "duration('25h')")},
		{name: "own TTL of centuries", objects: given(build("False")), want: "keep own-ttl",
			flags: withBuilds(t, "ownTTL", "1e30")},

		{name: "minTTL below the flag", objects: given(build("False")), want: failed, says: "--failed-ttl", flags: twoDays},
		{name: "minTTL above the flag", objects: given(build("True")), want: "wait succeeded 24h0m0s", says: "minTTL",
			flags: twoDays},
		{name: "minTTL above the Namespace's", objects: given(build("True"), namespace("1h")), want: "wait succeeded 24h0m0s",
			flags: twoDays},
		{name: "minTTL below the Namespace's", objects: given(build("True"), namespace("3d")), want: "wait succeeded 48h0m0s",
			flags: twoDays},
		{name: "minTTL is never", objects: given(release()), want: "keep succeeded", says: "never", flags: example},
		{name: "gleaner/ttl wins over minTTL", objects: given(ttl(release(), "1d")), want: "delete ttl-mark 0s",
			flags: example},
		{name: "own TTL wins over minTTL",
			objects: given(f.Set(release(), "spec.ttlSeconds", fmt.Sprint((day - 5*time.Minute).Seconds()))),
			want:    "delete own-ttl 0s", flags: example},
	})
}

func TestHoldWinsOverEveryTTL(t *testing.T) {
	example := withBuilds(t)
	upload := func(o *unstructured.Unstructured, state string) f.Object {
		return f.Labelled(o, "ci.example.com/upload", state)
	}
	run(t, []row{
		{name: "held", objects: given(upload(build("True"), "pending")), want: "keep held",
			says: "The build's artifacts have not been uploaded.", flags: example},
		{name: "released", objects: given(upload(build("True"), "done")), want: succeeded, flags: example},
		{name: "gleaner/ttl", objects: given(ttl(upload(build("True"), "pending"), "0")), want: "keep held", flags: example},
		{name: "own TTL", objects: given(upload(f.Set(build("True"), "spec.ttlSeconds", "0"), "pending")), want: "keep held",
			flags: example},
		{name: "unfinished", objects: given(upload(build("Unknown"), "pending")), want: "keep unfinished", flags: example},
	})
}

func TestWorkloadWhosePodsCannotBeFoundIsHeldForItsArchive(t *testing.T) {
	archiving := func(c *flags) {
		withBuilds(t)(c)
		c.ArchiveURL, c.ArchiveOutcomes = "file:///archive", policy.AllOutcomes
	}
	run(t, []row{{"no key pods", given(build("True")), "keep held", "how to find its Pods", archiving}})
}

func TestEntryForABuiltinKindLosesNoProtection(t *testing.T) {
	entry := func(s f.System, more string) func(*flags) {
		name := strings.ToLower(s.Kind)
		return withKindFile(t, fmt.Sprintf("kinds: [{name: %s, apiVersion: %s, kind: %s, resource: %[1]ss, "+
			"succeeded: {condition: Succeeded}, failed: {condition: Failed}, %[4]s}]", name, s.APIVersion, s.Kind, more))
	}
	with := func(field, value string) []f.Object {
		return given(f.Set(f.PyTorchJob.Ended("x", "Succeeded", ago(day)), "spec.runPolicy."+field, value))
	}
	run(t, []row{
		{name: "cleanPodPolicy", objects: with("cleanPodPolicy", "None"), want: "keep keep-pods",
			flags: entry(f.PyTorchJob, "")},
		{name: "long own TTL", objects: with("ttlSecondsAfterFinished", "172800"), want: "wait succeeded 24h0m0s",
			flags: entry(f.PyTorchJob, "")},
		{name: "short own TTL", objects: with("ttlSecondsAfterFinished", "0"), want: succeeded,
			flags: entry(f.PyTorchJob, "")},
		{name: "hold at another version", objects: given(f.MPIJob.Ended("x", "Succeeded", ago(day))), want: "keep held",
			flags: entry(f.MPIJobV2, "holds: [{cel: 'true', message: m}]")},
	})
}
