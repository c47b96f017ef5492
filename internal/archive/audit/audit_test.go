package audit

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gleaner/internal/archive/sink"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/report"
	"gleaner/metrics"
	"gleaner/store"
)

var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// world is an archive in a folder, with real stores. Each step takes an hour.
type world struct {
	*testing.T
	clock.Real
	dir  string
	sink sink.Sink
	hour int
}

func (w *world) Now() time.Time { return epoch.Add(time.Duration(w.hour) * time.Hour) }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, dir: t.TempDir()}
	url, err := sink.ParseURL("file://" + w.dir)
	w.must(err)
	w.sink, err = url.Open(t.Context())
	w.must(err)
	return w
}

func (w *world) open(file string, outbox bool) *Trail {
	db, err := store.Open(filepath.Join(w.dir, file), store.Options{Now: w.Now, Outbox: outbox, NoSync: true})
	w.must(err)
	w.Cleanup(func() { _ = db.Close() })
	return &Trail{
		Sink: w.sink, Store: db, Clock: w, Log: slog.New(slog.DiscardHandler),
		Metrics: metrics.New(metrics.Options{Now: w.Now}),
	}
}

func (w *world) deletion(uid string) store.Deletion {
	return store.Deletion{At: w.Now(), Record: store.Record{Ref: store.Ref{Kind: "job", Name: uid}, UID: uid}}
}

// play takes steps of the form STORE:ACTION. A store's first letter is its release.
func (w *world) play(script string) {
	trails := map[string]*Trail{}
	for step := range strings.FieldsSeq(script) {
		file, action, _ := strings.Cut(step, ":")
		action, number, _ := strings.Cut(action, "=")
		t := trails[file]
		var err error
		switch action {
		case "start", "start-without-archive", "start-as-b":
			var place store.Place
			if number != "" {
				place = store.Place{Series: "lease", Number: int(number[0] - '0')}
			}
			t = w.open(file, action != "start-without-archive")
			trails[file] = t
			release := file[:1]
			if action == "start-as-b" {
				release = "b"
			}
			t.Current, err = t.Store.BeginRun(release, place)
		case "delete":
			t.Store.Complete(w.deletion(fmt.Sprint(w.hour)))
		case "lose-reply":
			t.Store.Begin(w.deletion(fmt.Sprint(w.hour)))
		case "write":
			err = t.write(w.Context(), t.Store.Flush() == nil, false)
		case "stand-by":
			t = w.open(file, true)
			fallthrough
		case "stop":
			w.must(t.Finish(w.Context()))
			fallthrough
		case "kill":
			w.must(t.Store.Flush())
			err = t.Store.Close()
		case "damage":
			// The write that finds the damage carries the runs over into the new store.
			for run, err := range t.Store.Runs() {
				w.must(err)
				t.Store.PutRun(run)
			}
			w.must(os.Truncate(filepath.Join(w.dir, file), 0))
			_ = t.Store.Flush()
		case "expire":
			// A lifecycle rule goes by the time of writing.
			err = os.RemoveAll(filepath.Join(w.dir, folder))
		case "wait-a-day":
			w.hour += 23
		}
		w.must(err)
		w.hour++
	}
}

// read returns the UIDs, and the coverage in hours.
func (w *world) read(since, until time.Time) (uids, coverage string) {
	w.Helper()
	var all []string
	c, err := Read(w.Context(), w.sink, since, until, func(report.Item) bool { return true },
		func(item report.Item) { all = append(all, item.UID) })
	w.must(err)
	hour := func(at time.Time) int { return int(at.Sub(epoch).Hours()) }
	for _, gap := range c.Gaps {
		coverage += fmt.Sprintf("gap %d-%d, ", hour(gap.From), hour(gap.To))
	}
	coverage += fmt.Sprint("since ", hour(c.Since))
	if !c.Until.IsZero() {
		coverage += fmt.Sprint(" until ", hour(c.Until))
	}
	return strings.Join(all, " "), coverage
}

