package informer

import (
	"sync"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
)

type namespaceHandler interface {
	// WatchingIn is Watching for one of Options.Namespaces, or for all if namespace is empty.
	WatchingIn(kind *kinds.Kind, namespace string, up bool)
}

// group holds the sources of one kind. There is one source for each namespace and label selector.
type group struct {
	Options
	kind    *kinds.Kind
	handler Handler

	mu       sync.Mutex
	unsynced int
	// down counts the watches that are not open, for each namespace that has any.
	down map[string]int
}

// source is one stream of objects.
type source struct {
	*group
	query cluster.Query
	// synced and up are guarded by the group's lock.
	synced, up bool
}

func (s *source) markSynced() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.synced {
		return
	}
	s.synced = true
	s.unsynced--
	if s.unsynced == 0 {
		s.handler.Filled(s.kind)
	}
}

func (s *source) setUp(up bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.up == up {
		return
	}
	namespace := s.query.Namespace
	s.up = up
	if up {
		s.down[namespace]--
	} else {
		s.down[namespace]++ // guard: watch-down
	}
	if s.down[namespace] == 0 {
		delete(s.down, namespace)
	}
	s.Metrics.SetWatchUp(s.kind.Name, len(s.down) == 0)
	if handler, ok := s.handler.(namespaceHandler); ok {
		handler.WatchingIn(s.kind, namespace, s.down[namespace] == 0)
	} else {
		s.handler.Watching(s.kind, len(s.down) == 0)
	}
}
