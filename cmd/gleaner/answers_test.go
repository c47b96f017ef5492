package main

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gleaner/store"
)

// writeHistory returns the flag for a store with entries of this version, and one of an older.
func writeHistory(t *testing.T) string {
	file := filepath.Join(t.TempDir(), "db")
	db, err := store.Open(file, store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	ml, at := map[string]string{"team": "ml"}, time.Now()
	for _, c := range []struct {
		ref string
		store.Deletion
	}{
		{"a/job/older", store.Deletion{}},
		{"a/job/train", store.Deletion{
			Labels: ml, Pods: new(2), FailureReason: "BackoffLimitExceeded",
			Exit: &store.Exit{Pod: "train-x", Container: "main", ExitCode: 137, Reason: "OOMKilled"},
		}},
		{"b/job/train", store.Deletion{Labels: map[string]string{}, Pods: new(1), FailureReason: "DeadlineExceeded"}},
		{"a/persistentvolumeclaim/erased", store.Deletion{
			Labels: ml, Pods: new(0), ClaimBytes: 1 << 30, FreedBytes: 1 << 30,
		}},
		{"a/persistentvolumeclaim/retained", store.Deletion{Labels: ml, Pods: new(0), ClaimBytes: 4 << 30}},
		{"a/role/$(reboot)", store.Deletion{Labels: ml, Pods: new(0)}},
		{"preview/namespace/preview", store.Deletion{Labels: ml, Pods: new(5),
			Manifest: []byte(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "preview"}}`)}},
	} {
		parts := strings.Split(c.ref, "/")
		at = at.Add(time.Millisecond)
		c.Ref, c.UID, c.At = store.Ref{Namespace: parts[0], Kind: parts[1], Name: parts[2]}, c.ref, at
		db.Complete(c.Deletion)
	}
	if err := errors.Join(db.Flush(), db.Close()); err != nil {
		t.Fatal(err)
	}
	return "--store=" + file
}

func TestHistorySelectsAndSumsUp(t *testing.T) {
	const complete, oom = "complete since", "BackoffLimitExceeded: container main exited with 137 (OOMKilled)"
	const unknown = "could not be applied to 1 entry whose labels were not recorded"
	checkAnswers(t, writeHistory(t), map[string]answer{
		"history": {
			stdout: "Total: 7 objects, 8 Pods, 1.0 GiB freed. That leaves out 4.0 GiB", stderr: "1 entry was recorded without",
		},
		"history job/train":              {stdout: "DeadlineExceeded Total: 2 objects, 3 Pods, 0.0 GiB", stderr: complete},
		"history Jobs Train -n a":        {stdout: oom + " Total: 1 object, 2 Pods", stderr: complete},
		"history pvc":                    {stdout: "Total: 2 objects", stderr: complete},
		"history namespace/preview -n a": {stdout: "Total: 1 object, 5 Pods", stderr: complete},
		"history job -l team=ml":         {stdout: oom + " Total: 1 object", stderr: unknown},
		"history job -l team!=ml":        {stdout: "DeadlineExceeded Total: 1 object", stderr: unknown},
		"history job -l team -o json": {
			stdout: `"totals": { "objects": 1, "pods": 2, "freedGiB": 0, "unknownLabels": 1 }`, stderr: unknown,
		},
		"history job/train -n a -o csv": {stdout: "train-x,,main,137,OOMKilled,2,0,team=ml", stderr: "Total: 1 object"},
		"history job/train --kinds job": {stderr: "not both", code: 2},
		"history train":                 {stderr: "such as job/train", code: 2},
		"history ,":                     {stderr: "name one object as KIND/NAME", code: 2},
		"history job/":                  {stderr: "KIND/NAME", code: 2},
		"history --selector=":           {stderr: "leave the flag out", code: 2},
		"history -l team=a=b":           {stderr: "team=ml", code: 2},

		"explain job/train -n a":    {stdout: "Failure: " + oom + ", in pod/train-x."},
		"explain job/train -n b":    {stdout: "Failure: DeadlineExceeded. No failed Pod of it is known"},
		"show job/train -n a":       {stderr: "Failure, by the history: " + oom, code: 2},
		"explain namespace/preview": {stdout: "Object: namespace/preview Verdict:"},
		"restore namespace/preview": {stdout: "kind: Namespace"},
	})
}

func TestShowReadsTheFailureFromTheManifests(t *testing.T) {
	const job = `{"apiVersion": "batch/v1", "kind": "Job", "status": {"conditions": [
		{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]}}`
	// The Job controller deletes such a Pod, which is restarted in place, when its Job fails.
	const pod = `{"status": {"phase": "Running", "containerStatuses": [
		{"name": "main", "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}]}}`
	const oom = "BackoffLimitExceeded: container main exited with 137 (OOMKilled)"
	const byPolicy = `{"apiVersion": "batch/v1", "kind": "Job", "status": {"conditions": [{"type": "Failed",
		"status": "True", "message": "Container main for pod d/x-0 failed with exit code 42 matching FailJob rule"}]}}`
	url := writeArchive(t, map[string]string{
		"a/job/x/u/archive.json": `{"format": 1, "outcome": "failed",
			"pods": [{"name": "one", "uid": "1"}, {"name": "damaged", "uid": "2"}, {"name": "expired", "uid": "3"}]}`,
		"a/job/x/u/manifest.json": job, "a/job/x/u/pods/one/1/manifest.json": pod,
		"a/job/x/u/pods/damaged/2/manifest.json": "{",
		"b/job/x/u/manifest.json":                job, "b/job/x/u/pods/one/1/manifest.json": pod,
		"c/job/x/u/archive.json": `{"format": 1}`, "c/job/x/u/manifest.json": job,
		"d/job/x/u/manifest.json": byPolicy, "d/job/x/u/pods/one/1/manifest.json": pod,
	})
	for _, source := range sourcesOf(t, url) {
		checkAnswers(t, source, map[string]answer{
			"show -n a":         {stdout: "failed whole u " + oom},
			"show -n b":         {stdout: "failed not-whole u " + oom},
			"show -n a -o json": {stdout: `"exit": { "pod": "one", "container": "main", "exitCode": 137,`},
			"show job/x -n a":   {stdout: "kind: Job", stderr: "Failure: " + oom + ", in pod/one."},
			"show job/x -n d":   {stdout: "kind: Job", stderr: "Failure: container main exited with 42."},
			"show job/x -n c":   {stdout: "kind: Job", stderr: "Failure: BackoffLimitExceeded. No failed Pod of it is known"},
		})
	}
}

func TestReleaseVariableYieldsToFlagsAndSaysSo(t *testing.T) {
	const used, ignored = "using the release ops/gleaner, which $GLEANER_RELEASE names", "names, because --"
	const refused = "cannot be used while $GLEANER_RELEASE is set"
	stored := writeHistory(t)
	t.Setenv(releaseVariable, " ops/gleaner\n")
	for line, want := range map[string]string{
		"status": used, "pause": used, "history --kinds job -l team": used, "plan -n a -o markdown --by-label team": used,
		"explain job/x -n a": used, "show": used,
		"history " + stored: ignored + "store", "show --archive file:///absent": ignored + "archive",
		"plan --kinds job": "--kinds " + refused, "plan -l team=ml": "--selector " + refused,
		"explain job/x --failed-ttl 1h": used, "plan --diff absent.yaml": ignored + "diff", "survey": "",
		"plan --config absent.yaml":      ignored + "config",
		"status --release other/gleaner": "", "check": "", "run --store " + t.TempDir() + "/db": "", "version": "",
	} {
		output, _ := call(t, strings.Fields(line)...)
		if !strings.Contains(output, want) || strings.Contains(output, releaseVariable) != (want != "") {
			t.Errorf("%s must say %q, but says:\n%s", line, want, output)
		}
	}
	t.Setenv(releaseVariable, "")
	if output, code := call(t, "pause"); code != 2 || !strings.Contains(output, "$GLEANER_RELEASE") {
		t.Errorf("exit %d: %s", code, output)
	}
	t.Setenv(releaseVariable, "gleaner")
	if output, code := call(t, "status"); code != 2 || !strings.Contains(output, `$GLEANER_RELEASE is "gleaner"`) {
		t.Errorf("exit %d: %s", code, output)
	}
	if output, code := call(t, "check"); code != 0 {
		t.Errorf("check reads the variable: %s", output)
	}
}

func TestReportRefusesWhatItWouldIgnore(t *testing.T) {
	checkAnswers(t, "--strict", map[string]answer{
		"plan --by-label team":                {stderr: "add -o markdown", code: 2},
		"plan -o markdown --by-label team=ml": {stderr: "such as team", code: 2},
		"plan -o markdown --all":              {stderr: "no --all", code: 2},
	})
}

func TestCompletionWithoutACluster(t *testing.T) {
	stored, archived := writeHistory(t), "--archive="+mixedArchive(t)
	for line, want := range map[string]string{
		"logs jobs":                           "jobset/ :6",
		"history sv":                          "svc/ :6",
		"restore secr":                        ":6",
		"plan --kinds job,servicea":           "job,serviceaccount :4",
		"history " + stored + " job/":         "job/older job/train :4",
		"explain " + stored + " -n b jobs t":  "train :4",
		"explain " + stored + " -n b job/o":   ":4",
		"restore " + stored + " namespace/":   "namespace/preview :4",
		"history " + stored + " role/":        ":4",
		"logs " + archived + " -n a job/":     "job/good job/running :4",
		"show " + archived + " -n a,":         "a,b a,c :4",
		"history " + stored + " job/train/x/": ":4",
	} {
		var out, errs strings.Builder
		command, rest, _ := strings.Cut(line, " ")
		args := append([]string{"__complete", command, "--kubeconfig", t.TempDir() + "/absent"}, strings.Fields(rest)...)
		execute(t.Context(), args, &out, &errs)
		if got := strings.Join(strings.Fields(out.String()), " "); got != want {
			t.Errorf("%s offers %q, and not %q", line, got, want)
		}
	}
}