func TestTrailNamesEachPossibleGap(t *testing.T) {
	for name, c := range map[string]struct{ script, uids, coverage string }{
		"still running": {"a:start a:delete a:write a:delete", "1", "since 0 until 1"},
		"restarted":     {"a:start a:delete a:stop a:start a:stop", "1", "since 0 until 4"},
		"killed twice while the sink was down": {
			"a:start a:delete a:kill a:start a:delete a:kill a:start a:stop", "1 4", "since 0 until 7"},
		"store lost": {
			"a1:start a1:delete a1:write a1:delete a1:kill a2:start a2:delete a2:stop", "1 6", "gap 1-5, since 5 until 1"},
		"store lost before it wrote anything": {
			"a1:start a1:stop a2:start a2:delete a2:kill a3:start a3:stop", "", "gap 1-5, since 5 until 6"},
		"store damaged": {
			"a:start a:delete a:write a:delete a:damage a:delete a:stop", "1 3 5", "gap 1-4, since 4 until 1"},
		"store damaged after a crash": {
			"a:start a:write a:delete a:kill a:start a:damage a:stop", "", "gap 0-5, since 5 until 0"},
		"a run without an archive": {
			"a:start a:stop a:start-without-archive a:delete a:kill a:start a:stop", "", "gap 1-5, since 5 until 6"},
		"a DELETE stays unconfirmed": {"a:start a:lose-reply a:kill a:start a:stop", "", "gap 0-3, since 3 until 4"},
		"leaders in a row":           {"a1:start=0 a1:stop a2:start=1 a2:stop", "", "since 0 until 3"},
		"a leader left nothing":      {"a1:start=0 a1:stop a3:start=2 a3:stop", "", "gap 1-2, since 2 until 3"},
		"a standby delivers": {
			"a1:start=0 a1:delete a1:kill a2:start=1 a2:stop a1:stand-by", "1", "since 0 until 4"},
		"two releases": {"a:start a:write b:start b:delete b:stop a:stop", "3", "since 0 until 4"},
		"one of two releases loses its store": {
			"a1:start a1:write b:start a1:delete a1:kill b:delete b:stop a2:start a2:stop", "5", "gap 0-7, since 7 until 0"},
		"a leader loses its store": {
			"a1:start=0 a1:write a1:delete a1:kill a2:start=1 a2:stop", "", "gap 0-4, since 4 until 5"},
		"the successor cannot write": {
			"a1:start=0 a1:delete a1:stop a2:start=1 a2:delete a2:kill", "1", "since 0 until 2"},
		"the successor has no archive": {
			"a:start a:delete a:stop a:start-without-archive a:delete a:kill", "1", "since 0 until 2"},
		"a store passes to another release": {"a:start a:stop a:start-as-b a:stop", "", "since 0 until 3"},
		"two at once without a Lease": {
			"a1:start a1:write a2:start a2:stop a1:delete a1:kill", "", "gap 0-2, since 2 until 0"},
		"a DELETE is unconfirmed at the daily mark": {
			"a1:start=0 a1:write a1:lose-reply :wait-a-day a1:write a1:kill a2:start=1 a2:stop", "",
			"gap 0-29, since 29 until 30"},
		"a recent DELETE is unconfirmed at the daily mark": {
			"a:start a:write :wait-a-day a:lose-reply a:write", "", "since 0 until 26"},
		"a late file outlives later ones": {
			"a1:start=0 a1:write a1:delete a1:kill a2:start=1 a2:delete a2:write :expire :wait-a-day a2:write " +
				"a1:stand-by a2:stop", "2", "since 32 until 34"},
		"a late start mark outlives later files": {
			"a1:start=0 a1:delete a1:kill a2:start=1 a2:delete a2:write :expire :wait-a-day a2:write " +
				"a1:stand-by a2:stop", "1", "since 31 until 33"},
		"only a late file is left": {
			"a1:start=0 a1:write a1:delete a1:kill a2:start=1 a2:delete a2:stop :expire a1:stand-by", "2",
			"since 2 until 2"},
		"a file outlives the marks of a lost store": {
			"a1:start=0 a1:write :expire a1:delete a1:write a1:delete a1:kill a2:start=1 a2:stop", "3", "since 7 until 8"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.play(c.script)
			if uids, coverage := w.read(time.Time{}, time.Time{}); uids != c.uids || coverage != c.coverage {
				t.Errorf("the trail has %q, and %q; want %q, and %q", uids, coverage, c.uids, c.coverage)
			}
		})
	}
}

