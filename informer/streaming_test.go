package informer_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"gleaner/internal/kinds"
)

const (
	tooLarge = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 504, "reason": "Timeout",
		"message": "Too large resource version", "details": {"causes": [{"reason": "ResourceVersionTooLarge"}]}}`
	expired = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 410, "reason": "Expired"}`
	aJob    = `{"apiVersion": "batch/v1", "kind": "Job",
		"metadata": {"namespace": "batch", "name": "first", "resourceVersion": "1"}}`
)

func event(eventType, object string) string {
	return fmt.Sprintf(`{"type": %q, "object": %s}`, eventType, object)
}

// answer has the server give one reply to the matching requests, and returns their count, which env.with guards.
func (env *testEnv) answer(matches func(*http.Request) bool, code int, body string) *int {
	// The fake clock stands still during a loop without a pause, so such a loop must be ended for the test to fail.
	const most = 1000
	count := new(0)
	env.with(func() {
		env.intercept = func(r *http.Request) *http.Response {
			if !matches(r) || *count == most {
				return nil
			}
			*count++
			return reply(code, strings.NewReader(body))
		}
	})
	return count
}

func TestStreamingListThatFailsIsFollowedByAWarningAndAPlainList(t *testing.T) {
	for name, test := range map[string]struct {
		code int
		body string
	}{
		"ends at once":             {http.StatusOK, ""},
		"ends before its bookmark": {http.StatusOK, event("ADDED", aJob)},
		"too large":                {http.StatusGatewayTimeout, tooLarge},
		"too large, as an event":   {http.StatusOK, event("ERROR", tooLarge)},
		"expired":                  {http.StatusGone, expired},
		"expired, as an event":     {http.StatusOK, event("ERROR", expired)},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeClock(t, kinds.Job, func(env *testEnv) {
				env.add("second")
				streams := env.answer(isStreamingList, test.code, test.body)
				env.start()
				env.wait(15 * time.Second)
				env.assertHealthy("first", "second")
				warnings, isCounted := env.logged("WARN"), env.exports(`gleaner_watch_errors_total{kind="job"} 1`)
				env.with(func() {
					if *streams != 1 || warnings != 1 || !isCounted {
						env.Errorf("%d streaming lists and %d warnings; counted: %v", *streams, warnings, isCounted)
					}
				})
			})
		})
	}
}

// By itself, the reflector gives up only a stream that ends within a second.
func TestStreamingListThatIsCutLateIsFollowedByAPlainList(t *testing.T) {
	onFakeClock(t, kinds.Job, func(env *testEnv) {
		env.intercept = func(r *http.Request) *http.Response {
			if !isStreamingList(r) {
				return nil
			}
			body, w := io.Pipe()
			time.AfterFunc(2*time.Second, func() { _ = w.Close() })
			return reply(http.StatusOK, body)
		}
		env.start()
		env.wait(15 * time.Second)
		env.assertHealthy("first")
	})
}

func TestListsThatKeepFailingBackOffAndWarn(t *testing.T) {
	for code, body := range map[int]string{http.StatusGatewayTimeout: tooLarge, http.StatusGone: expired} {
		onFakeClock(t, kinds.Job, func(env *testEnv) {
			requests := env.answer(func(*http.Request) bool { return true }, code, body)
			env.start()
			env.wait(time.Minute)
			isUp, warnings := env.isUp(""), env.logged("cannot list and watch")
			env.with(func() {
				if *requests > 30 || isUp || warnings == 0 {
					env.Errorf("%d: %d requests and %d warnings; up: %v", code, *requests, warnings, isUp)
				}
				env.intercept = nil
			})
			env.wait(time.Minute)
			env.assertHealthy("first")
		})
	}
}
