package informer_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"gleaner/internal/kinds"
)

func TestWatchesThatEachEndAfterOneEventArePaced(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.start()
		watches := env.answer(isWatch, http.StatusOK, event("BOOKMARK", aJob))
		env.cut()
		env.wait(15 * time.Second)
		env.with(func() {
			if *watches > 20 {
				env.Errorf("%d watches in 15 seconds", *watches)
			}
		})
	})
}

func teams(n int) (namespaces []string) {
	for i := range n {
		namespaces = append(namespaces, fmt.Sprint("team-", i))
	}
	return namespaces
}

func TestManyNamespacesAreListedAtAPace(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		namespaces := teams(700)
		env.start(namespaces...)
		if lists := env.listCount(); lists == len(namespaces) {
			env.Errorf("all %d lists began in the first two seconds", lists)
		}
		env.wait(2 * time.Second)
		for _, namespace := range namespaces {
			if !env.isUp(namespace) {
				env.Fatalf("%s is not watched", namespace)
			}
		}
	})
}

func TestHealthyWatchesAreNotTakenForStalledOnASlowServer(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		// The server answers two requests a second, which is fewer than the checks of these silent watches call for.
		const namespaces = 100
		busy := make(chan struct{}, 1)
		env.noBookmarks = true
		env.delay = func(*http.Request) {
			busy <- struct{}{}
			time.Sleep(time.Second / 2)
			<-busy
		}
		env.start(teams(namespaces)...)
		env.wait(4*time.Minute + 50*time.Second)
		if lists, warnings := env.listCount(), env.logged("WARN"); lists != namespaces || warnings != 0 {
			env.Errorf("%d lists and %d warnings", lists, warnings)
		}
	})
}

func TestNamespacesThatHangDoNotHoldUpTheOthers(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.delay = func(r *http.Request) {
			if strings.Contains(r.URL.Path, "/team-") {
				time.Sleep(time.Minute)
			}
		}
		// The healthy namespace is in the middle, so that others take the first turns whichever end starts first.
		env.start(slices.Insert(teams(16), 8, "batch")...)
		env.wait(25 * time.Second)
		if !env.isUp("batch") {
			env.Error("the healthy namespace is still waiting")
		}
	})
}

func TestWatchesAreReopenedAheadOfTheChecksOfSilentOnes(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		namespaces := teams(500)
		env.noBookmarks = true
		env.delay = func(*http.Request) { time.Sleep(200 * time.Millisecond) }
		env.start(namespaces...)
		env.wait(6 * time.Minute)
		const samples = 300
		var down int
		for range samples {
			env.wait(time.Second)
			down += len(slices.DeleteFunc(slices.Clone(namespaces), env.isUp))
		}
		// The watches end about twice a second, and each takes two requests to reopen.
		if average := float64(down) / samples; average > 2 {
			env.Errorf("on average %.1f watches are down", average)
		}
	})
}
