package informer

import (
	"slices"
	"sync"
	"sync/atomic"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
)

// group holds the sources of one resource. There is one source for each namespace.
type group struct {
	Options
	// versions are the enabled versions of the resource, the preferred one first. Only one of them is watched at a time.
	versions kinds.Set
	handler  Handler
	isGuard  bool
	pace     pace

	sources []*source
	// mu guards the state of all sources.
	mu sync.Mutex
}

// source is one stream of objects.
type source struct {
	*group
	query cluster.Query
	// run is nil while a CRD is awaited. lookAgain then ends the wait for the next look.
	run       atomic.Pointer[informerRun]
	lookAgain chan struct{}
	sourceState
	listed bool
}

type sourceState struct {
	// open is whether a watch is open. behind is set from the start of a list until the handler has seen the whole list.
	open, behind bool
	unserved     bool
}

func (s sourceState) isUp() bool { return s.open && !s.behind }

func (g *group) all(test func(*source) bool) bool {
	return !slices.ContainsFunc(g.sources, func(s *source) bool { return !test(s) })
}

// needsAClusterRole is true of a guard that gleaner is not expected to be allowed, because it may have only Roles.
func (g *group) needsAClusterRole() bool {
	return g.isGuard && g.versions[0].ClusterScoped && len(g.Namespaces) > 0
}

// setServed tells the handler which version is being read. served is nil if none is.
func (s *source) setServed(served *kinds.Kind) {
	for _, kind := range s.versions {
		if kind.CRD {
			s.handler.Served(kind, s.query.Namespace, kind == served)
		}
	}
}

// markListed is called when the handler has seen a whole list.
func (s *source) markListed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := !s.listed
	s.listed = true
	for _, kind := range s.versions {
		s.handler.Listed(kind, s.query.Namespace)
		if first && s.all(func(s *source) bool { return s.listed }) {
			s.handler.Filled(kind)
		}
	}
}

func (s *source) state() sourceState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sourceState
}

// update changes the source's state, and tells the metrics and the handler.
func (s *source) update(change func(*sourceState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasUp := s.isUp()
	change(&s.sourceState)
	allUp := s.all(func(s *source) bool { return s.isUp() && (!s.unserved || s.isGuard) })
	for _, kind := range s.versions {
		if s.listed || !s.needsAClusterRole() {
			s.Metrics.SetWatchUp(kind.Name, allUp)
		}
		if s.isUp() == wasUp {
			continue
		}
		if s.isUp() {
			s.Metrics.SetNamespaceUnwatched(kind.Name, s.query.Namespace, false)
		}
		s.handler.WatchingIn(kind, s.query.Namespace, s.isUp()) // guard: watch-down
	}
}

func (s *source) forbidden(verb string, err error) {
	for _, kind := range s.versions {
		s.handler.Forbidden(kind, s.query.Namespace, verb)
	}
	if !s.needsAClusterRole() {
		s.warn(err)
	}
}

// warn reports a failure to the handler, the metrics and the log.
func (s *source) warn(err error) {
	s.update(func(state *sourceState) { state.open = false })
	for _, kind := range s.versions {
		s.handler.ListFailed(kind, s.query.Namespace)
	}
	for _, name := range s.versions.Names() {
		s.Metrics.WatchFailed(name)
		s.Metrics.SetNamespaceUnwatched(name, s.query.Namespace, true)
	}
	s.Log.Warn("cannot list and watch; deletions that depend on it wait, and gleaner keeps trying",
		"resource", s.versions[0].Qualified(), "namespace", s.query.Namespace, "error", err)
}