func TestGapIsFoundFromAnyDayAndAfterOldFilesHaveExpired(t *testing.T) {
	w := newWorld(t)
	w.play("a1:start=0 a1:write :wait-a-day a1:write a1:delete :wait-a-day :wait-a-day a1:kill a2:start=1 a2:stop")
	marks, _ := filepath.Glob(w.dir + "/_audit/runs/*")
	w.must(os.Remove(marks[0]))
	at := func(hour int) time.Time { return epoch.Add(time.Duration(hour) * time.Hour) }
	for want, asked := range map[string][2]time.Time{
		"gap 26-77, since 77": {at(50), at(51)},
		"since 77 until 78":   {at(78), {}},
	} {
		if _, coverage := w.read(asked[0], asked[1]); coverage != want {
			t.Errorf("for %v the coverage is %q; want %q", asked, coverage, want)
		}
	}
}

func TestDamagedFileCostsOnlyItsDamagedLines(t *testing.T) {
	for want, damage := range map[string]func(lines []string) string{
		"0 1 4":   func(lines []string) string { return lines[0] + lines[1][:20] },
		"0 1 2 4": func(lines []string) string { return lines[0] + lines[1] },
		"0 4":     func([]string) string { return "" },
		"0 2 3 4": func(lines []string) string { return "\x00\x00\n{}\n" + lines[1] + lines[2] },
	} {
		w := newWorld(t)
		trail := w.open("a", true)
		run, err := trail.Store.BeginRun("a", store.Place{})
		w.must(err)
		trail.Current = run
		for ; w.hour < 5; w.hour++ {
			trail.Store.Complete(w.deletion(fmt.Sprint(w.hour)))
			if slices.Contains([]int{0, 3, 4}, w.hour) {
				w.must(trail.write(t.Context(), trail.Store.Flush() == nil, false))
			}
		}
		files, _ := filepath.Glob(w.dir + "/_audit/*/*.jsonl")
		data, err := os.ReadFile(files[1])
		w.must(err)
		w.must(os.WriteFile(files[1], []byte(damage(strings.SplitAfter(string(data), "\n"))), 0o600))
		if uids, coverage := w.read(time.Time{}, time.Time{}); uids != want || coverage != "gap 1-4, since 4 until 4" {
			t.Errorf("the trail has %q, and %q; want %q", uids, coverage, want)
		}
	}
}

func TestTrailWithoutMarksIsReadWholeAndEachDeletionOnce(t *testing.T) {
	w := newWorld(t)
	line := func(uid, at string) string { return fmt.Sprintf(`{"uid":%q,"deletedAt":"2020-01-%sZ"}`+"\n", uid, at) }
	for name, lines := range map[string]string{
		"2020-01-01/020000.000-AAAAAAAA": "",
		"2020-01-01/235950.000-BBBBBBBB": line("a", "01T23:59:50") + line("b", "01T23:59:51"),
		"2020-01-01/235952.000-CCCCCCCC": line("a", "01T23:59:52"),
		"2020-01-02/000001.000-DDDDDDDD": line("b", "02T00:00:01") + line("c", "02T00:00:02"),
	} {
		w.must(w.sink.Put(t.Context(), "_audit/"+name+".jsonl", sink.Bytes([]byte(lines))))
	}
	if uids, coverage := w.read(time.Time{}, time.Time{}); uids != "a b c" || coverage != "since 2" {
		t.Errorf("the trail has %q, and %q", uids, coverage)
	}
}
