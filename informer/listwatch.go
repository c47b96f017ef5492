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

// errUsePlainList is of no kind that the reflector knows, so it gives up a streaming list.
var errUsePlainList = apierrors.NewBadRequest("a plain list is used in place of a streaming one")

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
	endTurn, err := r.awaitTurn(ctx, r.pace.opens)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	r.beginList()
	list, began := &metainternal.List{}, time.Now()
	version, err := r.Client.List(ctx, r.query, func(o *object.Object) {
		if r.Client.Reader.IsNeeded(o) {
			list.Items = append(list.Items, r.reuse(o))
		}
	})
	if err != nil {
		if isExpired(err) {
			// Only a watch expires as a matter of routine.
			err = errors.New("the list has expired: " + err.Error())
		}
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
	if listing && r.plainLists.Load() {
		return nil, errUsePlainList
	}
	// The watch that follows a plain list does not wait, or it would have more to replay than the relay allows for.
	if listing || !r.awaitsMarker.Load() {
		endTurn, err := r.awaitTurn(parent, r.pace.opens)
		if err != nil {
			return nil, err
		}
		defer endTurn()
	}
	switch {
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
		} else if listing && isRetriedAtOnce(err) {
			err = r.giveUpStream(err)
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
	case isExpired(err):
		// This is routine: the reflector lists again.
	case streamingList && errors.As(err, &status) && !apierrors.IsTooManyRequests(err):
		// Older servers refuse streaming lists. A plain list follows, and reports any real failure.
	case apierrors.IsForbidden(err):
		r.forbidden(verb, err)
	default:
		r.warn(err)
	}
}

func isExpired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }

// isRetriedAtOnce is true of the errors after which the reflector would ask for another streaming list, with no pause
// and no end. It knows a resourceVersion that is too large by its cause or, in a time-out, by its message.
func isRetriedAtOnce(err error) bool {
	return isExpired(err) || apierrors.IsTimeout(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// giveUpStream reports a streaming list that has failed, and returns the error after which the reflector sends a plain
// one. If that fails too, the reflector backs off. The handler is not told, because the kind is still being listed.
func (r *informerRun) giveUpStream(cause error) *apierrors.StatusError {
	for _, name := range r.versions.Names() {
		r.Metrics.WatchFailed(name)
	}
	r.Log.Warn("a streaming list has failed, so a plain list is tried",
		"resource", r.kind.Qualified(), "namespace", r.query.Namespace, "error", cause)
	return errUsePlainList
}
