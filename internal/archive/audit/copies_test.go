package audit

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gleaner/internal/archive/sink"
	"gleaner/internal/report"
	"gleaner/store"
)

// withoutTrail is a sink as a team's credentials see it.
type withoutTrail struct{ sink.Sink }

func (s withoutTrail) Folders(ctx context.Context, name string) ([]string, error) {
	if name == folder {
		return nil, fs.ErrPermission
	}
	return s.Sink.Folders(ctx, name)
}

func (w *world) readCopies(namespaces ...string) (string, report.Coverage) {
	w.Helper()
	var uids []string
	coverage, err := ReadAllowed(w.Context(), withoutTrail{w.sink}, namespaces, slog.New(slog.DiscardHandler),
		time.Time{}, time.Time{}, func(report.Item) bool { return true },
		func(item report.Item) { uids = append(uids, item.UID) })
	w.must(err)
	return strings.Join(uids, " "), coverage
}

// deleteIn records one deletion in each namespace, an hour apart.
func (w *world) deleteIn(t *Trail, namespaces ...string) {
	for _, namespace := range namespaces {
		d := w.deletion(fmt.Sprint(namespace, w.hour))
		d.Namespace = namespace
		t.Store.Complete(d)
		w.hour++
	}
}

func (w *world) begin() *Trail {
	t := w.open("store", true)
	var err error
	t.Current, err = t.Store.BeginRun("a", store.Place{})
	w.must(err)
	return t
}

func TestCopyHasOnlyItsNamespaceAndVouchesForNoTime(t *testing.T) {
	w := newWorld(t)
	trail := w.begin()
	w.deleteIn(trail, "a", "b", "", "a", "c")
	w.hour += 24
	w.deleteIn(trail, "b", "a")
	w.must(trail.Drain(t.Context()))
	for asked, want := range map[string]string{"a": "a0 a3 a30", "b a b": "a0 b1 a3 b29 a30", "idle": ""} {
		got, coverage := w.readCopies(strings.Fields(asked)...)
		if got != want || len(coverage.Sentences(time.Time{})) > 0 {
			t.Errorf("the copies of %q have %q, and %+v; want %q", asked, got, coverage, want)
		}
	}

	files, _ := filepath.Glob(w.dir + "/a/_audit/*/*")
	w.must(os.Truncate(files[0], 0))
	if got, coverage := w.readCopies("a"); got != "a30" || len(coverage.Gaps) != 1 || !coverage.Since.IsZero() {
		t.Errorf("the damaged copy has %q, and %+v", got, coverage)
	}
}

func TestCopyThatCannotBeWrittenWaitsAndHoldsUpNothingElse(t *testing.T) {
	w := newWorld(t)
	trail, obstacle := w.begin(), filepath.Join(w.dir, "a")
	w.must(os.WriteFile(obstacle, nil, 0o600))
	log := logOf(trail)
	for range 3 {
		w.deleteIn(trail, "a", "b")
		w.must(trail.write(t.Context(), trail.Store.Flush() == nil, false))
	}
	w.must(trail.Store.Flush())
	if outbox := trail.Store.Stats().Outbox; strings.Count(log.String(), "folder=a/_audit") != 1 || outbox.Entries > 0 {
		t.Errorf("the outbox has %+v, and the log:\n%s", outbox, log)
	}
	if got, _ := w.readCopies("b"); got != "b1 b3 b5" {
		t.Errorf("the other namespace's copy has %q", got)
	}

	w.must(os.Remove(obstacle))
	w.must(trail.Drain(t.Context()))
	w.must(trail.Store.Flush())
	if got, _ := w.readCopies("a"); got != "a0 a2 a4" || trail.Store.Stats().Outbox.Entries > 0 {
		t.Errorf("the copy has %q, and the outbox %+v", got, trail.Store.Stats().Outbox)
	}
	if lines := strings.Count(w.textIn("_audit"), "\n"); lines != 6 {
		t.Errorf("the trail has %d lines for 6 deletions", lines)
	}
}

func logOf(t *Trail) *strings.Builder {
	var log strings.Builder
	t.Log = slog.New(slog.NewTextHandler(&log, nil))
	return &log
}

func (w *world) textIn(folder string) (text string) {
	files, _ := filepath.Glob(filepath.Join(w.dir, folder, "*/*.jsonl"))
	for _, name := range files {
		data, err := os.ReadFile(name)
		w.must(err)
		text += string(data)
	}
	return text
}

// hangingCopies is a sink that takes only the trail itself.
type hangingCopies struct{ sink.Sink }

func (s hangingCopies) Put(ctx context.Context, name string, content *io.SectionReader) error {
	if !strings.HasPrefix(name, folder) {
		<-ctx.Done()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.Sink.Put(ctx, name, content)
}

func TestCopyFailsNoRunAndARestartRepeatsNothing(t *testing.T) {
	w := newWorld(t)
	w.sink = hangingCopies{w.sink}
	trail := w.begin()
	log := logOf(trail)
	w.deleteIn(trail, "a", "a")
	w.must(trail.Finish(t.Context()))
	w.must(trail.Store.Flush())
	w.must(trail.Store.Close())
	w.must(w.begin().Finish(t.Context()))
	if lines := strings.Count(w.textIn("_audit"), "\n"); lines != 2 || !strings.Contains(log.String(), "entries=2") {
		t.Errorf("the trail has %d lines for 2 deletions, and the log has:\n%s", lines, log)
	}
}

func TestWaitingCopiesAreBoundedAtTheCostOfTheLargest(t *testing.T) {
	w := newWorld(t)
	trail := w.begin()
	log := logOf(trail)
	for _, namespace := range []string{"large", "small"} {
		w.must(os.WriteFile(filepath.Join(w.dir, namespace), nil, 0o600))
	}
	d := w.deletion("large")
	d.Namespace, d.Message = "large", strings.Repeat("x", maxWaitingBytes)
	trail.Store.Complete(d)
	w.deleteIn(trail, "small")
	w.must(trail.write(t.Context(), trail.Store.Flush() == nil, false))
	if len(trail.waiting) != 1 || len(trail.waiting["small"]) != 1 || !strings.Contains(log.String(), "gave up on") {
		t.Errorf("%d namespaces wait, and the log has:\n%s", len(trail.waiting), log)
	}
}

func TestCopyHasNoRulesNameAndNoVolume(t *testing.T) {
	w := newWorld(t)
	trail, job, volume := w.begin(), w.deletion("train"), w.deletion("secret")
	job.Namespace, job.Rule, job.Message = "a", "secret", `It failed, and the failedTTL of the rule "secret" is 1h.`
	volume.Namespace, volume.Kind = "a", "persistentvolume"
	trail.Store.Complete(job)
	trail.Store.Complete(volume)
	w.must(trail.Drain(t.Context()))
	if text := w.textIn("a/_audit"); strings.Contains(text, "secret") || !strings.Contains(text, "such work is 1h.") {
		t.Errorf("the copy is:\n%s", text)
	}
	if text := w.textIn("_audit"); !strings.Contains(text, `"rule":"secret"`) || !strings.Contains(text, volume.Kind) {
		t.Errorf("the trail is:\n%s", text)
	}
}
