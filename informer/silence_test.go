package informer_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

// An old etcd cannot tell the API server that a quiet kind is up to date. So there are no bookmarks and no streaming
// lists, and from Kubernetes 1.34 a watch without a resourceVersion times out.
func TestQuietWatchOnAnOldEtcdIsHealthyUntilItStalls(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.noBookmarks = true
		env.intercept = func(r *http.Request) *http.Response {
			switch {
			case isStreamingList(r):
				return refuse(http.StatusInternalServerError, metav1.StatusReasonInternalError)
			case isWatch(r) && r.URL.Query().Get("resourceVersion") == "":
				return reply(http.StatusOK, strings.NewReader(event("ERROR", tooLarge)))
			}
			return nil
		}
		env.start()
		env.wait(time.Hour)
		env.assertHealthy("first")
		if lists, warnings := env.listCount(), env.logged("WARN"); lists != 1 || warnings != 0 {
			env.Errorf("%d lists and %d warnings", lists, warnings)
		}
		env.stall()
		env.add("second")
		env.wait(90 * time.Second)
		env.assertHealthy("first", "second")
	})
}

func TestBookmarksThatRepeatOneVersionHideNoStall(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.start()
		env.with(func() {
			// The informer's own watches reach a cache that no longer follows etcd.
			env.intercept = func(r *http.Request) *http.Response {
				if !r.URL.Query().Has("allowWatchBookmarks") || isStreamingList(r) {
					return nil
				}
				body, w := io.Pipe()
				context.AfterFunc(r.Context(), func() { _ = w.CloseWithError(r.Context().Err()) })
				go func() {
					for ; r.Context().Err() == nil; time.Sleep(30 * time.Second) {
						_, _ = io.WriteString(w, event("BOOKMARK", aJob))
					}
				}()
				return reply(http.StatusOK, body)
			}
		})
		env.cut()
		env.wait(time.Second)
		env.add("second")
		// Any longer, and the watch could be replaced for being overdue.
		env.wait(4*time.Minute + 50*time.Second)
		env.assertHealthy("first", "second")
	})
}

func TestBookmarksFromAServerWhoseEtcdIsFrozenDoNotKeepTheWatchUp(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.start()
		// Only the watch cache still answers.
		env.answer(func(r *http.Request) bool { return !isWatch(r) || isStreamingList(r) },
			http.StatusGatewayTimeout, tooLarge)
		env.wait(4*time.Minute + 50*time.Second)
		if env.isUp("") || env.logged("WARN") == 0 {
			env.Errorf("up: %v; %d warnings", env.isUp(""), env.logged("WARN"))
		}
	})
}

func TestWatchesThatAreAllMutedAreFoundOut(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.start()
		env.stall()
		env.with(func() {
			env.intercept = func(r *http.Request) *http.Response {
				if !isWatch(r) {
					return nil
				}
				body, _ := io.Pipe()
				return reply(http.StatusOK, body)
			}
		})
		env.wait(90 * time.Second)
		if warnings := env.logged("a new watch delivers nothing either"); warnings != 1 {
			env.Errorf("%d warnings", warnings)
		}
	})
}
