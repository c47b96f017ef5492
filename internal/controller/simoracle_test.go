package controller_test

import (
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/controller/stage"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// The oracle checks what gleaner does against the promises of docs/rules.md. It goes by the simulated
// server's state and by the store's file, and uses no constant, field or rule of the code that it checks.

const (
	// promisedListAge is how old the list of Pods, and the Namespace, behind a DELETE may be.
	promisedListAge = 5 * time.Second
	// longestAttempt is longer than the requests of one attempt can take together in the simulation.
	longestAttempt = 40 * time.Second
)

type oracle struct {
	stage.NoListener
	needs     kinds.Needs
	deletions []deletion
	// jobEvents holds when gleaner last got an event for a Job, by the Job's name and by its UID.
	// jobEventsOnDisk is the part of that which a crash must not make it forget.
	jobEvents, jobEventsOnDisk map[string]time.Time
	podsListed, jobsListed     time.Time
	// acknowledged and reported hold the UIDs whose DELETE succeeded,
	// and whose deletion was reported, in this life of the process.
	acknowledged, reported map[string]bool
	// mayBeInHistory holds the UIDs that gleaner has deleted, or cannot know that it has not.
	mayBeInHistory map[string]bool
}

type deletion struct {
	kind       *kinds.Kind
	uid        string
	at         time.Time
	amidFaults bool
}

// sending is what gleaner could know when it sent a DELETE.
type sending struct {
	at        time.Time
	cache     map[object.Key]*item
	jobEvents map[string]time.Time
	answered  map[object.Key]int
}

func newOracle() oracle {
	return oracle{jobEventsOnDisk: map[string]time.Time{}, mayBeInHistory: map[string]bool{}}
}

func (s *sim) observeStart() {
	s.jobEvents, s.acknowledged, s.reported = maps.Clone(s.jobEventsOnDisk), map[string]bool{}, map[string]bool{}
	// The crash may have come before or after the DELETE of an intent that is on disk.
	for d, err := range s.store.Intents() {
		s.must(err)
		s.mayBeInHistory[d.UID] = true
	}
}

// Attempted implements stage.Listener.
func (s *sim) Attempted(_ object.Key, outcome stage.Outcome) {
	if uid := string(outcome.Deleted); uid != "" {
		if s.reported[uid] {
			s.fail("the deletion of %s was reported twice", uid)
		}
		s.reported[uid] = true
	}
}

func (s *sim) observeReply(o *object.Object, err error) {
	s.acknowledged[string(o.UID())] = err == nil
	if refused := apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err); !refused {
		s.mayBeInHistory[string(o.UID())] = true
	}
}

// checkPermitted is the server's RBAC. It grants what the kinds' needs call for, as the chart does.
func (s *sim) checkPermitted(verb string, kind *kinds.Kind) {
	if s.needs == nil {
		for _, k := range enabled {
			s.needs = append(s.needs, k.Needs(s.rules.Features())...)
		}
	}
	if slices.ContainsFunc(s.needs, func(need kinds.Need) bool { return need.Kind == kind && slices.Contains(need.Verbs(false), verb) }) {
		return
	}
	s.fail("no kind's needs allow gleaner to %s %s", verb, kind.Resource)
}

