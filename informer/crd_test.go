package informer_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

func versionsOf(t *testing.T, name string) kinds.Set {
	found, err := kinds.Builtin().Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// serveOnly answers a request for any other version with a 404, and ends the open watches.
func (env *testEnv) serveOnly(versions ...string) {
	env.with(func() {
		env.served = versions
		env.intercept = func(r *http.Request) *http.Response {
			if slices.Contains(versions, strings.Split(r.URL.Path, "/")[3]) {
				return nil
			}
			return refuse(http.StatusNotFound, metav1.StatusReasonNotFound)
		}
	})
	env.cut()
}

func TestKindIsEmptyWhileItsCRDIsMissing(t *testing.T) {
	onFakeClock(t, versionsOf(t, "jobset")[0], func(env *testEnv) {
		env.serveOnly()
		env.start()
		env.assertHealthy()

		env.serveOnly("v1alpha2")
		env.wait(11 * time.Second)
		env.assertHealthy("first")

		env.serveOnly()
		env.wait(5 * time.Second)
		env.assertHealthy()
		if env.logged("WARN") > 0 || !env.exports(`gleaner_watch_up{kind="jobset"} 1`) {
			env.Errorf("a missing CRD was taken for a fault:\n%s", env.log.String())
		}
	})
}

func TestGateways404IsNoProofThatACRDIsGone(t *testing.T) {
	onFakeClock(t, versionsOf(t, "jobset")[0], func(env *testEnv) {
		env.start()
		env.serveOnly()
		env.with(func() {
			env.served = []string{"v1alpha2"}
			// An informer that believed the 404 would start again at once, and the fake clock would never move on.
			notFound, requests := env.intercept, 0
			env.intercept = func(r *http.Request) *http.Response {
				if requests++; requests > 20 {
					return refuse(http.StatusBadGateway, metav1.StatusReasonUnknown)
				}
				return notFound(r)
			}
		})
		env.wait(time.Minute)
		env.mu.Lock()
		defer env.mu.Unlock()
		if env.up[""] || !env.cached["first"] {
			env.Errorf("up: %v; cached: %v", env.up, env.cached)
		}
	})
}

func TestCRDThatServesOnlyAnotherVersionIsReported(t *testing.T) {
	onFakeClock(t, versionsOf(t, "jobset")[0], func(env *testEnv) {
		env.start()
		env.serveOnly("v1")
		env.wait(time.Minute)
		if env.logged("WARN") != 1 || env.logged("does not serve the version") != 1 ||
			!env.exports(`gleaner_watch_up{kind="jobset"} 0`) {
			env.Errorf("the log:\n%s", env.log.String())
		}
	})
}

func TestOnlyOneVersionOfACRDIsWatched(t *testing.T) {
	versions := versionsOf(t, "mpijob")
	for want, served := range [][]string{{"v1", "v2beta1"}, {"v2beta1"}} {
		onFakeClock(t, versions[want], func(env *testEnv) {
			env.enabled = versions
			env.serveOnly(served...)
			env.start()
			env.assertHealthy("first")
			if env.listCount() != 1 || !strings.Contains(env.lists[0].URL.Path, versions[want].APIVersion()+"/") ||
				env.logged("WARN") > 0 {
				env.Errorf("%v: %d lists; the log:\n%s", served, env.listCount(), env.log.String())
			}
		})
	}
}
