package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gleaner/internal/admin"
	"gleaner/internal/archive"
	"gleaner/internal/archive/sink"
	"gleaner/internal/kinds"
	"gleaner/internal/report"
	"gleaner/store"
)

// callApart is call with standard output and standard error kept apart.
func callApart(t *testing.T, source, line string) (stdout, stderr string, code int) {
	var out, errs strings.Builder
	args := append(strings.Fields(line), source, "--kubeconfig", filepath.Join(t.TempDir(), "absent"))
	code = execute(t.Context(), args, &out, &errs)
	return out.String(), errs.String(), code
}

// writeArchive returns the URL of an archive that holds the files.
func writeArchive(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		file := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	return "file://" + dir
}

// mixedArchive has a workload in each state. Those without a time of their own are the newest.
func mixedArchive(t *testing.T) string {
	const index = `{"format": 1, "outcome": %q, "finishedAt": "2020-01-%02dT00:00:00Z",
		"archivedAt": "2020-02-01T00:00:00Z"}`
	const job = `{"apiVersion": "batch/v1", "kind": "Job", "status": {"conditions": [
		{"type": %q, "status": "True", "lastTransitionTime": "2020-01-%02dT00:00:00Z"}]}}`
	return writeArchive(t, map[string]string{
		"a/job/good/u/archive.json":                fmt.Sprintf(index, "succeeded", 4),
		"b/workflow/bad/u/archive.json":            fmt.Sprintf(index, "failed", 2),
		"b/job/released/u/archive.json":            `{"format": 1, "archivedAt": "2020-03-01T00:00:00Z"}`,
		"b/job/released/u/manifest.json":           fmt.Sprintf(job, "Failed", 3),
		"c/job/damaged/u/archive.json":             `{"form`,
		"c/job/damaged/u/manifest.json":            fmt.Sprintf(job, "Complete", 1),
		"a/job/running/u/manifest.json":            `{"apiVersion": "batch/v1", "kind": "Job"}`,
		"a/job/running/u/pods/one/1/manifest.json": `{"kind": "Pod", "metadata": {"name": "one"}}`,
		"a/job/running/u/pods/one/1/main.0.log":    "first\n",
		"a/job/running/u/pods/two/2/manifest.json": `{"kind": "Pod", "metadata": {"name": "two"}}`,
		"_audit/job/not-a-workload/u/archive.json": fmt.Sprintf(index, "failed", 9),
	})
}

// sourcesOf returns a flag that reads an archive directly, and one that asks a daemon over the API that --release uses.
func sourcesOf(t *testing.T, url string) []string {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	parsed, err := sink.ParseURL(url)
	must(err)
	opened, err := archive.Open(t.Context(), parsed)
	must(err)
	file := filepath.Join(t.TempDir(), "db")
	db, err := store.Open(file, store.Options{})
	must(err)
	t.Cleanup(func() { _ = db.Close() })
	stop, err := (&admin.Server{Store: db, Known: kinds.Builtin(), Archive: opened}).Serve(t.Context(), file)
	must(err)
	t.Cleanup(stop)
	return []string{"--archive=" + url, "--store=" + file}
}

func TestShowListsNewestFirst(t *testing.T) {
	for _, source := range sourcesOf(t, mixedArchive(t)) {
		for args, want := range map[string]string{
			"":                                 "running good released bad damaged",
			"-A":                               "running good released bad damaged",
			"-n b,a":                           "running good released bad",
			"-n absent":                        "",
			"Jobs -n b":                        "released",
			"--outcome failed":                 "released bad",
			"--outcome unknown":                "running",
			"--since 2020-01-03":               "running good released",
			"--since 1h":                       "running",
			"job -n a,c --outcome succeeded":   "good damaged",
			"--since 2020-01-03T00:00:01Z -nb": "",
		} {
			stdout, stderr, code := callApart(t, source, "show -o json "+args)
			var list struct{ Items []report.Archived }
			err := json.Unmarshal([]byte(stdout), &list)
			var names []string
			for _, item := range list.Items {
				names = append(names, item.Name)
			}
			if strings.Join(names, " ") != want || list.Items == nil || code != 0 || err != nil {
				t.Errorf("%s %s lists %v, and not %q: exit %d, %v: %s", source, args, names, want, code, err, stderr)
			}
		}
	}
}

// answer is what a command line must print, with each run of white space as one space.
type answer struct {
	stdout, stderr string
	code           int
}

func checkAnswers(t *testing.T, source string, answers map[string]answer) {
	t.Helper()
	has := func(got, want string) bool {
		return strings.Contains(strings.Join(strings.Fields(got), " "), want) && (got == "") == (want == "")
	}
	for line, want := range answers {
		stdout, stderr, code := callApart(t, source, line)
		if !has(stdout, want.stdout) || !has(stderr, want.stderr) || code != want.code {
			t.Errorf("%s %s must give %+v, but gives exit %d:\n%s\n%s", line, source, want, code, stdout, stderr)
		}
	}
}

