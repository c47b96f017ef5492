package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/test/fixture"
)

// The simulated API server. Any request can fail, be slow, or have the world change around it.

// item is an object as the server has it. A change makes a new one.
type item struct {
	object.Key
	uid                       types.UID
	version, born, generation int
	created                   time.Time
	keep, held, deleting      bool
	finished                  time.Time // a Job's
	subdomain                 string    // a Job's
	job                       string    // the Job that a Service or Pod names
	jobUID                    types.UID // the Job that a Service names by UID
	service                   string    // a slice's
	serviceUID                types.UID // a slice's owner
	endpoints                 bool
	trimmed                   *object.Object
}

func (i *item) String() string { return fmt.Sprintf("%s/%s (%s)", i.Kind.Name, i.Name, i.uid) }

func (i *item) raw() (o fixture.Object) {
	switch i.Kind {
	case kinds.Job:
		job := fixture.Job(i.Name)
		if !i.finished.IsZero() {
			job = fixture.Succeeded(i.Name, i.finished)
		}
		job.Spec.Template.Spec.Subdomain, o = i.subdomain, job
	case kinds.Service:
		if o = fixture.Selecting(i.Name, "job-name", i.job); i.jobUID != "" {
			o = fixture.Selecting(i.Name, "controller-uid", string(i.jobUID))
		}
	case kinds.EndpointSlice:
		if o = fixture.Slice(i.Name, i.service); i.endpoints {
			o = fixture.Slice(i.Name, i.service, "10.0.0.1")
		}
		if i.serviceUID != "" {
			o.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: i.service, UID: i.serviceUID}})
		}
	case kinds.Pod:
		o = fixture.Pod(i.Name, i.job)
	default:
		o = fixture.Namespace(i.Name)
	}
	o.SetNamespace(i.Namespace)
	o.SetUID(i.uid)
	o.SetResourceVersion(fmt.Sprint(i.version))
	o.SetGeneration(int64(i.generation))
	if i.keep {
		fixture.Annotated(o, object.KeepMark, "true")
	}
	if i.deleting {
		o.SetDeletionTimestamp(&metav1.Time{Time: i.created})
	}
	return o
}

// all is in a fixed order, so that a seed fixes the run.
func (s *sim) all(items map[object.Key]*item, kind *kinds.Kind) (list []*item) {
	for i := range maps.Values(items) {
		if i.Kind == kind {
			list = append(list, i)
		}
	}
	slices.SortFunc(list, func(a, b *item) int { return cmp.Compare(a.version, b.version) })
	return list
}

func (s *sim) write(i item) {
	s.version++
	if i.version = s.version; i.uid == "" {
		i.uid, i.born, i.created = types.UID(fmt.Sprint("uid-", s.version)), s.version, s.now
	}
	var err error
	i.trimmed, err = (&object.Reader{}).Read(i.Kind, i.raw())
	s.must(err)
	s.server[i.Key] = &i
	s.publish(i.Key, &i)
}

// remove leaves an object that a finalizer holds.
func (s *sim) remove(i *item) {
	if i.held {
		terminating := *i
		terminating.deleting = true
		s.write(terminating)
		return
	}
	delete(s.server, i.Key)
	s.publish(i.Key, nil)
}

func (s *sim) publish(key object.Key, current *item) {
	s.note("server: %s/%s is %v", key.Kind.Name, key.Name, current)
	if key.Kind != kinds.Pod {
		s.events[key.Kind] = append(s.events[key.Kind], event{key, current})
	}
}

// request wraps the server's answer in what can happen before and after it.
func (s *sim) request(what string, answer func() error) error {
	s.interleave()
	if s.chance(12) {
		s.note("%s fails", what)
		return []error{apierrors.NewTooManyRequests("", 1), apierrors.NewInternalError(errors.New("etcd")), context.DeadlineExceeded}[s.random.IntN(3)]
	}
	err := answer()
	s.note("%s: %v", what, err)
	if s.chance(10) {
		s.now = s.now.Add(8 * time.Second)
	}
	s.interleave()
	if s.chance(12) {
		s.note("the reply is lost")
		return context.DeadlineExceeded
	}
	return err
}

func (s *sim) Get(_ context.Context, key object.Key) (o *object.Object, err error) {
	err = s.request("GET "+key.Name, func() error {
		if s.answered[key] = s.version; s.server[key] != nil {
			o = s.server[key].trimmed
		}
		return nil
	})
	return o, err
}

func (s *sim) list(q cluster.Query, visit func(*item)) error {
	var listed []*item
	err := s.request("LIST "+q.Kind.Name, func() error {
		if listed = s.all(s.server, q.Kind); q.Kind == kinds.Pod {
			s.podsListed = s.now
		}
		return nil
	})
	for _, i := range listed {
		if name, byName := strings.CutPrefix(q.Fields, "metadata.name="); err == nil && i.Namespace == q.Namespace && (!byName || name == i.Name) {
			visit(i)
		}
	}
	return err
}

func (s *sim) List(_ context.Context, q cluster.Query, visit func(*object.Object)) (string, error) {
	return "", s.list(q, func(i *item) { visit(i.trimmed) })
}

func (s *sim) ListLabels(_ context.Context, q cluster.Query, visit func(string, labels.Set)) error {
	return s.list(q, func(i *item) { visit(i.Name, i.raw().GetLabels()) })
}

func (s *sim) Manifest(_ context.Context, o *object.Object) (manifest []byte, err error) {
	err = s.request("GET the manifest of "+o.Name, func() error {
		if live := s.server[o.Key]; live != nil && live.trimmed == o {
			manifest = []byte("{}")
		}
		return nil
	})
	return manifest, err
}

func (s *sim) Delete(_ context.Context, o *object.Object) error {
	s.checkSending(o)
	known, sent := maps.Clone(s.cache), s.now
	defer clear(s.answered)
	err := s.request("DELETE "+o.Kind.Name+"/"+o.Name, func() error {
		live := s.server[o.Key]
		switch {
		case live == nil:
			return apierrors.NewNotFound(o.Kind.GVR().GroupResource(), o.Name)
		case live.trimmed != o:
			return apierrors.NewConflict(o.Kind.GVR().GroupResource(), o.Name, errors.New("precondition"))
		}
		s.checkDeletion(live, known, sent)
		s.remove(live)
		return nil
	})
	s.acknowledged[string(o.UID)] = err == nil
	return err
}

func (s *sim) SetOwner(context.Context, *object.Object, *object.Object) error {
	s.fail("a Service was adopted without --adopt")
	return nil
}

func (s *sim) Emit(context.Context, cluster.Event) error {
	s.fail("an Event was written with --events=none")
	return nil
}

func (s *sim) Now() time.Time { return s.now }

func (s *sim) Sleep(_ context.Context, d time.Duration) error {
	if d == gatePoll {
		// A wait for the budget would otherwise take thousands of rounds.
		d, s.paused = 5*time.Minute, false
	}
	s.now = s.now.Add(d)
	s.interleave()
	return nil
}
