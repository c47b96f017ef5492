package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/fixture"
	"gleaner/test/proxy"
)

// beforeFirst calls change while the proxy holds back the first matching request.
func (env *testEnv) beforeFirst(verb, resource string, change func() error) {
	var once sync.Once
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is(resource, verb) {
			once.Do(func() {
				if err := change(); err != nil {
					env.Error(err)
				}
			})
		}
		forward(w)
	})
}

// stallWatches returns a flag. While the flag is true, the proxy drops the events of the resource's
// watches, so gleaner's cache goes stale. Only watches that open after this call are affected.
func (env *testEnv) stallWatches(resource string) *atomic.Bool {
	stalled := &atomic.Bool{}
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is(resource, "watch") {
			w = proxy.Muted(w, stalled.Load)
		}
		forward(w)
	})
	return stalled
}

func TestObjectMarkedBetweenVerdictAndDeleteSurvives(t *testing.T) {
	for resource, o := range map[string]fixture.Object{
		"jobs": fixture.Succeeded("x", longAgo), "services": fixture.Service("x"), "endpointslices": fixture.Slice("x", "gone"),
	} {
		t.Run(resource, func(t *testing.T) {
			env := newTestEnv(t, bare)
			env.create(o)
			env.beforeFirst("delete", resource, func() error { return env.annotate(o, "gleaner/keep", "true") })
			g := env.start()
			g.awaitMetric(1, "gleaner_deletion_errors_total", "code=409")
			g.awaitMetric(0, "gleaner_budget_spent")
			env.outlastGrace()
			env.assertStay(o)
		})
	}
}

func TestObjectReplacedBetweenVerdictAndDeleteSurvives(t *testing.T) {
	env := newTestEnv(t, bare)
	old := env.create(fixture.Succeeded("train", longAgo))
	replaced := make(chan fixture.Object, 1)
	env.beforeFirst("delete", "jobs", func() error {
		replacement := fixture.In(env.namespace, fixture.Job("train"))
		defer func() { replaced <- replacement }()
		if err := env.plane.Delete(t.Context(), old); err != nil {
			return err
		}
		return env.plane.Create(t.Context(), replacement)
	})
	g := env.start()
	g.awaitMetric(1, "gleaner_deletion_errors_total", "code=409")
	env.outlastGrace()
	env.assertStay(<-replaced)
}

// After etcd is restored from a backup, a different object with the same name can have the resourceVersion
// that gleaner evaluated. Only the UID precondition protects that object.
func TestUIDAloneSavesANamesake(t *testing.T) {
	env := newTestEnv(t, bare)
	old, replaced := env.create(fixture.Succeeded("train", longAgo)), make(chan fixture.Object, 1)
	var once sync.Once
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("jobs", "delete") {
			once.Do(func() {
				replacement := fixture.In(env.namespace, fixture.Job("train"))
				defer func() { replaced <- replacement }()
				body, err := io.ReadAll(r.HTTP.Body)
				err = errors.Join(err, env.plane.Delete(t.Context(), old), env.plane.Create(t.Context(), replacement))
				live, getErr := env.plane.Get(t.Context(), replacement)
				if live == nil || err != nil {
					t.Error("cannot replace the Job: ", errors.Join(err, getErr))
					return
				}
				body = regexp.MustCompile(`"resourceVersion":"\d+"`).ReplaceAll(body, fmt.Appendf(nil, `"resourceVersion":%q`, live.GetResourceVersion()))
				r.HTTP.Body, r.HTTP.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			})
		}
		forward(w)
	})
	g := env.start()
	g.awaitMetric(1, "gleaner_deletion_errors_total", "code=409")
	env.assertStay(<-replaced)
}

func TestParentThatTheCacheHasNotSeenSavesItsChild(t *testing.T) {
	t.Run("Job by name", func(t *testing.T) {
		env := newTestEnv(t, bare)
		stalled := env.stallWatches("jobs")
		g := env.start()
		stalled.Store(true)
		env.create(fixture.Job("train"))
		service := env.create(fixture.Service("train"))
		g.awaitLog("not an orphan after all")
		env.outlastGrace()
		env.assertStay(service)
	})
	t.Run("Job by UID, with labels of its own", func(t *testing.T) {
		env := newTestEnv(t, bare)
		stalled := env.stallWatches("jobs")
		g := env.start()
		stalled.Store(true)
		job := env.create(fixture.Labelled(fixture.Job("train"), "team", "ml"))
		service := env.create(fixture.Selecting("peers", "batch.kubernetes.io/controller-uid", string(job.GetUID())))
		g.awaitLog("not an orphan after all")
		env.outlastGrace()
		env.assertStay(service)
	})
	t.Run("Service of a slice", func(t *testing.T) {
		env := newTestEnv(t, bare)
		stalled := env.stallWatches("services")
		g := env.start()
		stalled.Store(true)
		slice := env.create(fixture.Owned(fixture.Slice("web-abc", "web"), env.create(fixture.Selecting("web", "app", "web"))))
		g.awaitLog("not an orphan after all")
		env.assertStay(slice)
	})
}

func TestEndpointThatTheCacheHasNotSeenSavesAServiceWithNoSelector(t *testing.T) {
	env := newTestEnv(t, bare)
	stalled := env.stallWatches("endpointslices")
	g := env.start()
	stalled.Store(true)
	env.create(fixture.Slice("manual", "db", "10.1.0.1"))
	service := env.create(fixture.Changed(fixture.Labelled(fixture.Service("db"), "gleaner/job", "gone"), func(svc *corev1.Service) { svc.Spec.Selector = nil }))
	g.awaitLog("not an orphan after all")
	env.assertStay(service)
}

func TestUnfinishedPodSavesItsService(t *testing.T) {
	env := newTestEnv(t, bare)
	pod, inUse := env.create(fixture.Pod("a-0", "a")), env.create(fixture.Service("a"))
	env.create(fixture.FinishedPod("b-0", "b", longAgo))
	unused := env.create(fixture.Service("b"))
	env.start()
	env.awaitGone(unused)
	env.outlastGrace()
	env.assertStay(inUse)

	env.delete(pod)
	env.awaitGone(inUse)
}

func TestFailedConfirmationDeletesNothing(t *testing.T) {
	for name, fault := range map[string]struct {
		verb, resource string
		answer         func(http.ResponseWriter)
	}{
		"Pods forbidden":  {"list", "pods", func(w http.ResponseWriter) { proxy.Fail(w, 403, metav1.StatusReasonForbidden) }},
		"Job GET fails":   {"get", "jobs", func(w http.ResponseWriter) { proxy.Fail(w, 500, metav1.StatusReasonInternalError) }},
		"a gateway's 404": {"get", "jobs", func(w http.ResponseWriter) { http.Error(w, "no route", 404) }},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, bare)
			service := env.create(fixture.Service("train"))
			env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
				// Without streaming lists, the informer of marked Pods lists too. Only that list has a label selector.
				if r.Is(fault.resource, fault.verb) && !r.HTTP.URL.Query().Has("labelSelector") {
					fault.answer(w)
					return
				}
				forward(w)
			})
			g := env.start()
			env.await("three failures", func() bool { return g.metric("gleaner_confirmation_errors_total") >= 3 })
			env.assertStay(service)
			env.proxy.Set(nil)
			env.awaitGone(service)
		})
	}
}
