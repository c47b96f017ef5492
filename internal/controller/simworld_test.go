package controller_test

import (
	"fmt"
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file holds what launchers, people and watches do in the simulation.

type event struct {
	key     object.Key
	current *item
}

func (s *sim) key(kind *kinds.Kind, name string) object.Key {
	return object.Key{Kind: kind, Namespace: s.namespace, Name: name}
}

// anyName has so few names to choose from that a new object usually has the name of an earlier one.
func (s *sim) anyName() string { return []string{"a", "b"}[s.random.IntN(2)] }

// launch creates, changes or deletes one object.
func (s *sim) launch() {
	choices := []*kinds.Kind{
		kinds.Job, kinds.Job, kinds.Job, kinds.Service, kinds.Service, kinds.EndpointSlice,
		kinds.Pod, kinds.PVC, kinds.PVC, runKind,
	}
	key := s.key(choices[s.random.IntN(len(choices))], s.anyName())
	if old := s.objects[key]; old != nil {
		s.change(old)
	} else {
		s.create(key)
	}
}

func (s *sim) change(old *item) {
	next, kind := *old, old.Kind
	switch roll := s.random.IntN(8); {
	case old.terminating:
		next.finalizer = false
		if roll == 0 {
			s.remove(&next)
		}
		return
	case roll == 0:
		next.keep = !next.keep
	case kind.Category == kinds.WorkloadCategory && kind != kinds.Pod && roll < 4 && old.finished.IsZero():
		next.finished = s.now
	case kind == kinds.Job && roll < 3 && s.files != nil:
		// Only the version changes, which gleaner need not evaluate, but must archive.
	case kind == runKind && roll < 7:
		next.unarchived = !next.unarchived
	case kind == kinds.EndpointSlice && roll < 4:
		next.endpoints, next.generation = !next.endpoints, next.generation+1
	case (kind == kinds.Service || kind == kinds.PVC || kind == kinds.EndpointSlice) && roll < 7:
		return
	default:
		s.remove(old)
		return
	}
	s.write(next)
}

func (s *sim) create(key object.Key) {
	next := item{Key: key, job: s.anyName(), service: s.anyName()}
	if s.chance(3) {
		next.mounts = s.anyName()
	}
	if s.chance(3) {
		next.finished = s.now
	}
	switch key.Kind {
	case kinds.Job:
		next.asksForTTL = true
		if s.chance(5) {
			// Most Jobs are deleted by their launcher before their TTL has run out.
			next.finished = s.now.Add(-simTTL)
		}
		if s.chance(4) {
			next.subdomain = s.anyName()
		}
		service := item{Key: s.key(kinds.Service, "by-uid"), job: next.Name}
		if s.objects[service.Key] == nil && s.stalled[kinds.Job] {
			// This launcher creates the Service right after the Job, and selects the Job by its UID.
			s.write(next)
			service.jobUID = s.objects[key].uid
			s.write(service)
			return
		}
		next.finalizer = s.chance(10)
	case kinds.Pod:
		if s.files != nil {
			next.owner = s.objects[s.key(kinds.Job, next.job)]
		}
	case kinds.Service:
		if s.rules.Adopt {
			next.job = next.Name
		}
		if job := s.objects[s.key(kinds.Job, next.job)]; job != nil && s.chance(2) {
			next.jobUID = job.uid
		}
	case kinds.PVC:
		if s.chance(2) {
			// Only its users can keep this PVC.
			next.job = "never-created"
		}
	case kinds.EndpointSlice:
		if s.chance(3) {
			next.service = "never-created"
		}
		if service := s.objects[s.key(kinds.Service, next.service)]; service != nil && s.chance(2) {
			next.serviceUID = service.uid
		}
		next.endpoints, next.finalizer = s.chance(4), s.chance(4)
	}
	s.write(next)
}

// collectGarbage deletes the Pods and Services whose Job is gone.
func (s *sim) collectGarbage() {
	for _, i := range append(sorted(s.objects, kinds.Pod), sorted(s.objects, kinds.Service)...) {
		if i.owner != nil && s.byUID(string(i.owner.uid)) == nil {
			s.remove(i)
		}
	}
}

// markNamespace sets gleaner/keep on the Namespace now and then, and soon takes it off again.
func (s *sim) markNamespace() {
	namespace := *s.objects[object.NamespaceKey(s.namespace)]
	if namespace.keep || s.chance(3) {
		namespace.keep, namespace.keptSince = !namespace.keep, s.now
		s.write(namespace)
	}
}

// addHostileTenant adds a namespace whose requests all fail or
// hang, with Jobs that are due or have absurd finish times.
func (s *sim) addHostileTenant() {
	const name = "hostile"
	s.write(item{Key: object.NamespaceKey(name)})
	due, endOfTime := s.now.Add(-time.Hour), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	for n, finished := range []time.Time{due, due, time.Unix(0, 0), endOfTime} {
		key := object.Key{Kind: kinds.Job, Namespace: name, Name: fmt.Sprint(name, n)}
		s.write(item{Key: key, finished: finished, absurd: n >= 2})
	}
	s.broken[name] = time.Duration(s.random.IntN(2)) * 10 * time.Second
}

// deliver hands gleaner one event.
func (s *sim) deliver(e event) {
	var before, after *object.Object
	old := s.cache[e.key]
	delete(s.cache, e.key)
	if old != nil {
		before = old.trimmed
	}
	if e.current != nil {
		after, s.cache[e.key] = e.current.trimmed, e.current
	}
	if before == after {
		return
	}
	s.note("cache: %s/%s is %v", e.key.Kind.Name, e.key.Name, e.current)
	// A Job in the first list is no event, because it may have been there all along.
	if old != nil && e.key.Kind == kinds.Job {
		s.jobEvents[e.key.Name], s.jobEvents[string(old.uid)] = s.now, s.now
	}
	s.c.Tracker.Changed(before, after)
}

// relist drops a kind's events.
// An object that came and went is never seen, and a deletion and a creation arrive as one update.
func (s *sim) relist(kind *kinds.Kind) {
	s.events[kind] = nil
	for _, i := range append(sorted(s.cache, kind), sorted(s.objects, kind)...) {
		s.deliver(event{i.Key, s.objects[i.Key]})
	}
	if kind == kinds.Job {
		s.jobsListed = s.now
	}
	s.c.Tracker.Listed(kind, "")
	s.c.Tracker.WatchingIn(kind, "", true)
	s.synced, s.down[kind] = s.synced.With(kind), false
}

// catchUp brings a kind's cache up to date, without a list unless one is needed.
func (s *sim) catchUp(kind *kinds.Kind) {
	if !s.synced.Has(kind) || s.down[kind] {
		s.relist(kind)
	}
	for _, e := range s.events[kind] {
		s.deliver(e)
	}
	s.events[kind] = nil
}

// watch lets one kind's watch make progress, unless it has stalled or is down.
func (s *sim) watch() {
	kind := watched[s.random.IntN(len(watched))]
	switch {
	case s.chance(25):
		s.stalled[kind] = !s.stalled[kind]
	case !s.synced.Has(kind) && s.chance(6):
		// The watch is open, but the handler is slow to get through the first list.
		s.stalled[kind] = true
		s.c.Tracker.WatchingIn(kind, "", true)
	case s.stalled[kind] && !s.synced.Has(kind) && s.chance(2):
		s.stalled[kind] = false
	case s.stalled[kind]:
	case !s.synced.Has(kind) || s.down[kind] || s.chance(60):
		s.relist(kind)
	case s.chance(30):
		s.note("the watch of %s is down", kind.Name)
		s.down[kind] = true
		s.c.Tracker.WatchingIn(kind, "", false)
	default:
		for len(s.events[kind]) > 0 && !s.chance(4) {
			e := s.events[kind][0]
			s.events[kind] = s.events[kind][1:]
			s.deliver(e)
		}
	}
}
