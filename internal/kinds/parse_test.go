package kinds

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"gleaner/test/golden"
)

func spark(t testing.TB) string {
	data, err := os.ReadFile("testdata/spark.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func read(t *testing.T, text string) (Set, error) {
	path := filepath.Join(t.TempDir(), "kinds.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	all, err := ReadFile(path)
	return all.Where(func(k *Kind) bool { return !Builtin().Has(k) }), err
}

func TestFileAsPeopleSaveItReadsAsACleanOne(t *testing.T) {
	clean, state := spark(t), Path{"status", "applicationState", "state"}
	want := Set{{
		Name: "sparkapplication", Kind: "SparkApplication", Group: "sparkoperator.k8s.io", Version: "v1beta2", Resource: "sparkapplications", Rule: WorkloadRule,
		Custom: &Custom{
			Succeeded: Test{Field: state, Values: []string{"COMPLETED"}}, Failed: Test{Field: state, Values: []string{"FAILED"}},
			FinishTime: Path{"status", "terminationTime"}, OwnTTL: Path{"spec", "timeToLiveSeconds"},
		},
	}}
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + clean)) {
		wide = binary.LittleEndian.AppendUint16(wide, unit)
	}
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "UTF-16": string(wide), "no last newline": strings.TrimSpace(clean),
		"CRLF":            strings.ReplaceAll(clean, "\n", " \r\n"),
		"empty documents": "---\n# ours\n---\n" + clean + "---\n",
		"letter case":     strings.NewReplacer("ownTTL", "OwnTtl", "kinds:", "Kinds:", ": sparkapplication", ": SparkApplication").Replace(clean),
		"loose values":    strings.NewReplacer("[FAILED]", `" FAILED "`, ": status.", ": .status.").Replace(clean),
	} {
		got, err := read(t, text)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
	if got, err := read(t, clean+"---\n"+strings.ReplaceAll(clean, "spark", "other")); err != nil || len(got) != 2 {
		t.Errorf("two documents gave %v, %v", got.Names(), err)
	}
}

func TestMistakeNamesTheEntryAndTheField(t *testing.T) {
	const entry = `entry 1 ("sparkapplication")`
	for _, test := range []struct{ old, new, want string }{
		{"ownTTL", "ttl", `line 13, ` + entry + `: unknown key "ttl"`},
		{"values: [FAILED]", "value: [FAILED]", entry + `, failed: unknown key "value"`},
		{"[FAILED]", "[]", entry + ", failed.values: it is empty"},
		{"[FAILED]", "FAILED, KILLED", entry + ", failed.values: expected one value"},
		{"      values: [FAILED]", "      condition: Failed", entry + ", failed: give either"},
		{"    resource: sparkapplications\n", "", entry + ", resource: it is missing"},
		{"    finishTime: status.terminationTime\n", "", entry + ", finishTime: it is needed"},
		{"status.terminationTime", "metadata.creationTimestamp", entry + ", finishTime: metadata"},
		{"spec.timeToLiveSeconds", "spec.ttl[0]", entry + ", ownTTL: expected"},
		{"spec.timeToLiveSeconds", "", entry + ", ownTTL: expected"},
		{"    kind:", "    Resource: x\n    kind:", entry + ", resource: it is given twice"},
		{"/v1beta2", "", entry + ", apiVersion: expected"},
		{"sparkoperator.k8s.io", "apps", entry + ", apiVersion: apps is part of Kubernetes"},
		{"name: sparkapplication", "name: jobs", "name: jobs is taken by jobs.batch"},
		{"sparkoperator.k8s.io/v1beta2\n    kind: SparkApplication\n    resource: sparkapplications", "ray.io/v2\n    kind: RayJob\n    resource: rayjobs", "already the kind rayjob"},
		{"kinds:", "workloads:", `unknown key "workloads"`},
		{"    kind:", "\tkind:", "line "},
		{spark(t), "# nothing\n", "defines no kind"},
		{"kinds:", strings.Repeat("#\n", 1<<19) + "kinds:", "larger than 1 MiB"},
	} {
		if _, err := read(t, strings.Replace(spark(t), test.old, test.new, 1)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(spark(f)))
	f.Add(workloadsYAML)
	f.Add([]byte("kinds: &a [*a, {succeeded: &b {onlyIf: *b}}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		set, err := parse(data, Default())
		if err != nil {
			return
		}
		for _, k := range set {
			found, _ := Default().With(set...).Find(k.Name)
			if !found.Has(k) || len(found.Names()) != 1 || k.Group == "" || (k.Custom.Failed.Condition == "") == (k.Custom.Failed.Values == nil) {
				t.Errorf("accepted %+v with %+v", k, k.Custom)
			}
		}
	})
}

func TestGeneratedWorkloads(t *testing.T) {
	path := func(p Path) string { return golden.Code(strings.Join(p, ".")) }
	var describe func(Test) string
	describe = func(test Test) string {
		text := golden.Code(test.Condition)
		if test.Field != nil {
			text = path(test.Field) + " is " + golden.Code(test.Values...)
		}
		if test.OnlyIf != nil {
			text += " and " + describe(*test.OnlyIf)
		}
		return text
	}
	rows := [][]string{{"Kind", "API version", "Succeeded", "Failed", "Own TTL"}}
	for _, k := range embedded() {
		rows = append(rows, []string{golden.Code(k.Name), golden.Code(k.APIVersion()), describe(k.Custom.Succeeded), describe(k.Custom.Failed), path(k.Custom.OwnTTL)})
	}
	golden.Section(t, "docs/systems.md", "workloads", golden.Table(rows))
	golden.Section(t, "docs/systems.md", "example", "```yaml\n"+spark(t)+"```\n")
}