func TestShowAndLogsAnswerForEveryState(t *testing.T) {
	const notWhole = "not whole yet"
	for _, source := range sourcesOf(t, mixedArchive(t)) {
		checkAnswers(t, source, map[string]answer{
			"show -n a":         {stdout: "a job running unknown not-whole u 2020-01-04T00:00:00Z a job good succeeded whole u"},
			"show -n c":         {stdout: "damaged succeeded unreadable", stderr: "archive.json: it is damaged"},
			"show -n b -o csv":  {stdout: "exitReason 2020-01-03T00:00:00Z,b,job,released,u,failed,whole,"},
			"show -n b -o yaml": {stdout: "name: released namespace: b outcome: failed state: whole"},
			"show -n d -o yaml": {stdout: "items: []"},
			"show train":        {stdout: "TIME", stderr: "write KIND/NAME"},

			"show job/running -n a":                   {stdout: "kind: Job", stderr: notWhole},
			"show job running -n a -o json":           {stdout: `"kind": "Job"`, stderr: notWhole},
			"show job/running -n a --pod two":         {stdout: "kind: Pod metadata: name: two", stderr: notWhole},
			"show job/running -n a --pod typo":        {stderr: "its Pods are one, two", code: 1},
			"show job/good -n a --pod typo":           {stderr: "nor any other Pod", code: 1},
			"logs job/running -n a":                   {stdout: "first", stderr: notWhole},
			"logs job/running -n a --uid u --pod one": {stdout: "first", stderr: notWhole},
			"logs job/running -n a --pod two":         {stderr: `no log of the Pod "two" has been saved`, code: 1},
			"logs job/running -n a --pod typo":        {stderr: "its Pods are one, two", code: 1},
			"logs job/running -n a -c typo":           {stderr: "it has main", code: 1},
			"logs job/running -n a --uid typo":        {stderr: "the UIDs are u", code: 1},
			"logs job/good -n a":                      {stderr: "no Pods left", code: 1},
		})
	}
}

func TestShowWithoutAManifestNamesThePods(t *testing.T) {
	url := writeArchive(t, map[string]string{"a/job/x/u/pods/one/1/main.0.log": "first"})
	checkAnswers(t, "--archive="+url, map[string]answer{
		"show job/x -n a": {stderr: "no manifest of the workload; its Pods, for --pod, are one", code: 1},
		"show":            {stdout: "a job x unknown not-whole u"},
	})
}

func TestShowReadsTheArchiveOfTheReleasedVersion(t *testing.T) {
	dir, err := filepath.Abs("../../internal/archive/testdata/v1")
	if err != nil {
		t.Fatal(err)
	}
	checkAnswers(t, "--archive=file://"+dir, map[string]answer{
		"show":                                  {stdout: "2030-01-31T10:00:00Z batch job train unfinished whole u1"},
		"show job/train -n batch":               {stdout: "kind: Job"},
		"show job/train -n batch --pod train-x": {stderr: `no manifest of the Pod "train-x"`, code: 1},
		"logs job/train -n batch --pod train-x": {stdout: "out of memory"},
	})
}

func TestShowRefusesWhatItWouldIgnore(t *testing.T) {
	checkAnswers(t, "--archive=file://"+t.TempDir()+"/absent", map[string]answer{
		"show --pod a":                {stderr: "--pod needs one workload", code: 2},
		"show job --uid a":            {stderr: "--uid needs one workload", code: 2},
		"show job/a --pod=":           {stderr: "--pod is empty", code: 2},
		"show job/a --since 1h":       {stderr: "--since is only for the list", code: 2},
		"show job/a --outcome failed": {stderr: "--outcome is only for the list", code: 2},
		"show job/a -o csv":           {stderr: "yaml or json", code: 2},
		"show job/":                   {stderr: "KIND/NAME", code: 2},
		"show --outcome bad":          {stderr: "succeeded, failed", code: 2},
		"show secret":                 {stderr: "only workloads", code: 2},
		"show":                        {stderr: "cannot list", code: 1},
		"show -n a":                   {stderr: "cannot list", code: 1},
	})
	checkAnswers(t, "--store="+t.TempDir()+"/absent", map[string]answer{"show": {stderr: "--archive URL", code: 2}})
}

func TestTextFromTheArchiveStaysTextInAList(t *testing.T) {
	url := writeArchive(t, map[string]string{
		"a/job/=1+1/u/archive.json":       `{"format": 1, "outcome": "\u001b[2J\n\t"}`,
		"a/job/%1B%5B2J/u/archive.json":   "\x1b[2J",
		"a/job/raw\x1b[2J/u/archive.json": `{"format": 1}`,
	})
	for _, format := range []string{"table", "csv", "json", "yaml"} {
		stdout, stderr, code := callApart(t, "--archive="+url, "show -o "+format)
		if strings.ContainsAny(stdout+stderr, "\x1b\t") || !strings.Contains(stdout, "=1+1") || code != 0 ||
			strings.Contains(stdout, ",=") {
			t.Errorf("%s: exit %d: %q %q", format, code, stdout, stderr)
		}
	}
}
