package policy

import (
	"fmt"

	"gleaner/internal/object"
)

// cleaningOwner returns the Service's only owner, if that is a finished job that asked for its Pods and Services to go.
func (j judgement) cleaningOwner() *object.Object {
	if len(j.o.Owners()) != 1 || len(j.o.Selector) == 0 {
		return nil
	}
	for _, l := range j.o.Links {
		owner := j.facts.Get(j.o.Target(l))
		if l.Relation == object.OwnedBy && owner != nil && owner.UID == l.UID &&
			owner.Finish != nil && owner.Finish.Pods == object.CleansPods && !owner.Terminating && !owner.Marks().Keep {
			return owner
		}
	}
	return nil
}

// podsGone judges a Service that Kubeflow's operator passed over, because its Pod went before the clean-up.
func (j judgement) podsGone(owner *object.Object, jobs []object.Link) Verdict {
	v := j.unlessServing(func(evidence string) Verdict {
		state := fmt.Sprintf("%s %q has finished and its cleanPodPolicy removes Services", owner.Kind.Kind, owner.Name)
		return j.timed(PodsGone, j.OrphanGrace, state, "--orphan-grace", fmt.Sprint(evidence, owner.Finish.At.Unix()))
	})
	if v.Pending() {
		// Under the policy Running, a finished Pod stays, and its Service with it.
		v.Confirm.Absent, v.Confirm.AnyPhase, v.Confirm.Unchanged = jobs, true, owner
	}
	return v
}

// OwnerChanged is the verdict on a Service whose owner is no longer as the cache has it.
func OwnerChanged(owner *object.Object) Verdict {
	return keep(Owned, "Its owner %s %q has changed.", owner.Kind.Kind, owner.Name)
}
