package policy

import (
	"fmt"

	"gleaner/internal/object"
)

// cleaningOwner returns the Service's only owner, if that owner is a finished Kubeflow
// job whose cleanPodPolicy asks for its Pods and Services to be deleted.
func (e evaluation) cleaningOwner() *object.Object {
	if len(e.o.Owners()) != 1 || len(e.o.Selector()) == 0 {
		return nil
	}
	for _, l := range e.o.Links {
		owner := e.facts.Get(e.o.Target(l))
		if l.Relation == object.OwnedBy && owner != nil && owner.UID() == l.UID &&
			owner.Finish != nil && owner.Finish.Pods == object.CleansPods && owner.Finish.Retention().Hold == "" &&
			!owner.Terminating && !owner.Marks().Protects() {
			if settings, _ := e.SettingsOf(owner, e.facts.Namespace(owner.Namespace)); !settings.Keep {
				return owner
			}
		}
	}
	return nil
}

// podsGone evaluates a Service that Kubeflow's operator left behind, because its Pod was gone before the clean-up.
func (e evaluation) podsGone(owner *object.Object, jobs []object.Link) Verdict {
	// Under the policy Running, a finished Pod stays, and its Service with it.
	v := e.unlessServing(true, func(sliceState string) Verdict {
		state := fmt.Sprintf("%s %q has finished and its cleanPodPolicy removes Services", owner.Kind.Kind, owner.Name)
		otherState := fmt.Sprint(sliceState, owner.Finish.At.Unix())
		return e.afterGrace(PodsGone, e.OrphanGrace, state, e.source("orphan-grace"), otherState)
	})
	return v.checkingAbsenceOf(jobs...).checking(OwnerUnchanged{owner})
}

// OwnerChanged is the verdict on a Service whose owner has changed on the API server since it was cached.
func OwnerChanged(owner *object.Object) Verdict {
	return keep(Owned, "Its owner %s %q has changed.", owner.Kind.Kind, owner.Name)
}
