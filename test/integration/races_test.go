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

// beforeFirst runs change while the first matching request waits in the proxy.
func (s *scene) beforeFirst(verb, resource string, change func() error) {
	var once sync.Once
	s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is(resource, verb) {
			once.Do(func() {
				if err := change(); err != nil {
					s.Error(err)
				}
			})
		}
		forward(w)
	})
}

// stallWatches has the watches of a resource that open from now on drop their events while the switch is on.
func (s *scene) stallWatches(resource string) *atomic.Bool {
	stalled := &atomic.Bool{}
	s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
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
			s := newScene(t, bare)
			s.create(o)
			s.beforeFirst("delete", resource, func() error { return s.annotate(o, "gleaner/keep", "true") })
			g := s.start()
			g.awaitMetric(1, "gleaner_deletion_errors_total", "code=409")
			g.awaitMetric(0, "gleaner_budget_spent")
			s.outlastGrace()
			s.assertStay(o)
		})
	}
}

func TestObjectReplacedBetweenVerdictAndDeleteSurvives(t *testing.T) {
	s := newScene(t, bare)
	old := s.create(fixture.Succeeded("train", longAgo))
	replaced := make(chan fixture.Object, 1)
	s.beforeFirst("delete", "jobs", func() error {
		namesake := fixture.In(s.namespace, fixture.Job("train"))
		defer func() { replaced <- namesake }()
		if err := s.plane.Delete(t.Context(), old); err != nil {
			return err
		}
		return s.plane.Create(t.Context(), namesake)
	})
	g := s.start()
	g.awaitMetric(1, "gleaner_deletion_errors_total", "code=409")
	s.outlastGrace()
	s.assertStay(<-replaced)
}

// After etcd is restored from a backup, a namesake can have the resourceVersion that was judged.
func TestUIDAloneSavesANamesake(t *testing.T) {
	s := newScene(t, bare)
	old, replaced := s.create(fixture.Succeeded("train", longAgo)), make(chan fixture.Object, 1)
	var once sync.Once
	s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("jobs", "delete") {
			once.Do(func() {
				namesake := fixture.In(s.namespace, fixture.Job("train"))
				defer func() { replaced <- namesake }()
				body, err := io.ReadAll(r.HTTP.Body)
				err = errors.Join(err, s.plane.Delete(t.Context(), old), s.plane.Create(t.Context(), namesake))
				live, getErr := s.plane.Get(t.Context(), namesake)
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
	g := s.start()
	g.awaitMetric(1, "gleaner_deletion_errors_total", "code=409")
	s.assertStay(<-replaced)
}

func TestParentThatTheCacheHasNotSeenSavesItsChild(t *testing.T) {
	t.Run("Job by name", func(t *testing.T) {
		s := newScene(t, bare)
		stalled := s.stallWatches("jobs")
		g := s.start()
		stalled.Store(true)
		s.create(fixture.Job("train"))
		service := s.create(fixture.Service("train"))
		g.awaitLog("not an orphan after all")
		s.outlastGrace()
		s.assertStay(service)
	})
	t.Run("Job by UID, with labels of its own", func(t *testing.T) {
		s := newScene(t, bare)
		stalled := s.stallWatches("jobs")
		g := s.start()
		stalled.Store(true)
		job := s.create(fixture.Labelled(fixture.Job("train"), "team", "ml"))
		service := s.create(fixture.Selecting("peers", "batch.kubernetes.io/controller-uid", string(job.GetUID())))
		g.awaitLog("not an orphan after all")
		s.outlastGrace()
		s.assertStay(service)
	})
	t.Run("Service of a slice", func(t *testing.T) {
		s := newScene(t, bare)
		stalled := s.stallWatches("services")
		g := s.start()
		stalled.Store(true)
		slice := s.create(fixture.Owned(fixture.Slice("web-abc", "web"), s.create(fixture.Selecting("web", "app", "web"))))
		g.awaitLog("not an orphan after all")
		s.assertStay(slice)
	})
}

func TestEndpointThatTheCacheHasNotSeenSavesAServiceWithNoSelector(t *testing.T) {
	s := newScene(t, bare)
	stalled := s.stallWatches("endpointslices")
	g := s.start()
	stalled.Store(true)
	s.create(fixture.Slice("manual", "db", "10.1.0.1"))
	service := s.create(fixture.Changed(fixture.Labelled(fixture.Service("db"), "gleaner/job", "gone"), func(s *corev1.Service) { s.Spec.Selector = nil }))
	g.awaitLog("not an orphan after all")
	s.assertStay(service)
}

func TestUnfinishedPodSavesItsService(t *testing.T) {
	s := newScene(t, bare)
	pod, inUse := s.create(fixture.Pod("a-0", "a")), s.create(fixture.Service("a"))
	s.create(fixture.FinishedPod("b-0", "b", longAgo))
	unused := s.create(fixture.Service("b"))
	s.start()
	s.awaitGone(unused)
	s.outlastGrace()
	s.assertStay(inUse)

	s.delete(pod)
	s.awaitGone(inUse)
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
			s := newScene(t, bare)
			service := s.create(fixture.Service("train"))
			s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
				if r.Is(fault.resource, fault.verb) {
					fault.answer(w)
					return
				}
				forward(w)
			})
			g := s.start()
			s.await("three failures", func() bool { return g.metric("gleaner_confirmation_errors_total") >= 3 })
			s.assertStay(service)
			s.proxy.Set(nil)
			s.awaitGone(service)
		})
	}
}
