package reports

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"gleaner/internal/cluster/clock"
	"gleaner/internal/config/duration"
	"gleaner/internal/controller/stage"
	"gleaner/store"
	f "gleaner/test/fixture"
)

// world is a real store on a clock that the test sets.
type world struct {
	*testing.T
	clock.Real
	now    time.Time
	db     *store.Store
	lately *lately
}

func (w *world) Now() time.Time { return w.now }

func newWorld(t *testing.T) *world {
	w := &world{T: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	var err error
	w.db, err = store.Open(filepath.Join(t.TempDir(), "db"), store.Options{Now: w.Now, NoSync: true})
	must(t, err)
	t.Cleanup(func() { _ = w.db.Close() })
	w.restart()
	return w
}

func (w *world) restart() {
	w.lately = newLately(&stage.Env{Store: w.db, ClusterClock: w}, duration.Never, func(string) {})
}

// deletion is due an hour from now.
func (w *world) deletion(namespace, kind, name string) store.Deletion {
	ref := store.Ref{Namespace: namespace, Kind: kind, Name: name}
	return store.Deletion{At: w.now, Record: store.Record{
		Ref: ref, UID: fmt.Sprint(ref), Reason: "failed", DeleteAt: w.now.Add(time.Hour),
	}}
}

func (w *world) content(created time.Time) (c content) {
	var err error
	must(w.T, w.db.Flush())
	must(w.T, w.lately.catchUp())
	c.next, err = readNext(w.db, "a")
	must(w.T, err)
	c.lately, _ = w.lately.in("a", created)
	return c
}

func (w *world) wentLately() string {
	var names []string
	for _, r := range w.content(time.Time{}).lately {
		names = append(names, r.name)
	}
	return strings.Join(names, " ")
}

func TestReportIsBoundedAndNamesStayText(t *testing.T) {
	w := newWorld(t)
	for i := range 100 {
		d := w.deletion("a", "role", fmt.Sprint(i, "\x1b[2J\n\tWhat went\u202e\xff", strings.Repeat("é\x00", 2000)))
		d.Name, d.UID = strings.ToValidUTF8(d.Name, "?"), fmt.Sprint(i)
		d.FailureReason = d.Name
		w.db.Put(d.Record)
		w.db.Complete(d)
	}
	var rules []string
	for i := range 100 {
		selector := strings.Repeat(fmt.Sprintf("label-%d=a,", i), 100) + "b"
		rules = append(rules, fmt.Sprintf("{name: r%d, match: {selector: %q}, podTTL: 1h, stuckTTL: 1h}", i, selector))
	}
	c, compiled := w.content(time.Time{}), compile(t, "rules: ["+strings.Join(rules, ",")+"]")
	c.times = timesIn(compiled.Policy, nil, readNamespace(t, compiled, f.Namespace("a")))
	text := c.text()
	isControl := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
	if len(text) > 32<<10 || !utf8.ValidString(text) || strings.ContainsFunc(text, isControl) ||
		strings.Count(text, `"role/`) != 2*maxRows || !strings.Contains(text, "and 80 more") ||
		!strings.Contains(text, "More rules apply") {
		t.Errorf("the report has %d bytes:\n%s", len(text), text)
	}
}

func TestReportHasNothingOfOtherNamespaces(t *testing.T) {
	w := newWorld(t)
	own := w.deletion("a", "job", "mine")
	own.Message, own.Rule, own.Archive = "secret", "secret", "s3://secret"
	for _, d := range []store.Deletion{
		own, w.deletion("ab", "job", "secret"), w.deletion("a", "persistentvolume", "secret"),
	} {
		w.db.Put(d.Record)
		w.db.Complete(d)
	}
	if text := w.content(time.Time{}).text(); strings.Contains(text, "secret") || strings.Count(text, "job/mine") != 2 {
		t.Errorf("the report is:\n%s", text)
	}
	if rows := w.content(w.now.Add(time.Second)).lately; len(rows) > 0 {
		t.Errorf("a later namespace of the same name is shown %v", rows)
	}
}

func TestTextStaysTheSameAsTimePassesAndAcrossARestart(t *testing.T) {
	w := newWorld(t)
	for i := range 3 * maxRows {
		w.db.Put(w.deletion("a", "job", fmt.Sprint("next-", i)).Record)
		w.db.Complete(w.deletion("a", []string{"job", "service"}[i%2], fmt.Sprint("went-", i)))
		w.now = w.now.Add(300 * time.Millisecond)
		w.content(time.Time{})
	}
	before := w.content(time.Time{}).text()
	w.now = w.now.Add(6 * duration.Day)
	w.restart()
	if after := w.content(time.Time{}).text(); after != before {
		t.Errorf("the report was:\n%s\nand is:\n%s", before, after)
	}
}

func TestDeletionThatIsConfirmedLateIsListedUntilItIsAWeekOld(t *testing.T) {
	w := newWorld(t)
	late := w.deletion("a", "job", "late")
	w.db.Begin(late)
	w.now = w.now.Add(time.Hour)
	w.db.Complete(w.deletion("a", "job", "prompt"))
	if got := w.wentLately(); got != "prompt" {
		t.Errorf("before the confirmation, the list is %q", got)
	}
	w.db.Complete(late)
	if got := w.wentLately(); got != "prompt late" {
		t.Errorf("after the confirmation, the list is %q", got)
	}
	for _, want := range []string{"prompt", ""} {
		_, validFor := w.lately.in("a", time.Time{})
		if w.now = w.now.Add(validFor); w.wentLately() != want {
			t.Errorf("at %v the list is %q; want %q", w.now, w.wentLately(), want)
		}
	}
}

func TestAdviceOnKeepingHasNoMarkThatDeletes(t *testing.T) {
	_, advice, _ := strings.Cut(content{}.text(), "How to keep something")
	keeping, deleting, _ := strings.Cut(advice, "How to have something deleted")
	for _, mark := range []string{"gleaner/ttl", "gleaner/expires"} {
		if strings.Contains(keeping, mark) || !strings.Contains(deleting, mark) || !strings.Contains(deleting, "any claim") {
			t.Errorf("%s is not under a warning of its own in:%s", mark, advice)
		}
	}
}

func TestRowHasKubectlsKindAndTheContainerThatFailed(t *testing.T) {
	w := newWorld(t)
	d := w.deletion("a", "volcanojob", "vc")
	d.APIVersion, d.APIKind, d.FailureReason = "batch.volcano.sh/v1alpha1", "Job", "PodFailed"
	d.Exit = &store.Exit{Container: "main", ExitCode: 137, Reason: "OOMKilled"}
	w.db.Complete(d)
	text := w.content(time.Time{}).text()
	const want = "job.batch.volcano.sh/vc It had failed: PodFailed: container main exited with 137 (OOMKilled)"
	if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
		t.Errorf("the report is:\n%s", text)
	}
}
