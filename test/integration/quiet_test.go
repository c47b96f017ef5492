package integration

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

// The control plane is private, because the objects of other tests would bring bookmarks. The test takes as long as
// gleaner waits before it asks about a silence, which is 70 seconds.
func TestQuietWatchesAreLeftAloneButAStalledOneIsReplaced(t *testing.T) {
	env := newTestEnv(t, private(t))
	job := env.create(f.Succeeded("recent", time.Now()))
	env.create(f.Owned(f.ConfigMap("settings"), job))
	// gleaner does not cache this Secret, so it has no name to ask about.
	env.create(f.Secret("unrelated"))
	orphan := env.create(f.Kept(f.Service("leaked")))
	var stalledAt atomic.Pointer[time.Time]
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		forward(proxy.Muted(w, func() bool {
			return r.Is("persistentvolumeclaims", "watch") && stalledAt.Load() != nil && r.At.Before(*stalledAt.Load())
		}))
	})
	g := env.start()
	stalledAt.Store(new(time.Now()))
	env.create(f.Kept(f.Owned(f.Claim("data"), job)))
	time.Sleep(time.Minute)
	env.assertEventually("the stall to be found", g.exports(1, "gleaner_objects", "reason=dependent-kept"))

	// The other kinds are asked about at the same time, and a refusal from the API server can take a few seconds.
	time.Sleep(5 * time.Second)
	env.must(env.annotate(orphan, "gleaner/keep", ""))
	env.assertGo(orphan)
	warnings := g.logs("cannot list and watch")
	if len(warnings) != 1 || !strings.Contains(warnings[0].Error, "events that it has missed") {
		t.Errorf("want a warning for the claims alone, got %+v", warnings)
	}
	lists := env.proxy.Requests(func(r proxy.Request) bool {
		return r.Resource == "jobs" && r.HTTP.URL.Query().Has("sendInitialEvents")
	})
	if len(lists) != 1 {
		t.Errorf("the Jobs were listed %d times", len(lists))
	}
}

func TestStreamingListsThatAreCutShortGiveWayToPlainOnes(t *testing.T) {
	env := newTestEnv(t, bare)
	due := env.createDue("due", 1)
	isStream := func(r proxy.Request) bool { return r.Resource == "jobs" && r.HTTP.URL.Query().Has("sendInitialEvents") }
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if isStream(r) {
			w.Header().Set("Content-Type", "application/json")
		} else {
			forward(w)
		}
	})
	g := env.launch()
	env.assertGo(due...)
	g.assertPrints("a streaming list has failed")
	if streams := len(env.proxy.Requests(isStream)); streams > 3 {
		t.Errorf("gleaner asked for %d streaming lists", streams)
	}
}
