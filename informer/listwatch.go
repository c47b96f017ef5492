package informer

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"gleaner/internal/object"
)

// stallAfter is how long a watch may be silent. The API server sends a bookmark every minute.
const stallAfter = 75 * time.Second

var errStalled = errors.New("the watch has been silent for " + stallAfter.String())

// list ignores the reflector's options, which would have the server send everything in one reply.
func (s *source) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	s.setUp(false)
	list := &metainternal.List{}
	version, err := s.Client.List(ctx, s.query, func(o *object.Object) { list.Items = append(list.Items, s.reuse(o)) })
	if err != nil {
		s.failed(ctx, err, false)
		return nil, err
	}
	list.ResourceVersion = version
	return list, nil
}

// watch opens a watch, reports its health, and ends it if it falls silent.
func (s *source) watch(parent context.Context, options metav1.ListOptions) (watch.Interface, error) {
	listing := options.SendInitialEvents != nil
	if listing {
		s.setUp(false)
	}
	ctx, cancel := context.WithCancel(parent)
	silence := time.AfterFunc(stallAfter, func() {
		s.failed(parent, errStalled, false)
		cancel()
	})
	upstream, err := s.Client.Watch(ctx, s.query, options)
	if err != nil {
		s.failed(ctx, err, listing)
		silence.Stop()
		cancel()
		return nil, err
	}
	s.setUp(!listing)

	events := make(chan watch.Event)
	relay := watch.NewProxyWatcher(events)
	send := func(event watch.Event) bool {
		select {
		case events <- event:
			return true
		case <-relay.StopChan():
			return false
		}
	}
	go func() {
		defer cancel()
		defer silence.Stop()
		defer upstream.Stop()
		defer close(events)
		for {
			var event watch.Event
			open := false
			select {
			case event, open = <-upstream.ResultChan():
			case <-relay.StopChan():
			}
			if ctx.Err() != nil {
				// A resumed watch could stall just the same. Only a list proves the cache fresh, and this asks for one.
				send(watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired(errStalled.Error()).ErrStatus})
				return
			}
			if !open {
				return
			}
			silence.Reset(stallAfter)
			if event.Type == watch.Error {
				s.failed(ctx, apierrors.FromObject(event.Object), listing)
			} else if listing && endsList(event) {
				listing = false
				s.setUp(true)
			}
			if !send(event) {
				return
			}
		}
	}()
	return relay, nil
}

func endsList(event watch.Event) bool {
	meta, ok := event.Object.(metav1.Object)
	return ok && event.Type == watch.Bookmark && meta.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true"
}

func (s *source) failed(ctx context.Context, err error, streamingList bool) {
	if ctx.Err() != nil {
		return
	}
	s.setUp(false)
	var status apierrors.APIStatus
	switch {
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		// Routine: the reflector lists again.
	case streamingList && errors.As(err, &status) && !apierrors.IsTooManyRequests(err):
		// Older servers refuse streaming lists. A plain list follows, and reports any real fault.
	default:
		s.Metrics.WatchFailed(s.kind.Name)
		s.Log.Warn("cannot list and watch; deletions that depend on it wait, and gleaner keeps trying",
			"resource", s.kind.Qualified(), "namespace", s.query.Namespace, "error", err)
	}
}
