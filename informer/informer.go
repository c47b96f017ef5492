// Package informer keeps shared informers running on the kinds that the rules
// read, trims what they cache, and reports their changes and their health.
package informer

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/metrics"
)

// Handler receives what the informers learn. It is called from several goroutines.
// A namespace is one of Options.Namespaces, or empty for all.
type Handler interface {
	// Changed reports an object that was added (old is nil), changed, or removed (current is nil).
	Changed(old, current *object.Object)
	// Listed reports that Changed has been called for all that a consistent list has shown. It follows every list.
	Listed(kind *kinds.Kind, namespace string)
	// Filled reports, once, that the kind has been listed in every namespace.
	Filled(kind *kinds.Kind)
	// WatchingIn reports whether the cache is being kept fresh.
	WatchingIn(kind *kinds.Kind, namespace string, up bool)
	// Served reports whether the objects of a custom resource come at this version.
	Served(kind *kinds.Kind, namespace string, served bool)
	// ListFailed reports that a list or a watch has failed, and will be retried.
	ListFailed(kind *kinds.Kind, namespace string)
	// Forbidden reports that the API server has denied the verb list or watch. That holds until the next Listed.
	Forbidden(kind *kinds.Kind, namespace, verb string)
}

// Options says what to watch.
type Options struct {
	Client *cluster.Client
	Kinds  kinds.Set
	// Namespaces is empty for all.
	Namespaces []string
	Metrics    *metrics.Metrics
	Log        *slog.Logger
	// Guards are those of Kinds that are watched only to guard cascades.
	// gleaner goes on without the permission for one, and does not poll for its CRD.
	Guards kinds.Set
}

// queries returns one query for each namespace.
func (o Options) queries(kind *kinds.Kind) (queries []cluster.Query) {
	namespaces := o.Namespaces
	if len(namespaces) == 0 || kind.ClusterScoped {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		queries = append(queries, o.queryOf(kind, namespace))
	}
	return queries
}

func (o Options) queryOf(kind *kinds.Kind, namespace string) cluster.Query {
	return cluster.Query{Kind: kind, Namespace: namespace, Metadata: o.Client.Reader.OnlyMetadata(kind)}
}

func (o Options) areGuards(versions kinds.Set) bool { return len(versions.Without(o.Guards...)) == 0 }

// Informers are the watches of all kinds.
type Informers struct {
	sources []*source
}

// New prepares one watch for each resource and namespace.
func New(options Options, handler Handler) *Informers {
	all, allKinds := &Informers{}, rate.NewLimiter(opensPerSecond, opensPerSecond)
	for _, versions := range options.Kinds.ByResource() {
		g := &group{Options: options, versions: versions, handler: handler, isGuard: options.areGuards(versions)}
		g.pace = pace{
			allKinds: allKinds, opens: make(chan struct{}, opensAtOnce), checks: make(chan struct{}, opensAtOnce),
		}
		for _, query := range options.queries(versions[0]) {
			g.sources = append(g.sources, &source{group: g, query: query, lookAgain: make(chan struct{}, 1)})
		}
		all.sources = append(all.sources, g.sources...)
		if !g.needsAClusterRole() {
			options.Metrics.SetWatchUp(versions[0].Name, false)
		}
	}
	return all
}

// Start runs the informers until ctx ends. Nothing waits for them to stop,
// because a streaming list that is backing off ignores cancellation.
func (all *Informers) Start(ctx context.Context) error {
	for _, s := range all.sources {
		if kind := s.versions[0]; kind.CRD {
			go s.followCRD(ctx)
		} else if err := s.newRun(kind).start(ctx); err != nil {
			return fmt.Errorf("watching %s: %w", kind.Qualified(), err)
		}
	}
	return nil
}

// ListAgain has every kind listed again. When it returns, the handler has been told that all watches are down.
func (all *Informers) ListAgain() {
	for _, s := range all.sources {
		if r := s.run.Load(); r != nil {
			r.listAgain()
		}
	}
}

