package informer_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

func refuseStreamingLists(r *http.Request) *http.Response {
	if isStreamingList(r) {
		return refuse(http.StatusBadRequest, metav1.StatusReasonBadRequest)
	}
	return nil
}

// client-go's Stream ignores the time-out of a request, so only a context can end it.
func TestPageThatNeverEndsIsGivenUp(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.intercept = func(r *http.Request) *http.Response {
			if isWatch(r) {
				return refuseStreamingLists(r)
			}
			body, w := io.Pipe()
			context.AfterFunc(r.Context(), func() { _ = w.CloseWithError(r.Context().Err()) })
			return reply(http.StatusOK, body)
		}
		env.start()
		env.with(func() { env.intercept = nil })
		env.wait(45 * time.Second)
		env.assertHealthy("first")
		if warnings := env.logged("cannot list and watch"); warnings != 1 {
			env.Errorf("%d warnings", warnings)
		}
	})
}

// Left to itself, client-go sends five requests a second.
func TestPlainListsAreNotThrottledByTheClient(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.intercept = refuseStreamingLists
		env.start(teams(50)...)
		if lists := env.listCount(); lists != 50 {
			env.Errorf("%d of 50 namespaces were listed in two seconds", lists)
		}
	})
}
