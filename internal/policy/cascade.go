package policy

import (
	"slices"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file holds what keeps an object because of its cascade, which is all that it owns and that would go with it.

// unlessCascadeKeeps is given a pending verdict.
func (e evaluation) unlessCascadeKeeps(v Verdict) Verdict {
	isGone := func(o *object.Object) bool { return e.gone(o.Key) }
	cascade := e.facts.Cascade(e.o, index.Outlook{Gone: isGone, Stays: e.outlivesRoot})
	// What is already being deleted goes whatever gleaner does.
	members := where(cascade.Members, func(o *object.Object) bool { return !o.Terminating || o.OrphanFinalizer })
	if kept, found := e.missingPermission(members); found { // guard: missing-permission
		return kept
	}
	if kept, found := e.keptMember(members, v); found { // guard: dependent-kept
		return kept
	}
	outsiders := Use{Facts: e.facts, Ignored: func(key object.Key) bool { return cascade.Takes(key) || e.gone(key) }}
	for _, o := range members {
		if !e.isGuarded(o.Kind) {
			continue
		}
		if used, found := outsiders.Of(o); found { // guard: dependent-in-use
			return MemberInUse(o, used)
		}
	}
	if kept, found := e.takesTooMuch(members, v); found { // guard: pod-ttl-cascade
		return kept
	}
	for _, o := range members {
		if owner := e.ownerWhoseDataItHolds(o, cascade); owner != nil { // guard: owns-claim
			return ownsClaim(owner, o)
		}
	}
	if unread := where(members, func(o *object.Object) bool { return o.Unread }); len(unread) > 0 { // guard: unread-member
		return awaitingRead(unread)
	}
	v.Cascade = cascade
	return v.checking(e.checksOf(members)...)
}

func (e evaluation) isGuarded(kind *kinds.Kind) bool { return e.Guards.Has(kind) || e.Kinds.Has(kind) }

// outlivesRoot reports whether a member's other owner is sure to outlast the evaluated object.
func (e evaluation) outlivesRoot(owner *object.Object) bool {
	isRunning := owner.Kind.IsWorkload() && owner.Finish == nil && e.o.Finish != nil &&
		!owner.Marks().Expire && !e.of(owner).hasMaxAge()
	mayBeDeleted := e.Kinds.Has(owner.Kind) && !owner.Marks().Protects() && !isRunning
	return len(owner.Owners()) == 0 && !owner.Terminating && !mayBeDeleted // guard: other-owner-may-go
}

// MemberInUse is the verdict on an object whose cascade holds member. used is what Use has said of that member.
func MemberInUse(member *object.Object, used Verdict) Verdict {
	return keep(DependentInUse, "Kubernetes would delete %s with it, which is in use. %s "+
		"To let the owner go alone, remove the owner reference from %s.",
		member.Ref(), used.Message, member.Ref()).keptBy(used.KeptBy)
}

func ownsClaim(owner, claim *object.Object) Verdict {
	wayOut := "set " + object.ExpiresMark + " on " + owner.Ref()
	if owner.Finish != nil {
		wayOut = "set " + object.TTLMark + " on " + owner.Ref()
	}
	if owner.Kind == kinds.Job {
		wayOut += ", or add persistentvolumeclaim to --kinds"
	}
	return keep(OwnsClaim, "Kubernetes would delete %s with it, and may erase its data. To allow that, %s.",
		claim.Ref(), wayOut)
}

// ownerWhoseDataItHolds returns the Job that owns a claim, or the object above it that only expires, unless its author
// has given it a time.
func (e evaluation) ownerWhoseDataItHolds(claim *object.Object, cascade index.Cascade) *object.Object {
	isLongLived := e.o.Kind.Category == kinds.ExpiryCategory
	switch {
	case claim.Kind != kinds.PVC:
		return nil
	// Having claims in --kinds is about those of batch work, and must not let maxAge take a database's.
	case isLongLived && !e.o.Marks().Expire: // guard: max-age-leaves-data
		return e.o
	case e.Kinds.Has(kinds.PVC):
		return nil
	}
	for _, owner := range slices.Concat([]*object.Object{e.o}, e.facts.Owners(claim)) {
		isOwner := slices.Contains(slices.Collect(claim.OwnerHashes()), object.HashUID(owner.UID()))
		goes := owner == e.o || slices.Contains(cascade.Members, owner)
		isAsked := owner.Marks().TTL.Set || owner.Marks().Expire || owner.HasOwnTTL
		if (owner.Kind == kinds.Job || owner.Kind == kinds.StatefulSet) && isOwner && goes && !isAsked {
			return owner
		}
	}
	return nil
}

// awaitingRead is the verdict until the workloads of which only the metadata is watched have been read.
func awaitingRead(unread []*object.Object) Verdict {
	v := keep(DependentKept, "It stays until gleaner has read whether %s has finished.", unread[0].Ref())
	v.Unread = unread
	return v
}

// checksOf returns the live checks of a cascade. Pods, Jobs and EndpointSlices need none, so a Job costs one request.
func (e evaluation) checksOf(members []*object.Object) (checks []Check) {
	var reread []*object.Object
	for _, o := range slices.Concat([]*object.Object{e.o}, members) {
		if o.Kind == kinds.PVC && e.isGuarded(kinds.PV) {
			if volume := e.facts.VolumeOf(o); volume != nil {
				reread = append(reread, volume)
			} else if o.Volume() != "" {
				checks = append(checks, VolumeAbsent{o.Volume()})
			}
		}
		if o == e.o {
			continue
		}
		if o.Kind == kinds.PVC || (kinds.Features{Kinds: e.Kinds}).OnlyMetadata(o.Kind) {
			reread = append(reread, o)
		}
		if o.Kind.ServesWorkloads() && o.Kind != kinds.PV && e.isGuarded(o.Kind) {
			checks = append(checks, Unused{Object: o})
		}
	}
	if len(reread) > 0 {
		checks = append(checks, MembersUnchanged{reread})
	}
	return checks
}

// MarkAndOwner says whether an object's keep mark also protects its owner. It is empty without a mark or an owner.
func (r *Policy) MarkAndOwner(o *object.Object, facts *index.Index) string {
	if !o.Marks().Keep || len(o.Owners()) == 0 {
		return ""
	}
	owner := quoted(o.Owners()[0])
	if cached := facts.Find(o.Key); cached != nil && r.seesMarksOn(o.Kind) && len(facts.Owners(cached)) > 0 {
		return "Its mark also keeps gleaner from deleting what owns it. " +
			"If anything else deletes " + owner + ", it goes with that owner all the same."
	}
	return "Its mark does not keep its owner " + owner + ". It goes with that owner all the same."
}
