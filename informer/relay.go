package informer

import (
	"context"
	"errors"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"gleaner/internal/object"
)

// endMarkerName is the name of an object that the relay makes up after each list. An informer tells its handler when
// the first list has been delivered, but not a later one. The marker follows the list through the informer's queues, so
// the handler has seen the whole list when the marker arrives. No real object can have a slash in its name.
const endMarkerName = "end/of/list"

// A streaming list ends with a bookmark. If fewer than minListEvents arrive
// in listInterval and there is still no bookmark, something on the way drops bookmarks.
const (
	listInterval  = 10 * time.Second
	minListEvents = 10
)

// relay passes the events of one watch on to the reflector, and notes what they say about the cache's health.
type relay struct {
	*informerRun
	events  chan watch.Event
	proxy   *watch.ProxyWatcher
	listing bool
	// listed takes the resourceVersion at which a streaming list ends.
	listed func(version string)
	// held holds the objects of a streaming list until it ends. The reflector would keep them in a map
	// that takes six times the memory, and would do so for all kinds at once.
	held []*object.Object
}

// run returns when the watch has ended, or the reflector has stopped it.
func (r *relay) run(ctx context.Context, upstream <-chan watch.Event) {
	if !r.listing && r.awaitsMarker.Load() {
		if !r.replay(ctx, upstream) { // guard: replay-after-list
			return
		}
		r.sendEndMarker()
	}
	var listProgress <-chan time.Time
	for received := 0; ; received++ {
		if r.listing && listProgress == nil {
			listProgress, received = time.After(listInterval), 0
		}
		select {
		case <-r.proxy.StopChan():
			return
		case <-listProgress:
			listProgress = nil
			if r.listing && received < minListEvents {
				r.stopStreaming()
				return
			}
		case event, open := <-upstream:
			if !r.pass(ctx, event, open) {
				return
			}
		}
	}
}

// replay passes on what changed while a plain list was being read. Nothing marks the end of those events, so it
// waits until they pause, but no longer than the list took. It reports whether the watch goes on.
func (r *relay) replay(ctx context.Context, upstream <-chan watch.Event) bool {
	const maxPause = 250 * time.Millisecond
	took := time.Duration(r.listTook.Load())
	for deadline := time.After(took); ; {
		select {
		case <-r.proxy.StopChan():
			return false
		case <-deadline:
			return true
		case <-time.After(maxPause):
			return true
		case event, open := <-upstream:
			if !r.pass(ctx, event, open) {
				return false
			}
		}
	}
}

// pass handles one event or, if open is false, the end of the watch. It reports whether the watch goes on.
func (r *relay) pass(ctx context.Context, event watch.Event, open bool) bool {
	switch {
	case ctx.Err() != nil:
		// The watch has stalled, or is overdue. A resumed one could stall too, and only a list proves the cache fresh.
		r.fail(errMustRelist)
		return false
	case !open && r.listing:
		r.fail(r.giveUpStream(errors.New("it ended before its bookmark")))
		return false
	case !open:
		// The watch is down until the next one is open, which a 429 can delay for a long time without any error.
		r.update(func(s *sourceState) { s.open = false }) // guard: down-between-watches
		close(r.events)
		return false
	case event.Type == watch.Error && r.listing && isRetriedAtOnce(apierrors.FromObject(event.Object)):
		r.fail(r.giveUpStream(apierrors.FromObject(event.Object)))
		return false
	case event.Type == watch.Error:
		r.failed(ctx, "watch", apierrors.FromObject(event.Object), r.listing)
		r.send(event)
		return false
	case r.listing && (event.Type == watch.Modified || event.Type == watch.Deleted):
		// Changes follow the list, so the bookmark between the two has been dropped.
		r.stopStreaming()
		return false
	}
	meta, ok := event.Object.(metav1.Object)
	if !ok {
		return r.send(event)
	}
	isRepeat := event.Type == watch.Bookmark && !r.listing && meta.GetResourceVersion() == r.alive.Load().version
	if isRepeat { // guard: repeated-bookmark
		r.markConnected()
	} else {
		r.markAlive(meta.GetResourceVersion())
	}
	endsList := r.listing && event.Type == watch.Bookmark &&
		meta.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true"
	if event.Type != watch.Bookmark && (r.listing || !r.Client.Reader.KeepsAllOf(r.kind)) {
		switch o, err := r.Client.Reader.Read(r.kind, event.Object); {
		case err != nil:
		case r.Client.Reader.IsNeeded(o) && r.listing:
			r.held = append(r.held, r.reuse(o))
			return true
		case r.Client.Reader.IsNeeded(o):
		case r.listing:
			return true
		default:
			// The cache may hold an earlier version, which was needed.
			event.Type = watch.Deleted
		}
	}
	if endsList {
		return r.endList(event, meta.GetResourceVersion())
	}
	return r.send(event)
}

// endList passes on the objects of a streaming list and its closing bookmark. It reports whether the watch goes on.
func (r *relay) endList(bookmark watch.Event, version string) bool {
	for _, o := range r.held {
		if !r.send(watch.Event{Type: watch.Added, Object: o}) {
			return false
		}
	}
	r.held = nil
	if !r.send(bookmark) {
		return false
	}
	r.listing = false
	r.listed(version) // guard: streamed-version
	r.sendEndMarker()
	return true
}

func (r *relay) send(event watch.Event) bool {
	select {
	case r.events <- event:
		return true
	case <-r.proxy.StopChan():
		return false
	}
}

// fail ends the watch with an error for the reflector.
func (r *relay) fail(err *apierrors.StatusError) {
	r.update(func(s *sourceState) { s.open = false })
	r.send(watch.Event{Type: watch.Error, Object: &err.ErrStatus})
}

func (r *relay) stopStreaming() {
	r.plainLists.Store(true)
	r.Log.Info("a streaming list did not end, perhaps because a proxy drops bookmarks; using plain lists",
		"resource", r.kind.Qualified(), "namespace", r.query.Namespace)
	r.fail(errUsePlainList)
}

// sendEndMarker adds the marker and removes it again, unless that has been done since the last list.
func (r *relay) sendEndMarker() {
	if !r.awaitsMarker.Load() {
		return
	}
	marker := r.example.DeepCopyObject()
	meta, list := marker.(metav1.Object), r.currentList.Load()
	meta.SetName(endMarkerName)
	meta.SetGeneration(list)
	meta.SetUID(types.UID(strconv.FormatInt(list, 10)))
	// The reflector resumes a watch from the resourceVersion of its last event.
	meta.SetResourceVersion(r.alive.Load().version)
	if r.send(watch.Event{Type: watch.Added, Object: marker}) {
		r.awaitsMarker.Store(false)
		r.send(watch.Event{Type: watch.Deleted, Object: marker})
	}
}
