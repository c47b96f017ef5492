package controller_test

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/object"
)

// This file holds the writes for --notice and --adopt, each with the oracle's check.

func (s *sim) patch(o *object.Object, change func(*item)) error {
	return s.request("patch", o.Key, func() error {
		live, err := s.ifUnchanged(o)
		if err == nil {
			next := *live
			change(&next)
			s.write(next)
		}
		return err
	})
}

func (s *sim) Annotate(_ context.Context, o *object.Object, key, value string) error {
	if s.rules.Notice == 0 || key != "gleaner/delete-at" {
		s.fail("%s was written with --notice=%v", key, s.rules.Notice)
	}
	return s.patch(o, func(i *item) {
		if i.deleteAt = value; value == "" {
			delete(s.noticed, i.uid)
		}
	})
}

func (s *sim) Emit(_ context.Context, event cluster.Event) error {
	if s.rules.Notice == 0 || event.Reason != "DeletionScheduled" {
		s.fail("the Event %s was written with --notice=%v", event.Reason, s.rules.Notice)
	}
	return s.exchange("write an Event for", event.Key, func() error {
		if uid := types.UID(event.UID); s.noticed[uid].IsZero() {
			s.noticed[uid] = s.now
		}
		return nil
	})
}

// checkNotice runs as the DELETE of a workload takes effect.
func (s *sim) checkNotice(i *item, sent sending) {
	promised, err := time.Parse(time.RFC3339, i.deleteAt)
	switch since := s.noticed[i.uid]; {
	case err != nil || sent.at.Before(promised):
		s.fail("%v was deleted while its gleaner/delete-at was %q", i, i.deleteAt)
	case since.IsZero():
		s.fail("%v was deleted without an Event that announced it", i)
	case sent.at.Sub(since) < simNotice:
		s.fail("%v was deleted %v after its notice", i, sent.at.Sub(since))
	}
	s.count("announced workloads")
}

// SetOwner fails the run unless the API server has just shown the owner to gleaner.
// The garbage collector would delete a Service at once whose owner is gone.
func (s *sim) SetOwner(_ context.Context, o, owner *object.Object) error {
	job := s.running.answered[owner.Key].item
	switch {
	case !s.rules.Adopt || s.paused:
		s.fail("a Service was adopted without --adopt, or during a pause")
	case job == nil || job.uid != owner.UID() || job.keep || job.terminating:
		s.fail("%s was given the owner %s, for which the API server had shown %v", o.Name, owner.UID(), job)
	}
	return s.patch(o, func(service *item) {
		isOfJob := service.jobUID == job.uid || (service.jobUID == "" && service.job == job.Name)
		if service.keep || service.owner != nil || service.Name != job.Name || !isOfJob {
			s.fail("%v was given the owner %v", service, job)
		}
		service.owner, s.adopters[string(service.uid)] = job, string(job.uid)
		s.count("adoptions")
	})
}
