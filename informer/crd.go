package informer

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/object"
)

// crdPoll is how often a missing CRD is looked for.
const crdPoll = 10 * time.Second

// followCRD runs an informer for as long as the kind's CRD is installed. While it is
// not, the kind counts as empty, so that nothing else waits for it.
func (s *source) followCRD(ctx context.Context) {
	for {
		installed, uninstall := context.WithCancel(ctx)
		r := &informerRun{source: s, notFound: uninstall}
		if err := r.start(installed); err != nil {
			s.Log.Error("cannot watch", "resource", s.kind.Qualified(), "error", err)
			uninstall()
		}
		<-installed.Done()
		if ctx.Err() != nil {
			return
		}
		r.end()
		s.Log.Info("its CRD is not installed; gleaner keeps looking for it", "kind", s.kind.Name, "apiVersion", s.kind.APIVersion(), "namespace", s.query.Namespace)
		s.markSynced()
		s.setUp(true)
		if !s.awaitCRD(ctx) {
			return
		}
		s.Log.Info("its CRD is now installed", "kind", s.kind.Name, "apiVersion", s.kind.APIVersion(), "namespace", s.query.Namespace)
	}
}

// awaitCRD asks by opening a watch that can match nothing, which needs no permission to read CRDs.
func (s *source) awaitCRD(ctx context.Context) bool {
	probe := s.query
	probe.Fields = "metadata.name=-"
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(crdPoll):
		}
		attempt, cancel := context.WithTimeout(ctx, crdPoll)
		w, err := s.Client.Watch(attempt, probe, metav1.ListOptions{})
		if err == nil {
			w.Stop()
		}
		cancel()
		if err == nil {
			return true
		}
		if !apierrors.IsNotFound(err) && ctx.Err() == nil {
			s.Metrics.WatchFailed(s.kind.Name)
		}
	}
}

// reported is what one informer has told the handler, so that those objects can be reported as gone when their CRD is removed.
type reported struct {
	mu      sync.Mutex
	ended   bool
	objects map[object.Key]*object.Object
}

func (r *informerRun) changed(old, current *object.Object) {
	if r.notFound == nil {
		r.handler.Changed(old, current)
		return
	}
	r.reported.mu.Lock()
	defer r.reported.mu.Unlock()
	switch {
	case r.reported.ended:
		return
	case current == nil:
		delete(r.reported.objects, old.Key)
	default:
		r.reported.objects[current.Key] = current
	}
	r.handler.Changed(old, current)
}

// end reports the objects of a removed CRD as gone.
func (r *informerRun) end() {
	r.reported.mu.Lock()
	defer r.reported.mu.Unlock()
	r.reported.ended = true
	for _, o := range r.reported.objects {
		r.handler.Changed(o, nil)
	}
}
