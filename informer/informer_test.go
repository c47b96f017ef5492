package informer_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

func TestHealthyWatchDeliversChangesWithoutListingAgain(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.start()
		env.assertHealthy("first")
		env.wait(10 * time.Minute)
		env.cut()
		env.add("second")
		env.wait(5 * time.Second)
		env.assertHealthy("first", "second")
		if lists, warnings := env.listCount(), env.logged("WARN"); lists != 1 || warnings != 0 {
			env.Errorf("%d lists and %d warnings", lists, warnings)
		}
	})
}

func TestServerThatRefusesStreamingListsIsListedWithoutAWarning(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.intercept = func(r *http.Request) *http.Response {
			if isStreamingList(r) {
				return refuse(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid)
			}
			return nil
		}
		env.start()
		env.assertHealthy("first")
		if warnings := env.logged("WARN"); warnings != 0 {
			env.Errorf("%d warnings", warnings)
		}
	})
}

func TestWatchThatStallsInSilenceIsReplaced(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.start()
		env.stall()
		env.add("second")
		env.wait(time.Minute)
		env.assertHealthy("first")
		env.wait(30 * time.Second)
		env.assertHealthy("first", "second")
		if warnings := env.logged("silent"); warnings != 1 {
			env.Errorf("%d warnings", warnings)
		}
	})
}

func TestStallsAreFoundAfterTheirVersionHasBeenCompacted(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.start()
		env.stall()
		env.with(func() {
			env.intercept = func(r *http.Request) *http.Response {
				if r.URL.Query().Get("resourceVersion") != "" {
					return refuse(http.StatusGone, metav1.StatusReasonExpired)
				}
				return nil
			}
		})
		env.add("unseen")
		env.wait(80 * time.Second)
		env.assertHealthy("first", "unseen")
	})
}

func TestWatchesThatEachEndHavingSaidNothingAreReplaced(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.start()
		// client-go resumes a watch that lasted for over a second, and reports no failure.
		env.with(func() {
			env.intercept = func(r *http.Request) *http.Response {
				if !isWatch(r) || isStreamingList(r) {
					return nil
				}
				body, w := io.Pipe()
				time.AfterFunc(2*time.Second, func() { _ = w.Close() })
				return reply(http.StatusOK, body)
			}
		})
		env.cut()
		env.wait(time.Second)
		env.add("second")
		env.wait(90 * time.Second)
		env.assertHealthy("first", "second")
	})
}

func TestWatchThatIsRefusedInOneNamespaceIsDownOnlyThere(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.start("batch", "other")
		env.with(func() {
			env.intercept = func(r *http.Request) *http.Response {
				if strings.Contains(r.URL.Path, "/other/") {
					return refuse(http.StatusForbidden, metav1.StatusReasonForbidden)
				}
				return nil
			}
		})
		env.cut()
		env.wait(5 * time.Second)
		if !env.isUp("batch") || env.isUp("other") || env.logged("namespace=other") == 0 {
			env.Errorf("up: %v; the log:\n%s", env.up, env.log.String())
		}
		env.with(func() { env.intercept = nil })
		env.wait(time.Minute)
		if !env.isUp("other") {
			env.Error("the watch did not come back")
		}
	})
}

func TestQuietWatchWithoutBookmarksIsHealthy(t *testing.T) {
	for _, names := range [][]string{nil, {"first"}} {
		onFakeClock(t, kinds.Job, func(env *testEnv) {
			env.names, env.noBookmarks = names, true
			env.start()
			env.wait(5 * time.Minute)
			env.assertHealthy(names...)
			if lists, warnings := env.listCount(),
				env.logged("WARN"); lists != 1 || warnings != 0 || !env.exports(`gleaner_watch_errors_total{kind="job"} 0`) {
				env.Errorf("%d lists; the log:\n%s", lists, env.log.String())
			}
		})
	}
}

func TestWatchIsDownUntilTheNextOneIsOpen(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.start()
		env.with(func() {
			env.intercept = func(*http.Request) *http.Response {
				response := refuse(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
				response.Header.Set("Retry-After", "5")
				return response
			}
		})
		env.cut()
		env.wait(time.Second)
		if env.isUp("") {
			env.Error("the watch counts as up while client-go retries")
		}
		env.with(func() { env.intercept = nil })
		env.wait(6 * time.Second)
		env.assertHealthy("first")
	})
}

func TestCacheIsFreshOnlyWhenTheHandlerHasSeenAConsistentList(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.changeTakes = time.Second
		env.start()
		env.with(func() {
			env.intercept = func(r *http.Request) *http.Response {
				if isStreamingList(r) {
					return nil
				}
				return refuse(http.StatusGone, metav1.StatusReasonExpired)
			}
			env.cuts++
			env.names = append(env.names, strings.Split("ghijklmnopqrstuvwxyz", "")...)
		})
		env.wait(15 * time.Second)
		if env.isUp("") {
			env.Error("the cache counts as fresh while the handler is still behind")
		}
		env.wait(15 * time.Second)
		env.assertHealthy(env.names...)
		if version := env.lists[1].URL.Query().Get("resourceVersion"); version != "" {
			env.Errorf("the second list asked for resourceVersion %s, which a stale cache could serve", version)
		}
	})
}

func TestProxyThatDropsBookmarksLeadsToAPlainList(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.dropsBookmarks = true
		env.start()
		env.wait(10 * time.Second)
		env.assertHealthy("first")
		env.add("second")
		env.wait(4 * time.Minute)
		env.assertHealthy("first", "second")
		if lists, warnings := env.listCount(), env.logged("WARN"); lists != 2 || warnings != 0 {
			env.Errorf("%d lists and %d warnings", lists, warnings)
		}
	})
}

func TestChangesDuringAPlainListReachTheHandlerBeforeTheCacheCountsAsFresh(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.changeTakes = time.Second
		env.names = append(env.names, strings.Split("ghijklmnopqrstuvwxyz", "")...)
		env.intercept = func(r *http.Request) *http.Response {
			if isStreamingList(r) {
				return refuse(http.StatusBadRequest, metav1.StatusReasonBadRequest)
			}
			if isWatch(r) {
				return nil
			}
			// The list takes five seconds, and shows the cluster as it was before the twenty changes.
			body, w := io.Pipe()
			time.AfterFunc(5*time.Second, func() {
				_ = w.CloseWithError(json.NewEncoder(w).Encode(document{
					"apiVersion": "batch/v1", "kind": "JobList", "metadata": metav1.ListMeta{ResourceVersion: "1"},
					"items": []document{env.object(1, "first", nil)},
				}))
			})
			return reply(http.StatusOK, body)
		}
		env.start()
		env.wait(15 * time.Second)
		if env.isUp("") {
			env.Error("the cache counts as fresh while the handler has yet to see what changed during the list")
		}
		env.wait(15 * time.Second)
		env.assertHealthy(env.names...)
	})
}

func TestWatchIsNotResumedOnARestoredServer(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.names = append(env.names, "second", "third")
		env.start()
		env.assertHealthy("first", "second", "third")
		env.with(func() { env.names = env.names[:1] })
		env.cut()
		env.wait(15 * time.Second)
		env.assertHealthy("first")
	})
}
