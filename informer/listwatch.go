package informer

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"gleaner/internal/object"
)

const (
	// openTimeout is how long a watch may take to open. client-go retries a 429 within that call.
	openTimeout = 75 * time.Second
	// overdueAfter is how long a watch may stay open after the timeout that the API server was given.
	overdueAfter = 30 * time.Second
)

var errNoStreaming = errors.New("a streaming list did not end, so plain lists are used")

func (r *informerRun) beginList() {
	r.mustRelist.Store(false)
	r.currentList.Store(r.lists.Add(1))
	r.awaitsMarker.Store(true)
	r.update(func(s *sourceState) { *s = sourceState{behind: true} }) // guard: behind-until-listed
}

// listAgain ends the watch, and any list that is under way.
func (r *informerRun) listAgain() {
	r.lists.Add(1)
	r.mustRelist.Store(true)
	r.update(func(s *sourceState) { s.behind = true })
	if cancel := r.cancelWatch.Load(); cancel != nil {
		(*cancel)()
	}
}

// list ignores the reflector's options, which would have the server send everything in one reply.
func (r *informerRun) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r.beginList()
	list, began := &metainternal.List{}, time.Now()
	version, err := r.Client.List(ctx, r.query, func(o *object.Object) {
		if r.Client.Reader.IsNeeded(o) {
			list.Items = append(list.Items, r.reuse(o))
		}
	})
	if err != nil {
		r.failed(ctx, "list", err, false)
		return nil, err
	}
	r.listTook.Store(int64(time.Since(began)))
	list.ResourceVersion = version
	r.markAlive(version)
	return list, nil
}

// watch opens a watch, which may begin with a streaming list.
func (r *informerRun) watch(parent context.Context, options metav1.ListOptions) (watch.Interface, error) {
	listing := options.SendInitialEvents != nil
	switch {
	case listing && r.plainLists.Load():
		return nil, errNoStreaming
	case listing:
		// With the last resourceVersion, which the reflector asks for, a stale cache of the API server could answer.
		options.ResourceVersion = "" // guard: consistent-relist
		r.beginList()
	case !r.awaitsMarker.Load():
		if err := r.checkVersion(parent, options.ResourceVersion); err != nil { // guard: resume-after-restore
			r.failed(parent, "list", err, false)
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(parent, time.Duration(*options.TimeoutSeconds)*time.Second+openTimeout+overdueAfter)
	r.cancelWatch.Store(&cancel)
	if r.mustRelist.Load() {
		cancel()
		return nil, errMustRelist
	}
	listed := r.Client.BeginList(r.kind)
	tooSlow := time.AfterFunc(openTimeout, cancel)
	upstream, err := r.Client.Watch(ctx, r.query, options)
	if !tooSlow.Stop() && err != nil {
		err = fmt.Errorf("the watch did not open within %v", openTimeout)
	}
	if err != nil {
		cancel()
		if r.mustRelist.Load() {
			err = errMustRelist
		}
		r.failed(parent, "watch", err, listing)
		return nil, err
	}
	r.update(func(s *sourceState) { s.open = true })
	events := make(chan watch.Event)
	relay := &relay{informerRun: r, events: events, proxy: watch.NewProxyWatcher(events), listing: listing, listed: listed}
	go func() {
		defer cancel()
		defer upstream.Stop()
		relay.run(ctx, upstream.ResultChan())
	}()
	return relay.proxy, nil
}

// failed reports a list or a watch that has failed. The reflector retries it.
func (r *informerRun) failed(ctx context.Context, verb string, err error, streamingList bool) {
	if ctx.Err() != nil {
		return
	}
	r.update(func(s *sourceState) { s.open = false })
	var status apierrors.APIStatus
	switch {
	case r.notServed != nil && apierrors.IsNotFound(err) && r.versionIsGone(ctx):
		r.notServed()
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		// This is routine: the reflector lists again.
	case streamingList && errors.As(err, &status) && !apierrors.IsTooManyRequests(err):
		// Older servers refuse streaming lists. A plain list follows, and reports any real failure.
	case apierrors.IsForbidden(err):
		r.forbidden(verb, err)
	default:
		r.warn(err)
	}
}