// checkSending runs as a DELETE leaves gleaner.
func (s *sim) checkSending(o *object.Object) sending {
	onDisk := false
	for d, err := range s.store.Intents() {
		s.must(err)
		onDisk = onDisk || (d.UID == string(o.UID()) && (o.Kind != kinds.Service || d.Manifest != nil))
	}
	unwatched := func(kind *kinds.Kind) bool { return s.down[kind] || !s.synced.Has(kind) }
	followsJob, namespace := o.Kind == kinds.Service || o.Kind == kinds.PVC, s.objects[object.NamespaceKey(o.Namespace)]
	switch {
	case s.paused:
		s.fail("a DELETE was sent during a pause")
	case !onDisk:
		s.fail("a DELETE was sent before its intent and manifest were on disk")
	case unwatched(kinds.Namespace), followsJob && unwatched(kinds.Job), o.Kind == kinds.Service && unwatched(kinds.EndpointSlice):
		s.fail("the DELETE of %s/%s was sent without a watch that its rule reads", o.Kind.Name, o.Name)
	case followsJob && s.now.Sub(s.podsListed) > promisedListAge:
		s.fail("the DELETE of %s/%s was sent %v after the last list of Pods", o.Kind.Name, o.Name, s.now.Sub(s.podsListed))
	case followsJob && s.now.Sub(s.jobsListed) < simGrace/4:
		s.fail("the DELETE of %s/%s was sent %v after the Jobs had been listed", o.Kind.Name, o.Name, s.now.Sub(s.jobsListed))
	case namespace.keep && s.now.Sub(namespace.keptSince) > promisedListAge:
		s.fail("the DELETE of %s/%s was sent %v after its Namespace had been marked", o.Kind.Name, o.Name, s.now.Sub(namespace.keptSince))
	case s.acknowledged[string(o.UID())]:
		s.fail("a second DELETE was sent")
	}
	return sending{at: s.now, cache: maps.Clone(s.cache), jobEvents: maps.Clone(s.jobEvents), answered: s.running.answered}
}

// unknowable reports whether i was created after the server had been asked about it, and before
// a watch had delivered it. No client of Kubernetes can close that window.
func (sent sending) unknowable(i *item) bool {
	askedAt, wasAsked := sent.answered[i.Key]
	return wasAsked && i.createdVersion > askedAt && (sent.cache[i.Key] == nil || sent.cache[i.Key].uid != i.uid)
}

// checkDeletion runs as a DELETE takes effect.
func (s *sim) checkDeletion(i *item, sent sending) {
	s.deletions = append(s.deletions, deletion{i.Kind, string(i.uid), s.now, !s.calm})
	inLastHour := slices.DeleteFunc(slices.Clone(s.deletions), func(d deletion) bool { return s.now.Sub(d.at) > time.Hour })
	switch {
	case float64(len(inLastHour)) > s.limits.Budget:
		s.fail("%d deletions in an hour, on a budget of %v", len(inLastHour), s.limits.Budget)
	case i.keep || i.terminating || i.unarchived || i.absurd:
		s.fail("%v was marked, held, already terminating, or had no true finish time", i)
	case i.Kind == kinds.Job || i.Kind == runKind:
		if i.finished.IsZero() || sent.at.Sub(i.finished) < simTTL {
			s.fail("%v was deleted before its TTL had run out", i)
		}
	case sent.at.Sub(i.created) < simGrace:
		s.fail("%v was deleted within a grace period of its creation", i)
	case i.Kind == kinds.EndpointSlice:
		if service := s.serviceOf(i); service != nil && (i.serviceUID != "" || !sent.unknowable(service)) {
			s.fail("%v was deleted, and %v exists", i, service)
		}
	default:
		s.checkOrphanOfJob(i, sent)
	}
}

func (s *sim) checkOrphanOfJob(i *item, sent sending) {
	if job := s.jobOf(i); job != nil && (i.jobUID != "" || !sent.unknowable(job)) {
		s.fail("%v was deleted, and %v exists", i, job)
	}
	link := i.job
	if i.jobUID != "" {
		link = string(i.jobUID)
	}
	if since := sent.at.Sub(sent.jobEvents[link]); since < simGrace {
		s.fail("%v was deleted %v after an event for its Job", i, since)
	}
	if slice := markedSliceOf(i, sent.cache); slice != nil {
		s.fail("%v was deleted, although the cache held its marked %v", i, slice)
	}
	if users := usersOf(i, sent.cache); len(users) > 0 {
		s.fail("%v was deleted, although the cache held %v", i, users)
	}
	for _, user := range usersOf(i, s.objects) {
		age := sent.at.Sub(user.created)
		if (user.Kind == kinds.Pod && age > promisedListAge) || (i.Kind == kinds.PVC && age > longestAttempt) {
			s.fail("%v was deleted, and its user %v is %v old", i, user, age)
		}
	}
}

