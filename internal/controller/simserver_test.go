package controller_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// server is the simulated API server.
// Any request can fail or be slow, and anything can change before and after it is answered.
type server struct {
	objects map[object.Key]*item
	version int
	// events holds what each kind's watch has yet to deliver.
	events map[*kinds.Kind][]event
	// failNextDelete, if it is set, is the error of the next DELETE, which then has no effect.
	failNextDelete error
	// refuseDelete, if it is set, returns the error of each DELETE, or nil to let it through.
	refuseDelete func(object.Key) error
	// podListTakes delays the reply to every list of Pods.
	podListTakes time.Duration
	// slowNext delays the reply to the next request.
	slowNext bool
	// broken holds the namespaces in which every request fails, each with the time that such a request takes.
	broken map[string]time.Duration
	// files is the archive. It is nil without --archive.
	files map[string][]byte
}

var faults = []error{
	apierrors.NewTooManyRequests("", 1), apierrors.NewInternalError(errors.New("etcd")), context.DeadlineExceeded,
}

// sorted returns the items of one kind in a fixed order, so that the seed alone decides the run.
func sorted(items map[object.Key]*item, kind *kinds.Kind) (list []*item) {
	for i := range maps.Values(items) {
		if i.Kind == kind {
			list = append(list, i)
		}
	}
	slices.SortFunc(list, func(a, b *item) int { return cmp.Compare(a.version, b.version) })
	return list
}

func (s *sim) request(verb string, key object.Key, answer func() error) error {
	s.checkPermitted(verb, key.Kind)
	return s.exchange(verb, key, answer)
}

// exchange wraps the server's answer in what can happen before and after it.
func (s *sim) exchange(verb string, key object.Key, answer func() error) error {
	kind, name := key.Kind, key.Name
	if delay, broken := s.broken[key.Namespace]; broken && kind != kinds.Namespace {
		s.park(wait{until: s.now.Add(delay)})
		s.note("%s %s/%s times out", verb, kind.Name, name)
		return context.DeadlineExceeded
	}
	if s.chance(2) {
		s.park(wait{until: s.now})
	}
	var err error
	if verb == "delete" {
		err, s.failNextDelete = s.failNextDelete, nil
		if s.refuseDelete != nil {
			err = s.refuseDelete(key)
		}
	}
	if s.chance(12) {
		err = faults[s.random.IntN(len(faults))]
	}
	if err != nil {
		s.note("%s %s/%s fails: %v", verb, kind.Name, name, err)
		return err
	}
	err = answer()
	s.note("%s %s/%s: %v", verb, kind.Name, name, err)
	if s.slowNext || s.chance(10) {
		s.slowNext = false
		s.park(wait{until: s.now.Add(8 * time.Second)})
	} else if s.chance(2) {
		s.park(wait{until: s.now})
	}
	if s.chance(12) {
		s.note("the reply to %s %s/%s is lost", verb, kind.Name, name)
		return context.DeadlineExceeded
	}
	return err
}

func (s *sim) read(verb string, key object.Key) (o *object.Object, err error) {
	err = s.request(verb, key, func() error {
		s.running.answered[key] = answer{s.objects[key], s.version}
		if live := s.objects[key]; live != nil {
			o = live.trimmed
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return o, nil
}

func (s *sim) Get(_ context.Context, key object.Key) (*object.Object, error) {
	return s.read("get", key)
}

func (s *sim) Find(_ context.Context, key object.Key) (*object.Object, error) {
	return s.read("list", key)
}

func (s *sim) list(q cluster.Query, visit func(*item)) error {
	// The simulation has no CronJobs or Deployments.
	// If each of those empty lists could fail as often as any request, few PVCs would ever go.
	if q.Kind.CreatesPodsForEver() && !s.chance(8) {
		s.checkPermitted("list", q.Kind)
		return nil
	}
	var listed []*item
	err := s.request("list", object.Key{Kind: q.Kind, Namespace: q.Namespace}, func() error {
		listed = sorted(s.objects, q.Kind)
		if q.Kind == kinds.Pod {
			s.podsListed = s.now
		}
		return nil
	})
	if q.Kind == kinds.Pod && s.podListTakes > 0 {
		s.park(wait{until: s.now.Add(s.podListTakes)})
	}
	for _, i := range listed {
		if err == nil && i.Namespace == q.Namespace {
			visit(i)
		}
	}
	return err
}

func (s *sim) List(_ context.Context, q cluster.Query, visit func(*object.Object)) (string, error) {
	return "", s.list(q, func(i *item) { visit(i.trimmed) })
}

func (s *sim) KindOf(context.Context, schema.GroupKind) (*kinds.Kind, error) {
	s.fail("an owner was looked up without --allow-owner")
	return nil, nil
}

func (s *sim) NamespacedKinds(context.Context) (kinds.Set, error) {
	s.fail("a Namespace was searched, although none can expire")
	return nil, nil
}

func (s *sim) ServedVersions(context.Context, *kinds.Kind) ([]string, error) {
	s.fail("discovery was asked, although no list has had a 404")
	return nil, nil
}

// No list of the simulation catches up, so the oracle sees whether one that is too old is relied on.
func (s *sim) LiveList(_ context.Context, q cluster.Query, visit func(*object.Object)) (time.Time, error) {
	return time.Time{}, s.list(q, func(i *item) { visit(i.trimmed) })
}

func (s *sim) LiveLabels(_ context.Context, q cluster.Query, visit func(string, labels.Set)) (time.Time, error) {
	return time.Time{}, s.list(q, func(i *item) { visit(i.Name, i.raw().GetLabels()) })
}

func (s *sim) Manifest(_ context.Context, o *object.Object) (manifest []byte, release func(), err error) {
	err = s.request("get", o.Key, func() error {
		if live := s.objects[o.Key]; live != nil && live.matches(o) {
			manifest = []byte("{}")
		}
		return nil
	})
	return manifest, func() {}, err
}

// ifUnchanged checks the preconditions of a write.
func (s *sim) ifUnchanged(o *object.Object) (*item, error) {
	switch live := s.objects[o.Key]; {
	case live == nil:
		return nil, apierrors.NewNotFound(o.Kind.GVR().GroupResource(), o.Name)
	case !live.matches(o):
		return nil, apierrors.NewConflict(o.Kind.GVR().GroupResource(), o.Name, errors.New("precondition"))
	default:
		return live, nil
	}
}

func (s *sim) Delete(_ context.Context, o *object.Object) error {
	sent := s.checkSending(o)
	err := s.request("delete", o.Key, func() error {
		live, err := s.ifUnchanged(o)
		if err == nil {
			s.checkDeletion(live, sent)
			s.remove(live)
		}
		return err
	})
	s.observeReply(o, err)
	return err
}
