package controller

import (
	"maps"
	"slices"
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/store"
)

// The simulation's checks. They go by the server's state, and share no code with package policy.

// checkSending runs as a DELETE leaves gleaner.
func (s *sim) checkSending(o *object.Object) {
	recorded := false
	for d, err := range s.c.Store.Intents() {
		s.must(err)
		recorded = recorded || (d.UID == string(o.UID) && (o.Kind != kinds.Service || d.Manifest != nil))
	}
	s.attempted[string(o.UID)] = true
	switch {
	case s.paused:
		s.fail("a DELETE was sent during a pause")
	case !recorded:
		s.fail("a DELETE was sent before its intent was on disk")
	case o.Kind == kinds.Service && (s.down[kinds.Job] || s.down[kinds.EndpointSlice] || !s.filled.Has(kinds.EndpointSlice)):
		s.fail("a Service's DELETE was sent without a watch of its evidence")
	case o.Kind == kinds.Service && s.now.Sub(s.podsListed) > listLife:
		s.fail("a Service's DELETE was sent %v after the last list of Pods", s.now.Sub(s.podsListed))
	case s.acknowledged[string(o.UID)]:
		s.fail("a second DELETE was sent")
	}
	s.toldBeforeSend = maps.Clone(s.told)
}

// unknowable reports whether i came into being after the server was asked about it, and before gleaner could hear of it.
// No client can close that window.
func (s *sim) unknowable(i *item, known map[object.Key]*item) bool {
	asked, wasAsked := s.answered[i.Key]
	return wasAsked && i.born > asked && (known[i.Key] == nil || known[i.Key].uid != i.uid)
}

// checkDeletion runs as a DELETE takes effect. known is what gleaner's caches had been told when it was sent.
func (s *sim) checkDeletion(i *item, known map[object.Key]*item, sent time.Time) {
	s.deletions = append(s.deletions, deletion{string(i.uid), s.now})
	inLastHour := slices.DeleteFunc(slices.Clone(s.deletions), func(d deletion) bool { return s.now.Sub(d.at) > time.Hour })
	switch {
	case float64(len(inLastHour)) > s.budget:
		s.fail("%d deletions in an hour, on a budget of %v", len(inLastHour), s.budget)
	case i.keep || i.deleting:
		s.fail("%v was marked, or already terminating", i)
	case i.Kind == kinds.Job && (i.finished.IsZero() || sent.Sub(i.finished) < simTTL):
		s.fail("%v went early", i)
	case i.Kind != kinds.Job && sent.Sub(i.created) < simGrace:
		s.fail("%v went within the grace of its creation", i)
	case i.Kind == kinds.Service:
		s.checkService(i, known, sent)
	case i.Kind == kinds.EndpointSlice:
		if service := s.serviceOf(i); service != nil && (i.serviceUID != "" || !s.unknowable(service, known)) {
			s.fail("%v went, and %v exists", i, service)
		}
	}
}

func (s *sim) checkService(i *item, known map[object.Key]*item, sent time.Time) {
	if job := s.jobOf(i); job != nil && (i.jobUID != "" || !s.unknowable(job, known)) {
		s.fail("%v went, and %v exists", i, job)
	}
	link := i.job
	if i.jobUID != "" {
		link = string(i.jobUID)
	}
	if at := s.toldBeforeSend[link]; sent.Sub(at) < simGrace {
		s.fail("%v went %v after an event for its Job", i, sent.Sub(at))
	}
	if user := s.userOf(i, known); user != nil {
		s.fail("%v went, though the cache held %v", i, user)
	}
	for _, pod := range s.podsOf(i) {
		if sent.Sub(pod.created) > listLife {
			s.fail("%v went, and %v is %v old", i, pod, sent.Sub(pod.created))
		}
	}
}

func (s *sim) jobOf(service *item) *item {
	if job := s.server[object.Key{Kind: kinds.Job, Namespace: service.Namespace, Name: service.job}]; job != nil && (service.jobUID == "" || service.jobUID == job.uid) {
		return job
	}
	return nil
}

func (s *sim) serviceOf(slice *item) *item {
	if service := s.server[object.Key{Kind: kinds.Service, Namespace: slice.Namespace, Name: slice.service}]; service != nil && (slice.serviceUID == "" || slice.serviceUID == service.uid) {
		return service
	}
	return nil
}

func (s *sim) podsOf(service *item) []*item {
	return slices.DeleteFunc(s.all(s.server, kinds.Pod), func(pod *item) bool { return service.jobUID != "" || pod.job != service.job })
}

func (s *sim) userOf(service *item, items map[object.Key]*item) *item {
	for _, i := range items {
		if (i.Kind == kinds.EndpointSlice && i.service == service.Name && i.endpoints && !i.deleting) ||
			(i.Kind == kinds.Job && i.subdomain == service.Name && i.finished.IsZero()) {
			return i
		}
	}
	return nil
}

// leftover returns an object that must go, or nil.
func (s *sim) leftover() *item {
	for _, i := range s.server {
		switch {
		case i.keep || i.deleting:
		case i.Kind == kinds.Job && !i.finished.IsZero(),
			i.Kind == kinds.Service && s.jobOf(i) == nil && s.userOf(i, s.server) == nil && len(s.podsOf(i)) == 0,
			i.Kind == kinds.EndpointSlice && s.serviceOf(i) == nil:
			return i
		}
	}
	return nil
}

// checkRecords runs at the end: each deletion is in the history once, and the store holds nothing stale.
func (s *sim) checkRecords() {
	s.must(s.c.flush())
	history := map[string]int{}
	for _, kind := range kinds.Default() {
		for d, err := range s.c.Store.History(kind.Name, time.Time{}) {
			s.must(err)
			if history[d.UID]++; !s.attempted[d.UID] && !s.crashed {
				s.fail("the history holds %s, for which no DELETE was sent", d.UID)
			}
			if live := s.stored(d.Record); live != nil && !live.deleting {
				s.fail("the history holds %v, which exists", live)
			}
		}
	}
	for _, d := range s.deletions {
		if history[d.uid] != 1 {
			s.fail("%s is in the history %d times", d.uid, history[d.uid])
		}
	}
	for r, err := range s.c.Store.Pending() {
		if s.must(err); s.stored(r) == nil {
			s.fail("the record of %s has outlived it", r.UID)
		}
	}
	for d, err := range s.c.Store.Intents() {
		s.must(err)
		s.fail("the DELETE of %s was never settled", d.UID)
	}
}

func (s *sim) stored(r store.Record) *item {
	key, _ := s.c.key(r)
	if live := s.server[key]; live != nil && string(live.uid) == r.UID {
		return live
	}
	return nil
}