func (s *sim) jobOf(i *item) *item {
	if job := s.objects[object.Key{Kind: kinds.Job, Namespace: i.Namespace, Name: i.job}]; job != nil && (i.jobUID == "" || i.jobUID == job.uid) {
		return job
	}
	return nil
}

func (s *sim) serviceOf(slice *item) *item {
	service := s.objects[object.Key{Kind: kinds.Service, Namespace: slice.Namespace, Name: slice.service}]
	if service != nil && (slice.serviceUID == "" || slice.serviceUID == service.uid) {
		return service
	}
	return nil
}

// usersOf returns the items that keep a Service or a PVC.
func usersOf(i *item, items map[object.Key]*item) (users []*item) {
	for _, other := range items {
		pod, runningJob := other.Kind == kinds.Pod, other.Kind == kinds.Job && other.finished.IsZero()
		uses := (pod || runningJob) && other.mounts == i.Name
		if i.Kind == kinds.Service {
			uses = (pod && i.jobUID == "" && other.job == i.job) || (runningJob && other.subdomain == i.Name) ||
				(other.Kind == kinds.EndpointSlice && other.service == i.Name && other.endpoints && !other.terminating)
		}
		if uses && other.Namespace == i.Namespace {
			users = append(users, other)
		}
	}
	return users
}

// markedSliceOf returns an EndpointSlice that is marked, and that Kubernetes would delete with a Service.
func markedSliceOf(service *item, items map[object.Key]*item) *item {
	for _, i := range items {
		if i.Kind == kinds.EndpointSlice && i.serviceUID == service.uid && i.keep && !i.terminating {
			return i
		}
	}
	return nil
}

// leftover returns an object that gleaner must still delete, or nil.
func (s *sim) leftover() *item {
	for _, i := range s.objects {
		switch {
		case i.keep || i.terminating || i.unarchived || i.absurd || markedSliceOf(i, s.objects) != nil:
		case (i.Kind == kinds.Job || i.Kind == runKind) && !i.finished.IsZero(),
			(i.Kind == kinds.Service || i.Kind == kinds.PVC) && s.jobOf(i) == nil && len(usersOf(i, s.objects)) == 0,
			i.Kind == kinds.EndpointSlice && s.serviceOf(i) == nil:
			return i
		}
	}
	return nil
}

func (s *sim) hasIntents() bool {
	s.flush()
	for range s.store.Intents() {
		return true
	}
	return false
}

// checkStore runs at the end. Each deletion must be in the history once, and the store must hold nothing stale.
func (s *sim) checkStore() {
	if s.hasIntents() {
		s.fail("an intent was never resolved")
	}
	history := map[string]int{}
	for _, kind := range enabled {
		for d, err := range s.store.History(kind.Name, time.Time{}) {
			s.must(err)
			history[d.UID]++
			if !s.mayBeInHistory[d.UID] {
				s.fail("the history holds %s, although gleaner knew that it had not deleted it", d.UID)
			}
			if live := s.byUID(d.UID); live != nil && !live.terminating {
				s.fail("the history holds %v, which exists", live)
			}
		}
	}
	for _, d := range s.deletions {
		if history[d.uid] != 1 {
			s.fail("%s is in the history %d times", d.uid, history[d.uid])
		}
	}
	for r, err := range s.store.Pending() {
		s.must(err)
		if s.byUID(r.UID) == nil {
			s.fail("the record of %s has outlived the object", r.UID)
		}
	}
}

func (s *sim) byUID(uid string) *item {
	for _, i := range s.objects {
		if string(i.uid) == uid {
			return i
		}
	}
	return nil
}
