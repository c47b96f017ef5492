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
func (r *informerRun) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r.setUp(false)
	list := &metainternal.List{}
	version, err := r.Client.List(ctx, r.query, func(o *object.Object) { list.Items = append(list.Items, r.reuse(o)) })
	if err != nil {
		r.failed(ctx, err, false)
		return nil, err
	}
	list.ResourceVersion = version
	r.markAlive()
	return list, nil
}

// watch opens a watch, reports its health, and ends it if it falls silent.
func (r *informerRun) watch(parent context.Context, options metav1.ListOptions) (watch.Interface, error) {
	listing := options.SendInitialEvents != nil
	if listing {
		r.setUp(false)
		r.markAlive()
	}
	// Silence counts across watches: client-go reports one that was cut at once as open and empty.
	idleTimeout := stallAfter
	idleTimeout -= time.Since(*r.lastAlive.Load()) // guard: silence-spans-watches
	if idleTimeout <= 0 {
		r.failed(parent, errStalled, false)
		return nil, errStalled
	}
	ctx, cancel := context.WithCancel(parent)
	silence := time.AfterFunc(idleTimeout, func() {
		r.failed(parent, errStalled, false)
		cancel()
	})
	upstream, err := r.Client.Watch(ctx, r.query, options)
	if err != nil {
		r.failed(ctx, err, listing)
		silence.Stop()
		cancel()
		return nil, err
	}
	r.setUp(!listing)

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
				// A resumed watch could stall just the same. Only a list proves the cache fresh, and this error makes the reflector list.
				send(watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired(errStalled.Error()).ErrStatus})
				return
			}
			if !open {
				return
			}
			if event.Type == watch.Error {
				r.failed(ctx, apierrors.FromObject(event.Object), listing)
			} else {
				r.markAlive()
				silence.Reset(stallAfter)
			}
			if listing && endsList(event) {
				listing = false
				r.setUp(true)
			}
			if !send(event) {
				return
			}
		}
	}()
	return relay, nil
}

func (r *informerRun) markAlive() { r.lastAlive.Store(new(time.Now())) }

func endsList(event watch.Event) bool {
	meta, ok := event.Object.(metav1.Object)
	return ok && event.Type == watch.Bookmark && meta.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true"
}

func (r *informerRun) failed(ctx context.Context, err error, streamingList bool) {
	if ctx.Err() != nil {
		return
	}
	if r.notFound != nil && apierrors.IsNotFound(err) {
		r.notFound()
		return
	}
	r.setUp(false)
	var status apierrors.APIStatus
	switch {
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		// Routine: the reflector lists again.
	case streamingList && errors.As(err, &status) && !apierrors.IsTooManyRequests(err):
		// Older servers refuse streaming lists. A plain list follows, and reports any real failure.
	default:
		r.Metrics.WatchFailed(r.kind.Name)
		r.Log.Warn("cannot list and watch; deletions that depend on it wait, and gleaner keeps trying",
			"resource", r.kind.Qualified(), "namespace", r.query.Namespace, "error", err)
	}
}
