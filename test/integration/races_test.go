package integration

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/fixture"
	"gleaner/test/proxy"
)

// heldRequest is a request that the proxy keeps back, so that a test can make a change at just that moment.
type heldRequest struct {
	env     *testEnv
	request atomic.Pointer[proxy.Request]
	release func()
}

// holdFirst keeps the first matching request back until it is released. It adds to the proxy's other faults.
func (env *testEnv) holdFirst(matches func(proxy.Request) bool) *heldRequest {
	released, release := context.WithCancel(env.Context())
	held := &heldRequest{env: env, release: release}
	env.proxy.Add(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if matches(r) && held.request.CompareAndSwap(nil, &r) {
			<-released.Done()
		}
		forward(w)
	})
	return held
}

func (held *heldRequest) awaitHeld() *proxy.Request {
	held.env.Helper()
	held.env.await("the request that is to be held", func() bool { return held.request.Load() != nil })
	return held.request.Load()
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
		"jobs": fixture.Succeeded("x", longAgo), "services": fixture.Service("x"),
		"endpointslices": fixture.Slice("x", "gone"),
	} {
		t.Run(resource, func(t *testing.T) {
			env := newTestEnv(t, bare)
			env.create(o)
			deletion := env.holdFirst(isDelete)
			g := env.start()
			deletion.awaitHeld()
			env.must(env.annotate(o, "gleaner/keep", "true"))
			deletion.release()
			env.assertStayUntil("a conflict", g.exports(1, "gleaner_deletion_errors_total", "code=409"), o)
			g.awaitMetric(0, "gleaner_budget_spent")
			env.outlastGrace()
			env.assertStay(o)
		})
	}
}

func TestObjectReplacedBetweenVerdictAndDeleteSurvives(t *testing.T) {
	env := newTestEnv(t, bare)
	old, deletion := env.create(fixture.Succeeded("train", longAgo)), env.holdFirst(isDelete)
	g := env.start()
	deletion.awaitHeld()
	env.delete(old)
	replacement := env.create(fixture.Job("train"))
	deletion.release()
	env.assertStayUntil("a conflict", g.exports(1, "gleaner_deletion_errors_total", "code=409"), replacement)
	env.outlastGrace()
	env.assertStay(replacement)
}

// After etcd is restored from a backup, a different object with the same name can have the resourceVersion
// that gleaner evaluated. Only the UID precondition protects that object.
func TestUIDAloneSavesANamesake(t *testing.T) {
	env := newTestEnv(t, bare)
	old, deletion := env.create(fixture.Succeeded("train", longAgo)), env.holdFirst(isDelete)
	g := env.start()
	request := deletion.awaitHeld().HTTP
	env.delete(old)
	replacement := env.create(fixture.Job("train"))
	body, err := io.ReadAll(request.Body)
	env.must(err)
	itsVersion := fmt.Appendf(nil, `"resourceVersion":%q`, env.get(replacement).GetResourceVersion())
	body = regexp.MustCompile(`"resourceVersion":"\d+"`).ReplaceAll(body, itsVersion)
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	deletion.release()
	env.assertStayUntil("a conflict", g.exports(1, "gleaner_deletion_errors_total", "code=409"), replacement)
}

func TestParentThatTheCacheHasNotSeenSavesItsChild(t *testing.T) {
	t.Run("Job by name", func(t *testing.T) {
		env := newTestEnv(t, bare)
		stalled := env.stallWatches("jobs")
		g := env.start()
		stalled.Store(true)
		env.create(fixture.Job("train"))
		service := env.create(fixture.Service("train"))
		g.assertSavedByLiveCheck(service)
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
		g.assertSavedByLiveCheck(service)
		env.outlastGrace()
		env.assertStay(service)
	})
	t.Run("Service of a slice", func(t *testing.T) {
		env := newTestEnv(t, bare)
		stalled := env.stallWatches("services")
		g := env.start()
		stalled.Store(true)
		slice := env.create(
			fixture.Owned(fixture.Slice("web-abc", "web"), env.create(fixture.Selecting("web", "app", "web"))))
		g.assertSavedByLiveCheck(slice)
	})
}

func TestEndpointThatTheCacheHasNotSeenSavesAServiceWithNoSelector(t *testing.T) {
	env := newTestEnv(t, bare)
	stalled := env.stallWatches("endpointslices")
	g := env.start()
	stalled.Store(true)
	env.create(fixture.Slice("manual", "db", "10.1.0.1"))
	service := env.create(fixture.Changed(fixture.Labelled(fixture.Service("db"), "gleaner/job", "gone"),
		func(svc *corev1.Service) { svc.Spec.Selector = nil }))
	g.assertSavedByLiveCheck(service)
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
		"Pods forbidden": {"list", "pods", func(w http.ResponseWriter) { proxy.Fail(w, 403, metav1.StatusReasonForbidden) }},
		"Job GET fails": {
			"get", "jobs", func(w http.ResponseWriter) { proxy.Fail(w, 500, metav1.StatusReasonInternalError) },
		},
		"a gateway's 404": {"get", "jobs", func(w http.ResponseWriter) { http.Error(w, "no route", 404) }},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, bare)
			// The fault starts after the caches are filled, because without streaming lists the informers list Pods too.
			g := env.start()
			env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
				if r.Is(fault.resource, fault.verb) {
					fault.answer(w)
					return
				}
				forward(w)
			})
			service := env.create(fixture.Service("train"))
			failedThrice := func() bool { return g.metricOrZero("gleaner_confirmation_errors_total") >= 3 }
			env.assertStayUntil("three failures", failedThrice, service)
			env.proxy.Set(nil)
			env.awaitGone(service)
		})
	}
}
