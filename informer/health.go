package informer

import (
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

	mu sync.Mutex
	// unlisted and down count, for each namespace that has any, the sources that were never listed and those that are not up.
	unlisted, down map[string]int
	// unservedSources counts the sources whose CRD is installed, but serves none of the versions.
	unservedSources int
}

// source is one stream of objects.
type source struct {
	*group
	query cluster.Query
	// run is nil while a CRD is awaited. lookAgain then ends the wait for the next look.
	run       atomic.Pointer[informerRun]
	lookAgain chan struct{}
	// The group's lock guards the other fields.
	sourceState
	listed bool
}

type sourceState struct {
	// open is whether a watch is open. behind is set from the start of a list until the handler has seen the whole list.
	open, behind bool
	unserved     bool
}

func (s sourceState) isUp() bool { return s.open && !s.behind }

// needsAClusterRole is true of a guard that gleaner is not expected to have the permission for, because it may have only Roles.
func (g *group) needsAClusterRole() bool {
	return g.isGuard && g.versions[0].ClusterScoped && len(g.Namespaces) > 0
}

func count(counts map[string]int, namespace string, delta int) {
	counts[namespace] += delta
	if counts[namespace] == 0 {
		delete(counts, namespace)
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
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
	namespace, first := s.query.Namespace, !s.listed
	if first {
		s.listed = true
		count(s.unlisted, namespace, -1)
	}
	for _, kind := range s.versions {
		if s.unlisted[namespace] == 0 {
			s.handler.Listed(kind, namespace)
		}
		if first && len(s.unlisted) == 0 {
			s.handler.Filled(kind)
		}
	}
}

func (s *source) markFailed() {
	s.update(func(state *sourceState) { state.open = false })
	for _, kind := range s.versions {
		s.handler.ListFailed(kind, s.query.Namespace)
	}
	for _, name := range s.versions.Names() {
		s.Metrics.WatchFailed(name)
		s.Metrics.SetNamespaceUnwatched(name, s.query.Namespace, true)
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
	namespace, before := s.query.Namespace, s.sourceState
	change(&s.sourceState)
	s.unservedSources += oneIf(s.unserved) - oneIf(before.unserved)
	count(s.down, namespace, oneIf(before.isUp())-oneIf(s.isUp())) // guard: watch-down
	for _, kind := range s.versions {
		if s.listed || !s.needsAClusterRole() {
			s.Metrics.SetWatchUp(kind.Name, len(s.down) == 0 && (s.unservedSources == 0 || s.isGuard))
		}
		if before.isUp() == s.isUp() {
			continue
		}
		if s.down[namespace] == 0 {
			s.Metrics.SetNamespaceUnwatched(kind.Name, namespace, false)
		}
		s.handler.WatchingIn(kind, namespace, s.down[namespace] == 0)
	}
}
