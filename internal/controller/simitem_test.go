package controller_test

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/test/fixture"
)

// item is an object as the simulated server has it. A change makes a new item.
type item struct {
	object.Key
	uid types.UID
	// version is the server's version at the last change, and createdVersion at the creation.
	version, createdVersion, generation int
	created                             time.Time
	keep, finalizer, terminating        bool

	finished   time.Time // when a Job or Run finished
	absurd     bool      // whether that time cannot be true
	asksForTTL bool      // whether a Job has gleaner/ttl, without which one that keeps coming back would stay
	deleteAt   string    // the value of gleaner/delete-at
	owner      *item     // the Job that owns a Pod, or has adopted a Service
	keptSince  time.Time // when keep was set on a Namespace
	unarchived bool      // whether a Run's hold is true
	subdomain  string    // a Job's subdomain
	mounts     string    // the PVC that a Job or Pod mounts
	job        string    // the Job that a Service, PVC or Pod names
	jobUID     types.UID // the Job that a Service names by UID
	service    string    // the Service that an EndpointSlice names
	serviceUID types.UID // an EndpointSlice's owner
	endpoints  bool      // whether an EndpointSlice has an endpoint

	// trimmed is handed to gleaner. The oracle never reads it.
	trimmed *object.Object
}

func (i *item) String() string { return fmt.Sprintf("%s/%s (%s)", i.Kind.Name, i.Name, i.uid) }

func (i *item) isOwnedBy(owner *item) bool { return i.owner != nil && i.owner.uid == owner.uid }

// matches is the check of a DELETE's preconditions.
func (i *item) matches(o *object.Object) bool {
	return o.UID() == i.uid && o.ResourceVersion() == fmt.Sprint(i.version)
}

func (i *item) raw() (o fixture.Object) {
	switch i.Kind {
	case kinds.Job:
		job := fixture.Job(i.Name)
		if !i.finished.IsZero() {
			job = fixture.Succeeded(i.Name, i.finished)
		}
		job.Spec.Template.Spec.Subdomain = i.subdomain
		job.Spec.Template.Spec.Volumes, o = fixture.Mounting(i.mounts), job
	case runKind:
		run := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": i.Name}}}
		if !i.finished.IsZero() {
			run.Object["status"] = map[string]any{"phase": "Done", "endTime": i.finished.Format(time.RFC3339Nano)}
		}
		o = run
		if i.unarchived {
			fixture.Labelled(run, "archived", "no")
		}
	case kinds.Service:
		o = fixture.Selecting(i.Name, "job-name", i.job)
		if i.jobUID != "" {
			o = fixture.Selecting(i.Name, "controller-uid", string(i.jobUID))
		}
	case kinds.EndpointSlice:
		o = fixture.Slice(i.Name, i.service)
		if i.endpoints {
			o = fixture.Slice(i.Name, i.service, "10.0.0.1")
		}
		if i.serviceUID != "" {
			setOwner(o, "v1", "Service", i.service, i.serviceUID)
		}
	case kinds.PVC:
		o = fixture.Of(i.job, fixture.Claim(i.Name))
	case kinds.Pod:
		pod := fixture.Pod(i.Name, i.job)
		pod.Spec.Volumes, o = fixture.Mounting(i.mounts), pod
	default:
		o = fixture.Namespace(i.Name)
	}
	o.SetNamespace(i.Namespace)
	o.SetGenerateName("sim-")
	o.SetUID(i.uid)
	o.SetResourceVersion(fmt.Sprint(i.version))
	o.SetGeneration(int64(i.generation))
	o.SetCreationTimestamp(metav1.NewTime(i.created))
	if i.asksForTTL {
		fixture.Annotated(o, "gleaner/ttl", simTTL.String())
	}
	if i.deleteAt != "" {
		fixture.Annotated(o, "gleaner/delete-at", i.deleteAt)
	}
	if i.owner != nil {
		setOwner(o, "batch/v1", "Job", i.owner.Name, i.owner.uid)
	}
	if i.keep {
		fixture.Annotated(o, "gleaner/keep", "true")
	}
	if i.terminating {
		o.SetDeletionTimestamp(&metav1.Time{Time: i.created})
	}
	return o
}

func setOwner(o fixture.Object, apiVersion, kind, name string, uid types.UID) {
	o.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: uid}})
}

// write creates or updates an object.
func (s *sim) write(i item) {
	s.version++
	i.version = s.version
	if i.uid == "" {
		i.uid, i.createdVersion, i.created = types.UID(fmt.Sprint("uid-", s.version)), s.version, s.now
	}
	var err error
	reader := &object.Reader{Features: s.rules.Features(), Grouped: s.rules.CountsWorkloads()}
	i.trimmed, err = reader.Read(i.Kind, i.raw())
	s.must(err)
	s.objects[i.Key] = &i
	s.publish(i.Key, &i)
}

// remove deletes an object, or makes it terminating if it has a finalizer.
func (s *sim) remove(i *item) {
	if i.finalizer {
		terminating := *i
		terminating.terminating = true
		s.write(terminating)
		return
	}
	delete(s.objects, i.Key)
	s.publish(i.Key, nil)
}

func (s *sim) publish(key object.Key, current *item) {
	s.note("server: %s/%s is %v", key.Kind.Name, key.Name, current)
	if watched.Has(key.Kind) {
		s.events[key.Kind] = append(s.events[key.Kind], event{key, current})
	}
}
