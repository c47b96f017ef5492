package controller

import (
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// What launchers, people and watches do in the simulation.

type event struct {
	key     object.Key
	current *item
}

var watched = kinds.Set{kinds.Job, kinds.Service, kinds.EndpointSlice, kinds.Namespace}

func (s *sim) key(kind *kinds.Kind, name string) object.Key {
	return object.Key{Kind: kind, Namespace: s.namespace, Name: name}
}

// launch makes one change. With so few names, namesakes are the rule.
func (s *sim) launch() {
	name := func() string { return []string{"a", "b"}[s.random.IntN(2)] }
	kind := []*kinds.Kind{kinds.Job, kinds.Job, kinds.Service, kinds.Service, kinds.EndpointSlice, kinds.Pod}[s.random.IntN(6)]
	next := item{Key: s.key(kind, name())}
	old := s.server[next.Key]
	if old != nil {
		next = *old
		switch roll := s.random.IntN(8); {
		case old.deleting:
			if next.held = false; roll == 0 {
				s.remove(&next)
			}
			return
		case roll == 0:
			next.keep = !next.keep
		case kind == kinds.Job && roll < 3 && old.finished.IsZero():
			next.finished = s.now
		case kind == kinds.EndpointSlice && roll < 4:
			next.endpoints, next.generation = !next.endpoints, next.generation+1
		case kind == kinds.Service && roll < 6:
			return
		default:
			s.remove(old)
			return
		}
		s.write(next)
		return
	}
	switch next.job, next.service = name(), name(); kind {
	case kinds.Job:
		if s.chance(4) {
			next.subdomain = name()
		}
		if service := (item{Key: s.key(kinds.Service, "by-uid"), job: next.Name}); s.server[service.Key] == nil && s.stalled[kinds.Job] {
			// This launcher makes the Service right after the Job, and selects by UID.
			s.write(next)
			service.jobUID = s.server[next.Key].uid
			s.write(service)
			return
		}
		next.held = s.chance(10)
	case kinds.Service:
		if job := s.server[s.key(kinds.Job, next.job)]; job != nil && s.chance(2) {
			next.jobUID = job.uid
		}
	case kinds.EndpointSlice:
		if service := s.server[s.key(kinds.Service, next.service)]; service != nil && s.chance(2) {
			next.serviceUID = service.uid
		}
		next.endpoints, next.held = s.chance(4), s.chance(4)
	}
	s.write(next)
}

// deliver hands the controller one event.
func (s *sim) deliver(e event) {
	var before, after *object.Object
	old := s.cache[e.key]
	if delete(s.cache, e.key); old != nil {
		before = old.trimmed
	}
	if e.current != nil {
		after, s.cache[e.key] = e.current.trimmed, e.current
	}
	if before == after {
		return
	}
	s.note("cache: %s/%s is %v", e.key.Kind.Name, e.key.Name, e.current)
	// A Job's first listing is no event; the Job may have been there all along.
	if old != nil && e.key.Kind == kinds.Job {
		s.told[e.key.Name], s.told[string(old.uid)] = s.now, s.now
	}
	s.c.Changed(before, after)
}

// relist drops a kind's events. What came and went is never seen, and a deletion and a creation arrive as one update.
func (s *sim) relist(kind *kinds.Kind) {
	s.events[kind] = nil
	for _, i := range append(s.all(s.cache, kind), s.all(s.server, kind)...) {
		s.deliver(event{i.Key, s.server[i.Key]})
	}
	s.c.Watching(kind, true)
	if !s.filled.Has(kind) {
		s.filled = s.filled.With(kind)
		s.c.Filled(kind)
	}
	s.down[kind] = false
}

// watch lets one kind's watch make progress, unless it has stalled or is down.
func (s *sim) watch() {
	kind := watched[s.random.IntN(len(watched))]
	switch {
	case s.chance(25):
		s.stalled[kind] = !s.stalled[kind]
	case !s.filled.Has(kind) && s.chance(4):
		// The watch is open, but the handler is slow to get through the first list.
		s.stalled[kind] = true
		s.c.Watching(kind, true)
	case s.stalled[kind] && !s.filled.Has(kind) && s.chance(3):
		s.stalled[kind] = false
	case s.stalled[kind]:
	case !s.filled.Has(kind) || s.down[kind] || s.chance(30):
		s.relist(kind)
	case s.chance(30):
		s.note("the watch of %s is down", kind.Name)
		s.down[kind] = true
		s.c.Watching(kind, false)
	default:
		for len(s.events[kind]) > 0 && !s.chance(4) {
			e := s.events[kind][0]
			s.events[kind] = s.events[kind][1:]
			s.deliver(e)
		}
	}
}

// interleave is what can happen at any moment of a worker's attempt.
func (s *sim) interleave() {
	for s.chance(2) {
		switch roll := s.random.IntN(40); {
		case roll < 14:
			s.launch()
		case roll < 32:
			s.watch()
		case roll < 34:
			s.settle()
		case roll < 37:
			s.judgeAll()
		case roll < 39:
			s.paused = !s.paused
		default:
			panic(crash{})
		}
	}
}
