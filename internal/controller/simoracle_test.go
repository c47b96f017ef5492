package controller_test

import (
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/controller/stage"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// The oracle checks what gleaner does against the promises of the manual. It goes by the simulated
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
	// noticed holds when a workload got its first Event since its notice was last withdrawn.
	noticed map[types.UID]time.Time
	// adopters holds the UID of the Job that has adopted a Service, by the UID of the Service.
	adopters map[string]string
	// amidFaults counts what was checked before the run came to rest.
	amidFaults map[string]int
}

type deletion struct {
	uid string
	at  time.Time
}

// sending is what gleaner could know when it sent a DELETE.
type sending struct {
	at        time.Time
	cache     map[object.Key]*item
	jobEvents map[string]time.Time
	answered  map[object.Key]answer
}

func newOracle() oracle {
	return oracle{
		jobEventsOnDisk: map[string]time.Time{}, mayBeInHistory: map[string]bool{},
		noticed: map[types.UID]time.Time{}, adopters: map[string]string{}, amidFaults: map[string]int{},
	}
}

func (s *sim) count(what string) {
	if !s.calm {
		s.amidFaults[what]++
	}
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
func (s *sim) Attempted(key object.Key, outcome stage.Outcome) {
	s.note("gleaner: %s/%s: %+v", key.Kind.Name, key.Name, outcome)
	if uid := string(outcome.Deleted); uid != "" {
		if s.reported[uid] {
			s.fail("the deletion of %s was reported twice", uid)
		}
		s.reported[uid] = true
	}
}

func (s *sim) observeReply(o *object.Object, err error) {
	s.acknowledged[string(o.UID())] = err == nil
	refused := apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err)
	if !refused {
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
	allows := func(need kinds.Need) bool { return need.Kind == kind && slices.Contains(need.Verbs(false), verb) }
	isPoll := s.pollNamespaces && verb == "get" && kind == kinds.Namespace
	if !isPoll && !slices.ContainsFunc(s.needs, allows) {
		s.fail("no kind's needs allow gleaner to %s %s", verb, kind.Resource)
	}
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
	case unwatched(kinds.Namespace), followsJob && unwatched(kinds.Job),
		o.Kind == kinds.Service && unwatched(kinds.EndpointSlice):
		s.fail("the DELETE of %s was sent without a watch that its rule reads", o.Ref())
	case followsJob && s.now.Sub(s.podsListed) > promisedListAge:
		s.fail("the DELETE of %s was sent %v after the last list of Pods", o.Ref(), s.now.Sub(s.podsListed))
	case followsJob && s.now.Sub(s.jobsListed) < simGrace/4:
		s.fail("the DELETE of %s was sent %v after the Jobs had been listed", o.Ref(), s.now.Sub(s.jobsListed))
	case namespace.keep && s.now.Sub(namespace.keptSince) > promisedListAge:
		s.fail("the DELETE of %s was sent %v after its Namespace had been marked", o.Ref(), s.now.Sub(namespace.keptSince))
	case s.acknowledged[string(o.UID())]:
		s.fail("a second DELETE was sent")
	}
	return sending{at: s.now, cache: maps.Clone(s.cache), jobEvents: maps.Clone(s.jobEvents), answered: s.running.answered}
}

// unknowable reports whether i was created after the server had been asked about it, and before
// a watch had delivered it. No client of Kubernetes can close that window.
func (sent sending) unknowable(i *item) bool {
	asked, wasAsked := sent.answered[i.Key]
	return wasAsked && i.createdVersion > asked.version && (sent.cache[i.Key] == nil || sent.cache[i.Key].uid != i.uid)
}

// checkDeletion runs as a DELETE takes effect.
func (s *sim) checkDeletion(i *item, sent sending) {
	s.deletions = append(s.deletions, deletion{string(i.uid), s.now})
	s.count("deletions of " + i.Kind.Name)
	isOld := func(d deletion) bool { return s.now.Sub(d.at) > time.Hour }
	inLastHour := slices.DeleteFunc(slices.Clone(s.deletions), isOld)
	switch {
	case float64(len(inLastHour)) > s.limits.Budget:
		s.fail("%d deletions in an hour, on a budget of %v", len(inLastHour), s.limits.Budget)
	case i.keep || i.terminating || i.unarchived || i.absurd:
		s.fail("%v was marked, held, already terminating, or had no true finish time", i)
	case i.Kind == kinds.Job || i.Kind == runKind:
		s.checkWorkload(i, sent)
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

func (s *sim) checkWorkload(i *item, sent sending) {
	if i.finished.IsZero() || sent.at.Sub(i.finished) < simTTL {
		s.fail("%v was deleted before its TTL had run out", i)
	}
	for _, dependent := range sent.cache {
		if dependent.isOwnedBy(i) && dependent.keep {
			s.fail("%v was deleted, although the cache held its marked %v", i, dependent)
		}
	}
	if s.files != nil {
		s.checkArchived(i, sent)
	}
	if s.rules.Notice > 0 {
		s.checkNotice(i, sent)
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
	job := s.objects[object.Key{Kind: kinds.Job, Namespace: i.Namespace, Name: i.job}]
	if job != nil && (i.jobUID == "" || i.jobUID == job.uid) {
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
		case s.isKeptByDependent(i):
		case (i.Kind == kinds.Job || i.Kind == runKind) && !i.finished.IsZero(),
			(i.Kind == kinds.Service || i.Kind == kinds.PVC) && s.jobOf(i) == nil && len(usersOf(i, s.objects)) == 0,
			i.Kind == kinds.EndpointSlice && s.serviceOf(i) == nil:
			return i
		}
	}
	return nil
}

// isKeptByDependent reports whether a Job owns something that is marked, or a Service that others still use.
func (s *sim) isKeptByDependent(job *item) bool {
	for _, i := range s.objects {
		if !i.isOwnedBy(job) {
			continue
		}
		if i.keep || (i.Kind == kinds.Service && (markedSliceOf(i, s.objects) != nil || usersOf(i, s.objects) != nil)) {
			return true
		}
	}
	return false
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
		for d, err := range s.store.HistoryWithoutManifests(kind.Name, time.Time{}) {
			s.must(err)
			if d.Reason == "with-owner" {
				if !s.mayBeInHistory[s.adopters[d.UID]] {
					s.fail("the history holds %s, although gleaner has deleted no owner of it", d.UID)
				}
				continue
			}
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
