package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gleaner/internal/report"
	"gleaner/store"
	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

// auditTrail is what gleaner history --archive prints.
type auditTrail struct {
	Items         []report.Item
	CompleteSince time.Time
	Gaps          []struct{ From, To time.Time }
	stderr        string
}

func (env *testEnv) auditTrail() (trail auditTrail) {
	env.Helper()
	stdout, stderr, code := env.command("history", env.archiveFlag(), "-o=json")
	if code == 0 {
		env.must(json.Unmarshal([]byte(stdout), &trail))
	}
	trail.stderr = stderr
	return trail
}

// breakSink puts a file in the place of the archive's folder.
func (env *testEnv) breakSink() (repair func()) {
	folder := filepath.Join(env.dir, "archive")
	env.must(os.MkdirAll(folder, 0o700))
	env.must(os.Rename(folder, folder+".away"))
	env.must(os.WriteFile(folder, nil, 0o600))
	return func() {
		env.must(os.Remove(folder))
		env.must(os.Rename(folder+".away", folder))
	}
}

// fillOutbox writes a store with n large deletions, of which the audit trail has none. They are of volumes, which get
// no copy for tenants. Under the race detector, rewording megabytes of messages for that copy takes over a minute.
func (env *testEnv) fillOutbox(file string, n, bytesEach int) {
	db, err := store.Open(file, store.Options{Outbox: true, NoSync: true})
	env.must(err)
	for i := range n {
		name := fmt.Sprint("earlier-", i)
		db.Complete(store.Deletion{At: time.Now(), Record: store.Record{
			Ref: store.Ref{Kind: "persistentvolume", Namespace: env.namespace, Name: name}, UID: name,
			Message: strings.Repeat("x", bytesEach),
		}})
	}
	env.must(db.Flush())
	env.must(db.Close())
}

func TestStandbyDeliversWhatItDeletedWhileItLed(t *testing.T) {
	env := newTestEnv(t, bare)
	first, firstProxy := env.replica("first", env.archiveFlag())
	env.await("the trail to be begun", func() bool { return !env.auditTrail().CompleteSince.IsZero() })
	second, _ := env.replica("second", env.archiveFlag())
	firstProxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if isDelete(r) && r.Name == "unanswered" {
			first.Kill()
			w = httptest.NewRecorder()
		}
		forward(w)
	})
	env.awaitGone(env.createDue("answered", 5)...)
	env.awaitGone(env.create(f.Succeeded("unanswered", longAgo)))
	second.awaitMetric(1, "gleaner_leader")
	env.assertEventually("a gap while the first store is away", func() bool { return len(env.auditTrail().Gaps) == 1 })

	again, _ := env.replica("first", env.archiveFlag())
	env.assertEventually("all six deletions, and no gap", func() bool {
		trail := env.auditTrail()
		return len(trail.Items) == 6 && len(trail.Gaps) == 0
	})
	if again.metric("gleaner_leader") != 0 {
		t.Error("the first replica leads again")
	}
	env.assertContains(env.output("history", "--store", env.store), "unanswered")
}

func TestSinkThatIsDownIsShownAndALostStoreLeavesAGap(t *testing.T) {
	env := newTestEnv(t, bare)
	env.startNode(describeRun)
	env.launch(env.archiveFlag(), "--once").awaitExit(0)
	g := env.start(env.archiveFlag())
	g.awaitMetric(0, "gleaner_audit_failing")
	if status := env.output("status", "--store", env.store); strings.Contains(status, "cannot") {
		t.Errorf("all is well, but the status is:\n%s", status)
	}
	if trail := env.auditTrail(); len(trail.Gaps) > 0 {
		t.Errorf("a restart has left a gap: %s", trail.stderr)
	}

	repair := env.breakSink()
	env.assertContains(env.output("status", "--store", env.store), "Archive:", "not a directory")
	env.failedWithPod("train")
	env.awaitGone(env.createDue("lost", 1)...)
	g.awaitMetric(1, "gleaner_archive_held")
	lost := env.items("history", "--store", env.store)[0].DeletedAt
	_, stderr, _ := env.command("pending", "--store", env.store)
	for _, text := range []string{stderr, env.output("status", "--store", env.store)} {
		env.assertContains(text, "1 workload", "train", "not a directory")
	}

	g.Kill()
	env.must(os.Remove(env.store))
	repair()
	env.launch(env.archiveFlag(), "--once").awaitExit(0)
	trail := env.auditTrail()
	if len(trail.Gaps) != 1 || trail.Gaps[0].From.After(lost) || trail.CompleteSince.Before(lost) {
		t.Errorf("an entry of %v is lost, and the trail is %+v", lost, trail)
	}
	env.assertContains(trail.stderr, "may be missing")
}

func TestDeletionsWaitWhileTheOutboxIsFull(t *testing.T) {
	env := newTestEnv(t, bare)
	const entries = 33
	env.fillOutbox(env.store, entries, 1<<20)
	repair := env.breakSink()
	job := env.create(f.Succeeded("due", longAgo))
	env.launch(env.archiveFlag(), "--once").awaitExit(1)

	g := env.start(env.archiveFlag())
	env.assertStayUntil("the Job to be due", g.exports(1, "gleaner_objects", "action=delete"), job)
	due := time.Now()
	env.assertStayUntil("a DELETE to have had time", func() bool { return time.Since(due) > grace }, job)
	g.awaitMetric(entries, "gleaner_audit_outbox_entries")
	env.assertContains(env.output("status", "--store", env.store), "nothing is deleted")
	env.assertContains(env.explain("job/due"), "audit trail")
	repair()
	env.awaitGone(job)
}
