package integration

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

// dated sets the Date header as an API server would whose clock is off.
type dated struct {
	http.ResponseWriter
	ahead *atomic.Int64
}

func (d dated) Unwrap() http.ResponseWriter { return d.ResponseWriter }

func (d dated) WriteHeader(code int) {
	d.Header().Set("Date", time.Now().Add(time.Duration(d.ahead.Load())).UTC().Format(http.TimeFormat))
	d.ResponseWriter.WriteHeader(code)
}

func (env *testEnv) setServerClock(ahead time.Duration) *atomic.Int64 {
	offset := &atomic.Int64{}
	offset.Store(int64(ahead))
	env.proxy.Set(func(w http.ResponseWriter, _ proxy.Request, forward func(http.ResponseWriter)) {
		forward(dated{w, offset})
	})
	return offset
}

func TestTTLGoesByTheAPIServersClock(t *testing.T) {
	env := newTestEnv(t, bare)
	env.setServerClock(-3 * time.Hour)
	recent := env.create(f.Succeeded("recent", time.Now().Add(-3*time.Hour)))
	old := env.create(f.Succeeded("old", time.Now().Add(-5*time.Hour)))
	if verdict := env.plan("--succeeded-ttl=1h")["job/recent"]; verdict != "wait succeeded" {
		t.Errorf("plan says %q", verdict)
	}
	g := env.start("--succeeded-ttl=1h")
	env.awaitGone(old)
	env.outlastGrace()
	env.assertStay(recent)
	g.awaitLog("this machine's clock differs")
	g.awaitMetric(0, "gleaner_objects", "action=delete")
	env.assertContains(env.output("status", "--store", env.store), "0 due, 1 waiting", "ahead of the API server's by 3h")
}

func TestClockThatJumpsEndsNoGracePeriod(t *testing.T) {
	env := newTestEnv(t, bare)
	offset := env.setServerClock(0)
	orphan := env.create(f.Slice("stray", "gone"))
	g := env.start("--orphan-grace=1h")
	g.awaitMetric(1, "gleaner_objects", "action=wait")
	offset.Store(int64(3 * time.Hour))
	env.awaitGone(env.createDue("due", 1)...)
	env.must(env.annotate(orphan, "note", "evaluate me"))
	env.awaitGone(env.createDue("later", 1)...)
	env.assertStay(orphan)
}

func TestFrozenProcessDeletesNothingUntilItHasListedAgain(t *testing.T) {
	env := newTestEnv(t, bare)
	const frozenFor = 7 * time.Second
	job := env.create(f.Kept(f.Succeeded("a", longAgo)))
	settings := env.create(f.Owned(f.ConfigMap("settings"), job))
	// The watches that are open stay behind for good, as they would for a moment with thousands of changes to replay.
	var frozenAt atomic.Pointer[time.Time]
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		forward(proxy.Muted(w, func() bool {
			return r.Is("configmaps", "watch") && frozenAt.Load() != nil && r.At.Before(*frozenAt.Load())
		}))
	})
	g := env.start()
	g.Signal(syscall.SIGSTOP)
	frozenAt.Store(new(time.Now()))
	env.must(env.annotate(settings, "gleaner/keep", "true"))
	env.must(env.annotate(job, "gleaner/keep", ""))
	time.Sleep(frozenFor)
	g.Signal(syscall.SIGCONT)
	env.outlastGrace()
	env.assertStay(job)
}

func TestRestoredEtcdHasEveryKindListedAgain(t *testing.T) {
	// After an error, an informer lists again. After a connection that just closes, it resumes its watch.
	t.Run("watches fail", func(t *testing.T) { restoreEtcd(newTestEnv(t, private(t)), func(*proxy.Proxy) {}) })
	t.Run("watches close", func(t *testing.T) { restoreEtcd(newTestEnv(t, private(t)), (*proxy.Proxy).Disconnect) })
}

func restoreEtcd(env *testEnv, endWatches func(*proxy.Proxy)) {
	job := env.create(f.Succeeded("a", time.Now()))
	settings := env.create(f.Kept(f.Owned(f.ConfigMap("settings"), job)))
	env.must(env.plane.BackUp())
	g := env.start()
	for i := range 200 {
		env.must(env.annotate(settings, "note", fmt.Sprint(i)))
	}
	env.must(env.annotate(settings, "gleaner/keep", ""))
	g.awaitMetric(1, "gleaner_objects", "action=wait")

	// A load balancer holds the requests while it has no backend, so gleaner sees no error.
	var restoring sync.RWMutex
	restoring.Lock()
	env.proxy.Set(func(w http.ResponseWriter, _ proxy.Request, forward func(http.ResponseWriter)) {
		restoring.RLock()
		defer restoring.RUnlock()
		forward(w)
	})
	endWatches(env.proxy)
	err := env.plane.Restore(env.Context())
	restoring.Unlock()
	env.must(err)
	env.assertEventually("gleaner to notice", g.hasLogged(1, "the caches may be stale"))
	env.assertContains(g.Output(), "resourceVersion has gone back")
	env.must(env.annotate(job, "gleaner/ttl", "0"))
	env.awaitGone(env.createDue("new", 1)...)
	env.assertStayUntil("a verdict", g.exports(1, "gleaner_objects", "reason=dependent-kept"), job)
}
