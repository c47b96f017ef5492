package informer_test

import (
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

func jobSet(t *testing.T) *kinds.Kind {
	found, err := kinds.Builtin().Find("jobset")
	if err != nil {
		t.Fatal(err)
	}
	return found[0]
}

func TestKindIsEmptyWhileItsCRDIsMissing(t *testing.T) {
	onFakeClock(t, jobSet(t), func(env *testEnv) {
		notInstalled := func(*http.Request) *http.Response { return refuse(http.StatusNotFound, metav1.StatusReasonNotFound) }
		env.intercept = notInstalled
		env.start()
		env.assertHealthy()

		env.with(func() { env.intercept = nil })
		env.wait(11 * time.Second)
		env.assertHealthy("first")

		env.with(func() { env.intercept = notInstalled })
		env.cut()
		env.wait(5 * time.Second)
		env.assertHealthy()
	})
}
