package kinds

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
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
	all, _, err := ReadFile(path)
	if err == nil {
		err = all.Compile()
	}
	return all.Where(func(k *Kind) bool { return !Builtin().Has(k) }), err
}

func TestFileAsPeopleSaveItReadsAsACleanOne(t *testing.T) {
	clean, state := spark(t), Path{"status", "applicationState", "state"}
	want := Set{{
		Name: "sparkapplication", Kind: "SparkApplication", Group: "sparkoperator.k8s.io", Version: "v1beta2",
		Resource: "sparkapplications",
		// The entry takes the place of the built-in kind, and so gets its short name and its Pods.
		Aliases: []string{"sparkapp"}, Category: WorkloadCategory, CRD: true, FromFile: true, Format: Unstructured,
		NotRestorable: workloadNotRestorable,
		Pods:          SparkApplication().Pods,
		Workload: &Workload{
			Succeeded: Test{Field: state, Values: []string{"COMPLETED"}}, Failed: Test{Field: state, Values: []string{"FAILED"}},
			FinishTime: Source{Field: Path{"status", "terminationTime"}},
			OwnTTL:     Source{Field: Path{"spec", "timeToLiveSeconds"}},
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
		"letter case": strings.NewReplacer("ownTTL", "OwnTtl", "kinds:", "Kinds:", ": sparkapplication",
			": SparkApplication").Replace(clean),
		"loose values": strings.NewReplacer("[FAILED]", `" FAILED "`, ": status.", ": .status.").Replace(clean),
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
		{"kinds:", strings.Replace(spark(t), "name: spark", "name: other", 1) + "---\nkinds:",
			"already the kind otherapplication"},
		{"      values: [FAILED]", "      cel: 'true'", entry + ", failed: give either"},
		{"spec.timeToLiveSeconds", "{cel: ''}", entry + ", ownTTL.cel: expected"},
		{"spec.timeToLiveSeconds", "{cel: 'object.spec.'}", "line 13, " + entry + ", ownTTL.cel: ERROR"},
		{"spec.timeToLiveSeconds", "{cel: 'spec.ttl'}",
			"line 13, " + entry + ", ownTTL.cel: ERROR: <input>:1:1: undeclared reference to 'spec'"},
		{"spec.timeToLiveSeconds", `{cel: "'1h'"}`, "gives string, but must give seconds"},
		{"spec.timeToLiveSeconds", `{cel: "duration('1 day')"}`, "invalid duration"},
		{"spec.timeToLiveSeconds", `{cel: "` + strings.Repeat("1+", 10_000) + `1"}`, "size exceeds limit"},
		{"status.terminationTime", "{cel: optional.of(1)}",
			"line 12, " + entry + ", finishTime.cel: the expression gives optional_type(int)"},
		{"ownTTL: spec.timeToLiveSeconds", `minTTL: {cel: "true ? 'never' : 1"}`, "wrap one result in dyn()"},
		{"ownTTL: spec.timeToLiveSeconds", "minTTL: 3600", entry + ", minTTL: a number needs a unit"},
		{"ownTTL: spec.timeToLiveSeconds", "minTTL: 30days", entry + ", minTTL: not a duration"},
		{"ownTTL: spec.timeToLiveSeconds", "holds: [{cel: 'true'}]", entry + ", holds[0].message: it is missing"},
		{"ownTTL: spec.timeToLiveSeconds", "holds: [{cel: '1', message: x}]",
			"holds[0].cel: the expression gives int, but must give a bool"},
		{"ownTTL: spec.timeToLiveSeconds", "holds:\n    - message: x\n      cel: !object.a == false",
			"put the value in quotes"},
		{"kinds:", "workloads:", `unknown key "workloads"`},
		{"    kind:", "\tkind:", "line "},
		{spark(t), "# nothing\n", "defines no kind"},
		{"kinds:", strings.Repeat("#\n", 1<<19) + "kinds:", "larger than 1 MiB"},
	} {
		if _, err := read(t, strings.Replace(spark(t), test.old, test.new, 1)); err == nil ||
			!strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(spark(f)))
	f.Add(workloadsYAML)
	f.Add([]byte(entryFor("run", "example.com/v1",
		"minTTL: {cel: object.?spec.?keep}, holds: [{cel: '1 > 2', message: x}]")))
	f.Add([]byte("kinds: &a [*a, {succeeded: &b {onlyIf: *b}}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		added, _, err := parseBytes(data)
		if err != nil {
			return
		}
		all, _, err := addToBuiltin(added, nil, Builtin())
		if err != nil || all.Compile() != nil {
			return
		}
		for _, k := range all.Where(func(k *Kind) bool { return k.FromFile }) {
			found, _ := all.Find(k.Name)
			test := k.Workload.Failed
			if !found.Has(k) || len(found.Names()) != 1 || k.Group == "" ||
				(test.Condition == "" && test.Values == nil && test.CEL == nil) {
				t.Errorf("accepted %+v with %+v", k, k.Workload)
			}
		}
	})
}

func TestPodsKey(t *testing.T) {
	for text, want := range map[string]string{
		"Owned": "&{[]}", "[{label: a/b}, {label: c, value: .metadata.uid}]": "&{[{a/b metadata.name} {c metadata.uid}]}",
		"a/b": "such as owned", "{label: a=b}": "not a label's key", "{label: a, value: train}": "the field that holds",
		"": "pods",
	} {
		all, err := read(t, "kinds:\n- {name: run, apiVersion: a.b/v1, kind: Run, resource: runs, "+
			"succeeded: {condition: A}, failed: {condition: B}, pods: "+text+"}")
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(all[0].Pods)
		}
		if !strings.Contains(got, want) {
			t.Errorf("pods: %s gives %s, want %s", text, got, want)
		}
	}
}