// informerRun is one informer on a source. A custom resource gets a new one each time that its CRD is installed.
type informerRun struct {
	*source
	kind *kinds.Kind
	// query is the source's, at the version of this run.
	query   cluster.Query
	example runtime.Object
	cached  cache.Store
	ownPace *rate.Limiter
	// lists counts the lists that have begun or been called for. Only the end of the latest makes the cache fresh.
	lists atomic.Int64
	// currentList is the number of the last list that has begun, and listTook is how long the last plain list took.
	currentList, listTook atomic.Int64
	// awaitsMarker is set from the start of a list until its end marker has been sent.
	awaitsMarker atomic.Bool
	// plainLists is set once a streaming list has failed to end.
	plainLists atomic.Bool
	// mustRelist is set from a stall until the next list begins.
	mustRelist  atomic.Bool
	alive       atomic.Pointer[signOfLife]
	cancelWatch atomic.Pointer[context.CancelFunc]
	// notServed ends the run when the API server no longer serves its version. It is nil for Kubernetes' own kinds.
	notServed func()
	reported  reported
}

func (s *source) newRun(kind *kinds.Kind) *informerRun {
	r := &informerRun{source: s, kind: kind, query: s.queryOf(kind, s.query.Namespace)}
	r.ownPace = rate.NewLimiter(rate.Every(time.Second), opensInARow)
	r.reported.objects = map[object.Key]*object.Object{}
	s.run.Store(r)
	return r
}

func (r *informerRun) start(ctx context.Context) (err error) {
	r.example, err = r.query.Example()
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactoryWithOptions(r.Client.Clientset, 0, informers.WithTransform(r.trim))
	// The factory's own list function would hold every object whole before any is trimmed.
	informer := factory.InformerFor(r.example, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		listWatch := &cache.ListWatch{ListWithContextFunc: r.list, WatchFuncWithContext: r.watch}
		// A nil type turns off the reflector's type check, because the relay sends both trimmed and whole objects.
		options := cache.SharedIndexInformerOptions{ObjectDescription: r.kind.Qualified()}
		return cache.NewSharedIndexInformerWithOptions(listWatch, nil, options)
	})
	r.cached = informer.GetStore()
	// list and watch report every failure, including those that never reach this handler.
	if err := informer.SetWatchErrorHandler(func(*cache.Reflector, error) {}); err != nil {
		return err
	}
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(added any) { r.changed(nil, unwrap(added)) },
		UpdateFunc: func(old, current any) { r.changed(unwrap(old), unwrap(current)) },
		DeleteFunc: func(removed any) { r.changed(unwrap(removed), nil) },
	})
	if err != nil {
		return err
	}
	// The reflector sees no event until a streaming list has ended, and would warn of that. So its log is for debugging.
	const debugVerbosity = 4
	factory.StartWithContext(klog.NewContext(ctx, klog.FromContext(ctx).V(debugVerbosity)))
	go r.detectStalls(ctx)
	return nil
}

// changed is the informer's event handler.
func (r *informerRun) changed(old, current *object.Object) {
	r.reported.mu.Lock()
	defer r.reported.mu.Unlock()
	switch o := cmp.Or(current, old); {
	case r.reported.ended:
	case o.Name != endMarkerName:
		if r.notServed != nil {
			r.reported.note(old, current)
		}
		r.handler.Changed(old, current)
	case current != nil && int64(current.Generation) == r.lists.Load():
		r.setServed(r.kind)
		r.markListed()
		// Another list may have begun meanwhile.
		r.update(func(s *sourceState) { s.behind = int64(current.Generation) != r.lists.Load() })
	}
}

func (r *informerRun) trim(raw any) (any, error) {
	whole, ok := raw.(runtime.Object)
	if !ok {
		return raw, nil
	}
	o, err := r.Client.Reader.Read(r.kind, whole)
	if err != nil {
		return nil, err
	}
	return r.reuse(o), nil
}

// reuse returns the cached copy of an unchanged object, so that listing again does not double the memory.
func (r *informerRun) reuse(o *object.Object) *object.Object {
	item, _, _ := r.cached.Get(o)
	if old := unwrap(item); old != nil && old.UID() == o.UID() && old.ResourceVersion() == o.ResourceVersion() {
		return old
	}
	return o
}

func unwrap(item any) *object.Object {
	if tombstone, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = tombstone.Obj
	}
	o, _ := item.(*object.Object)
	return o
}
