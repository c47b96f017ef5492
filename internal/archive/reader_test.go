package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gleaner/internal/archive/sink"
	"gleaner/internal/kinds"
)

var train = Workload{Namespace: "batch", Kind: "job", Name: "train"}

// written returns an archive that holds the files below a folder, and the archive's own folder on disk.
func written(t *testing.T, folder string, files map[string]string) (*Archive, string) {
	dir := t.TempDir()
	for name, content := range files {
		file := filepath.Join(dir, folder, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	return open(t, dir), dir
}

func createdOn(day int) string {
	return fmt.Sprintf(`{"metadata": {"creationTimestamp": "2020-01-%02dT00:00:00Z"},
		"spec": {"initContainers": [{"name": "setup"}], "containers": [{"name": "main"}]}}`, day)
}

// watchedSink records what is opened, and fails the names that start with refused.
type watchedSink struct {
	sink.Sink
	refused string

	mu         sync.Mutex
	opened     []string
	now, most  int
	hasMissing bool
}

func (s *watchedSink) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	s.mu.Lock()
	s.opened, s.now, s.most = append(s.opened, name), s.now+1, max(s.most, s.now+1)
	s.mu.Unlock()
	// The wait lets the reads overlap.
	time.Sleep(time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now--
	if s.refused != "" && strings.HasPrefix(name, s.refused) {
		return nil, fs.ErrPermission
	}
	file, err := s.Sink.Open(ctx, name)
	s.hasMissing = s.hasMissing || errors.Is(err, fs.ErrNotExist)
	return file, err
}

func watch(a *Archive) *watchedSink {
	watched := &watchedSink{Sink: a.Sink}
	a.Sink = watched
	return watched
}

func TestLogsAreFoundInEveryStateOfAFolder(t *testing.T) {
	const indexOfA = `{"format": 1, "pods": [{"name": "a", "uid": "1", "createdAt": "2020-01-02T00:00:00Z", "final": %t}],
		"logs": [{"pod": "a", "podUID": "1", "container": "main", "file": "f", "note": "from the workload"}]}`
	for name, c := range map[string]struct {
		files         map[string]string
		filter        LogFilter
		want, warning string
	}{
		"only log files": {
			files: map[string]string{"pods/a/1/main.2.log": "two", "pods/a/1/main.10.log": "ten"}, want: "ten",
		},
		"the previous run": {
			files:  map[string]string{"pods/a/1/main.9.log": "nine", "pods/a/1/main.10.log": "ten"},
			filter: LogFilter{Previous: true}, want: "nine",
		},
		"the order of manifests": {
			files: map[string]string{
				"pods/a/1/manifest.json": createdOn(2), "pods/a/1/main.0.log": "third",
				"pods/b/2/manifest.json": createdOn(1), "pods/b/2/main.0.log": "second", "pods/b/2/setup.0.log": "first",
			},
			want: "first second third",
		},
		"the order and the notes of the Pods' indexes": {
			files: map[string]string{
				"pods/a/1/logs.json": `{"createdAt": "2020-01-02T00:00:00Z", "logs": [{"container": "z", "file": "f"},
					{"container": "y", "file": "f"}, {"container": "x", "note": "never ran"}]}`,
				"pods/b/2/logs.json": `{"createdAt": "2020-01-01T00:00:00Z", "logs": [{"container": "z", "file": "f"}]}`,
				"pods/a/1/z.0.log":   "second", "pods/a/1/y.0.log": "third", "pods/b/2/z.0.log": "first",
			},
			want: "first second third", warning: "never ran",
		},
		"a log that is newer than its Pod's index": {
			files: map[string]string{
				"pods/a/1/logs.json":  `{"logs": [{"container": "main", "file": "f"}]}`,
				"pods/a/1/main.0.log": "old", "pods/a/1/main.1.log": "new",
			},
			want: "new",
		},
		"a damaged index of a Pod": {
			files: map[string]string{"pods/a/1/logs.json": `{"lo`, "pods/a/1/main.0.log": "log"},
			want:  "log", warning: "logs.json: it is damaged",
		},
		"an index that speaks for another Pod": {
			files: map[string]string{
				"pods/a/1/logs.json":  `{"logs": [{"pod": "b", "podUID": "2", "container": "main", "file": "f"}]}`,
				"pods/a/1/main.0.log": "own", "pods/b/2/main.0.log": "other",
			},
			filter: LogFilter{Pod: "a"}, want: "own",
		},
		"Pods that are newer than the workload's index": {
			files: map[string]string{
				IndexFile: fmt.Sprintf(indexOfA, true), "pods/a/1/main.0.log": "second",
				"pods/a/1/logs.json":     "A final Pod's index is not read.",
				"pods/b/2/manifest.json": createdOn(3), "pods/b/2/main.0.log": "third",
				"pods/c/3/manifest.json": createdOn(1), "pods/c/3/main.0.log": "first",
			},
			want: "first second third", warning: "from the workload",
		},
		"a Pod that has ended since the workload's index": {
			files: map[string]string{
				IndexFile: fmt.Sprintf(indexOfA, false), "pods/a/1/main.0.log": "log",
				"pods/a/1/logs.json": `{"logs": [{"container": "main", "file": "f", "note": "from the Pod", "final": true}]}`,
			},
			want: "log", warning: "from the Pod",
		},
		"a new Pod beside an index without Pods": {
			files: map[string]string{
				IndexFile:                `{"format": 1, "logs": [{"pod": "b", "podUID": "2", "container": "main", "file": "f"}]}`,
				"pods/b/2/manifest.json": createdOn(2), "pods/b/2/main.0.log": "second",
				"pods/a/1/manifest.json": createdOn(1), "pods/a/1/main.0.log": "first",
			},
			want: "first second",
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, _ := written(t, "batch/job/train/u1", c.files)
			watched := watch(a)
			found, err := a.Find(t.Context(), train)
			if err != nil {
				t.Fatal(err)
			}
			if found.Whole != (c.files[IndexFile] != "") || found.Whole == slices.Contains(found.Notes, notWholeNote) {
				t.Errorf("found %+v", found)
			}
			var out strings.Builder
			var warnings []string
			err = a.WriteLogs(t.Context(), found, c.filter, &out, func(w string) { warnings = append(warnings, w) })
			isHeading := func(line string) bool { return strings.HasPrefix(line, "==>") }
			logs := slices.DeleteFunc(strings.Split(out.String(), "\n"), isHeading)
			if got := strings.Join(logs, " "); got != c.want || err != nil {
				t.Errorf("the logs are %q, and not %q: %v", got, c.want, err)
			}
			if len(warnings) != min(len(c.warning), 1) || !strings.Contains(fmt.Sprint(warnings), c.warning) {
				t.Errorf("the warnings are %q, and not %q", warnings, c.warning)
			}
			if watched.hasMissing {
				t.Errorf("a file was opened that no list has shown: %v", watched.opened)
			}
		})
	}
}

func TestWorkloadThatWasCreatedLastIsChosenWholeOrNot(t *testing.T) {
	for name, other := range map[string]struct{ file, content, want string }{
		"later":             {ManifestFile, createdOn(3), "begun"},
		"the same second":   {ManifestFile, createdOn(2), "begun"},
		"earlier":           {ManifestFile, createdOn(1), "whole"},
		"no manifest":       {"pods/a/1/main.0.log", "", "begun"},
		"a broken manifest": {ManifestFile, "{", "begun"},
		"a partial file":    {".partial-x", "", "whole"},
		"a foreign file":    {"notes.txt", "", "whole"},
	} {
		a, _ := written(t, "batch/job/train", map[string]string{
			"whole/" + IndexFile: `{"format": 1, "createdAt": "2020-01-02T00:00:00Z"}`, "begun/" + other.file: other.content,
		})
		if found, err := a.Find(t.Context(), train); err != nil || found.UID != other.want {
			t.Errorf("%s: found %+v: %v", name, found, err)
		}
	}
}

func TestLastPodOfANameIsChosen(t *testing.T) {
	a, _ := written(t, "batch/job/train/u1/pods/a", map[string]string{
		"1/manifest.json": createdOn(1), "2/manifest.json": createdOn(3), "3/manifest.json": createdOn(2),
	})
	found, err := a.Find(t.Context(), train)
	if err != nil {
		t.Fatal(err)
	}
	var warning string
	manifest, err := a.PodManifest(t.Context(), found, "a", func(w string) { warning = w })
	if string(manifest) != createdOn(3) || !strings.Contains(warning, "3 Pods") || err != nil {
		t.Errorf("the manifest is %s, with the warning %q: %v", manifest, warning, err)
	}
}

func list(t *testing.T, a *Archive, filter ListFilter) (rows []Summary, warnings []string, err error) {
	err = a.List(t.Context(), filter, kinds.Builtin(),
		func(s Summary) { rows = append(rows, s) }, func(w string) { warnings = append(warnings, w) })
	return rows, warnings, err
}

func TestOutcomeIsDerivedFromTheManifestIfTheIndexLacksIt(t *testing.T) {
	const job = `{"apiVersion": "batch/v1", "kind": "Job", "status": {"conditions": [{"type": %q, "status": "True"}]}}`
	const workflow = `{"apiVersion": "argoproj.io/%s", "kind": "Workflow",
		"metadata": {"labels": {"workflows.argoproj.io/completed": "true"}}, "status": {"phase": "Failed"}}`
	for _, c := range []struct {
		kind, manifest  string
		whole, notWhole Outcome
	}{
		{"job", fmt.Sprintf(job, "Complete"), Succeeded, Succeeded},
		{"job", fmt.Sprintf(job, "Failed"), Failed, Failed},
		{"job", fmt.Sprintf(job, "Suspended"), Unfinished, UnknownOutcome},
		{"pod", `{"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Failed"}}`, Failed, Failed},
		{"workflow", fmt.Sprintf(workflow, "v1alpha1"), Failed, Failed},
		{"workflow", fmt.Sprintf(workflow, "v9"), UnknownOutcome, UnknownOutcome},
		{"custom", fmt.Sprintf(job, "Failed"), UnknownOutcome, UnknownOutcome},
	} {
		a, _ := written(t, "batch/"+c.kind+"/train", map[string]string{
			"whole/" + IndexFile: `{"format": 1}`, "whole/" + ManifestFile: c.manifest, "not-whole/" + ManifestFile: c.manifest,
		})
		rows, warnings, err := list(t, a, ListFilter{})
		if len(rows) != 2 || warnings != nil || err != nil {
			t.Fatalf("%+v gives %v, %q, %v", c, rows, warnings, err)
		}
		for _, row := range rows {
			if want := map[State]Outcome{Whole: c.whole, NotWhole: c.notWhole}; row.Outcome != want[State(row.UID)] ||
				row.State != State(row.UID) {
				t.Errorf("%+v gives %+v", c, row)
			}
		}
	}
}

func manyArchived(t *testing.T) (*Archive, string) {
	files := map[string]string{}
	for i := range 200 {
		files[fmt.Sprintf("team-%d/job/run-%d/u/%s", i%10, i, IndexFile)] = `{"format": 1, "outcome": "failed"}`
	}
	return written(t, "", files)
}

func TestListReadsFewFilesAtOnceAndNoneThatAreTooOld(t *testing.T) {
	a, dir := manyArchived(t)
	watched := watch(a)
	rows, _, err := list(t, a, ListFilter{})
	if len(rows) != 200 || len(watched.opened) != 200 || watched.most > readsAtOnce || err != nil {
		t.Errorf("%d rows took %d reads, %d at once: %v", len(rows), len(watched.opened), watched.most, err)
	}
	old, _ := filepath.Glob(dir + "/team-[1-9]/*/*/*/*")
	for _, file := range old {
		if err := os.Chtimes(file, time.Time{}, time.Now().Add(-48*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	watched.opened = nil
	rows, _, err = list(t, a, ListFilter{Since: time.Now().Add(-24 * time.Hour)})
	if len(rows) != 20 || len(watched.opened) != 20 || err != nil {
		t.Errorf("%d recent rows took %d reads: %v", len(rows), len(watched.opened), err)
	}
}

func TestListThatCannotReadAnIndexFails(t *testing.T) {
	a, _ := manyArchived(t)
	watched := watch(a)
	watched.refused = "team-0/job/run-0/"
	rows, warnings, err := list(t, a, ListFilter{Outcome: Failed})
	if len(rows) != 199 || len(warnings) != 1 || !strings.Contains(fmt.Sprint(err), "incomplete") {
		t.Errorf("one refusal gives %d rows, %q and %v", len(rows), warnings, err)
	}
	watched.refused, watched.opened = "team-", nil
	if _, _, err := list(t, a, ListFilter{}); !errors.Is(err, fs.ErrPermission) || len(watched.opened) > 100 {
		t.Errorf("a sink that refuses everything gets %d reads, and gives %v", len(watched.opened), err)
	}
}
