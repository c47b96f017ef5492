package policy

import (
	"fmt"

	"gleaner/internal/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// The two rules here are the only ones that stop unfinished work.

// executor judges a Funnel executor Job whose worker is gone. usual is its verdict as any other Job.
func (j judgement) executor(usual Verdict) (Verdict, bool) {
	workers, marks := j.parents(), j.o.Marks()
	if len(workers) == 0 || len(j.o.Owners()) > 0 || marks.Managed != "" || marks.TTL.Set || j.existing(workers) != nil {
		return Verdict{}, false
	}
	v := j.orphan(WorkerGone, workers, "")
	// A finished one whose TTL runs out first goes then.
	if usual.Pending() && j.o.Finish != nil && (!v.Pending() || usual.DeleteAt.Before(v.DeleteAt)) {
		return usual, true
	}
	return v, v.Pending()
}

// withoutService judges an unfinished Indexed Job whose Pods get no DNS names.
func (j judgement) withoutService() (Verdict, bool) {
	if !j.o.NeedsService || len(j.o.Owners()) > 0 || !j.facts.Complete(kinds.Service) {
		return Verdict{}, false
	}
	for _, l := range j.o.Links {
		if l.Kind != kinds.Service || j.facts.Get(j.o.Target(l)) != nil {
			continue
		}
		state := fmt.Sprintf("It has no DNS, since no Service has its subdomain's name %q", l.Name)
		if marks := j.o.Marks(); marks.Managed != "" || marks.TTL.Problem != "" || marks.TTL.Value == duration.Never {
			return keep(ServiceMissing, "%s. Its marks keep gleaner from stopping it.", state), true
		}
		v := j.timed(ServiceMissing, j.MissingServiceTTL, state, "--missing-service-ttl", "")
		if v.Pending() {
			v.Confirm.Absent = []object.Link{l}
		}
		return v, true
	}
	return Verdict{}, false
}
