package audit

import (
	"context"
	"fmt"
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
	for range 3 {
		w.deleteIn(trail, "a", "b")
		err := trail.write(t.Context(), trail.Store.Flush() == nil, false)
		if !strings.Contains(fmt.Sprint(err), "a/_audit") {
			t.Errorf("the error is %v", err)
		}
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
	files, _ := filepath.Glob(w.dir + "/_audit/*/*.jsonl")
	var lines int
	for _, name := range files {
		data, err := os.ReadFile(name)
		w.must(err)
		lines += strings.Count(string(data), "\n")
	}
	if lines != 6 {
		t.Errorf("the trail has %d lines for 6 deletions", lines)
	}
}
