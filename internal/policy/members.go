package policy

import (
	"slices"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file holds the reasons for which one member of a cascade must stay, whatever uses it.

// keptMember returns the verdict dependent-kept if a member must stay past the deadline of v.
func (e evaluation) keptMember(members []*object.Object, v Verdict) (kept Verdict, found bool) {
	if r, stays := e.ofVolume(e.o); stays {
		return keep(DependentKept, "It is a claim %s. %s", r.why, r.wayOut), true
	}
	return e.longestRequest(members, v, func(o *object.Object) []request { return e.requestsOf(o, v) })
}

func (e evaluation) longestRequest(
	members []*object.Object, v Verdict, requestsOf func(*object.Object) []request,
) (kept Verdict, found bool) {
	for _, o := range members {
		for _, r := range requestsOf(o) {
			isOver := !r.until.IsZero() && (!r.until.After(v.DeleteAt) || !r.until.After(e.now))
			if isOver || (found && r.until.IsZero() == kept.Until.IsZero() && !r.until.After(kept.Until)) {
				continue
			}
			kept = keep(DependentKept, "Kubernetes would delete %s with it, %s. %s", o.Ref(), r.why, r.wayOut).keptBy(o)
			found = true
			if kept.Until = r.until; r.until.IsZero() {
				return kept, true
			}
		}
	}
	return kept, found
}

// request is one reason for a member to stay.
type request struct {
	// why continues a sentence about the member, and wayOut is a sentence of its own.
	why, wayOut string
	// until is zero if time does not end the request.
	until time.Time
}

// lasting returns one request that time does not end.
func lasting(why, wayOut string) []request { return []request{{why: why, wayOut: wayOut}} }

const (
	removeMark   = "Remove that mark, or that object's owner reference."
	setTTL       = "Set " + object.TTLMark + " on that object."
	waitOrDisown = "The owner goes once that has changed, or if you remove that object's owner reference."
)

// seesMarksOn is false for a kind that --guard-kinds leaves out, even if it is watched for another reason.
func (r *Policy) seesMarksOn(kind *kinds.Kind) bool {
	return r.Guards.Has(kind) || r.Kinds.Has(kind) || !kinds.DefaultGuards().Has(kind)
}

func (e evaluation) requestsOf(o *object.Object, v Verdict) (requests []request) {
	// What such a member owns would outlive the cascade, and could still need the other members.
	if o.OrphanFinalizer { // guard: member-orphan-finalizer
		return lasting("whose orphan finalizer would leave its dependents behind",
			"Remove that finalizer, or that object's owner reference.")
	}
	if !e.seesMarksOn(o.Kind) {
		return nil
	}
	requests = e.ofMarks(o)
	if r, stays := e.ofVolume(o); stays {
		requests = append(requests, r)
	}
	// Whatever expires without having finished is meant to take its running parts along.
	endsRunningParts := v.Reason == Expired && e.o.Finish == nil && !e.o.Kind.ServesWorkloads()
	if o.Kind.CreatesPodsForEver() && (!endsRunningParts || e.o.Kind.IsWorkload()) { // guard: member-never-finishes
		return append(requests, lasting("which never finishes", "Delete that object, or remove its owner reference.")...)
	}
	return append(requests, e.ofWork(o, endsRunningParts)...)
}

// ofWork is ofWorkload for any member. If running work is to be ended, only what its end would lose keeps it.
func (e evaluation) ofWork(o *object.Object, endsRunningWork bool) []request {
	switch foreseen := o.Aging().Foreseen; {
	case !o.Kind.IsWorkload() || o.Kind == kinds.Pod || o.Unread:
	case !endsRunningWork || o.Finish != nil || o.ExpressionError() != "":
		return e.ofWorkload(o)
	case foreseen.Hold != "" && !foreseen.Alone: // guard: running-part-held
		return lasting("which is held", foreseen.Hold+" "+waitOrDisown)
	case foreseen.MinTTL.Value == duration.Never && !o.Marks().Expire: // guard: running-part-min-ttl
		return lasting("whose minTTL is never", "Set "+object.ExpiresMark+" on that object.")
	}
	return nil
}

func (e evaluation) ofMarks(o *object.Object) (requests []request) {
	marks := o.Marks()
	if marks.Keep {
		return lasting("which is marked "+object.KeepMark, removeMark)
	}
	if rule := e.keepRuleOf(o); rule != "" { // guard: member-keep-rule
		return lasting("which the rule "+quoted(rule)+" keeps", "Change that rule, or remove that object's owner reference.")
	}
	hasOwnTTL := marks.TTL.Set && !e.repeatsTTL(o)
	switch {
	case marks.Bad != "" && (hasOwnTTL || !marks.OnlyTTLIsBad): // guard: member-bad-mark
		return lasting("which has "+marks.Bad, "Correct or remove that key.")
	case hasOwnTTL && marks.TTL.Problem != "":
		return lasting("on which "+marks.TTL.Problem, removeMark)
	case hasOwnTTL: // guard: member-ttl
		ttl := min(marks.TTL.Value, e.longestGrantedTo(o))
		requests = append(requests, e.afterFinish(o, ttl, object.TTLMark, removeMark))
	}
	if expiry := o.Expiry(); expiry.Mark != "" && !e.repeatsExpiry(o) { // guard: member-janitor
		requests = append(requests, request{"which has " + expiry.Mark + untilText(expiry.Until), removeMark, expiry.Until})
	}
	return requests
}

// longestGrantedTo limits a member's gleaner/ttl. The parts of a workload follow that workload's rule.
func (e evaluation) longestGrantedTo(member *object.Object) time.Duration {
	switch {
	case e.o.Kind.IsWorkload():
		return e.longestGranted()
	case member.Finish != nil: // guard: member-has-own-ceiling
		return max(e.longestGranted(), e.of(member).ceiling().ttl)
	}
	return max(e.longestGranted(), e.of(member).longestGranted())
}

// repeatsExpiry reports whether a member has the mark by which the root expires. The Pods of a Deployment often have,
// and as they are replaced, their age would never be reached. Nothing copies a Namespace's marks to its contents.
func (e evaluation) repeatsExpiry(o *object.Object) bool {
	// A ReplicaSet has copies of its Deployment's annotations, which are never taken off again.
	if o.Kind == kinds.ReplicaSet && len(o.Owners()) > 0 {
		return true
	}
	return e.o.Marks().Expire && e.o.Kind != kinds.Namespace && o.Expiry().Mark == e.o.Expiry().Mark
}

// repeatsTTL reports whether a member has the gleaner/ttl of its owner or of the root.
// Tekton copies a run's marks to all that the run owns.
func (e evaluation) repeatsTTL(o *object.Object) bool {
	same := func(above *object.Object) bool { return above.Marks().TTL == o.Marks().TTL }
	return same(e.o) || (len(o.Owners()) == 1 && slices.ContainsFunc(e.facts.Owners(o), same))
}

// keepRuleOf returns the name of the rule that keeps a member, or "". A rule for a whole
// namespace or kind counts only for storage, or else no Job could go because of its Pods.
func (e evaluation) keepRuleOf(o *object.Object) string {
	namespace := e.facts.Namespace(e.o.Namespace)
	for i, rule := range e.Named {
		switch {
		case !o.Matches.Has(i) || namespace == nil || !namespace.AsNamespace().CoveredBy.Has(i):
		case !rule.Keep:
			return ""
		case rule.PicksObjects() || o.Kind == kinds.PVC || (o.Kind == kinds.PV && rule.Kinds != nil):
			return rule.Rule
		}
	}
	return ""
}

// ofVolume returns what a claim's volume asks for. A retained volume counts too, since the claim leads to its data.
func (e evaluation) ofVolume(claim *object.Object) (request, bool) {
	if claim.Kind != kinds.PVC || !e.isGuarded(kinds.PV) {
		return request{}, false
	}
	if claim.Volume() != "" && e.facts.Forbidden(kinds.PV, claim.Namespace) { // guard: volume-unreadable
		return request{
			why: "whose volume might be marked, but gleaner may not read volumes",
			wayOut: "Allow gleaner to list and watch persistentvolumes, " +
				"or take persistentvolume out of --guard-kinds (guardKinds).",
		}, true
	}
	if volume := e.facts.VolumeOf(claim); volume != nil && volume.Marks().Protects() { // guard: volume-marked
		why := "whose volume " + volume.Ref() + " is marked to stay"
		return request{why: why, wayOut: "Remove the mark from that volume."}, true
	}
	return request{}, false
}

// ofWorkload returns what would keep a workload if it had no owner, whatever the flags' TTLs.
func (e evaluation) ofWorkload(o *object.Object) []request {
	switch finish := o.Finish; {
	case o.ExpressionError() != "":
		return lasting("on which a CEL expression of its kind fails", waitOrDisown)
	case finish == nil:
		return []request{
			{why: "which has not finished", wayOut: waitOrDisown}, // guard: member-unfinished
		}
	case o.MayStillRun(): // guard: member-held
		return lasting("which is held", finish.Retention().Hold+" "+waitOrDisown)
	case e.runningTask(o) != nil:
		return lasting("which is a step of the unfinished "+e.runningTask(o).Ref(), waitOrDisown)
	case o.Marks().TTL.Set || o.Marks().Expire ||
		(finish.Pods != object.KeepsPods && finish.Retention().MinTTL == object.TTL{}):
		return nil
	// A TTL of its own asks for nothing by itself, but it says when the requests below end.
	case finish.OwnTTL.Problem != "":
		return lasting("and "+finish.OwnTTL.Problem, waitOrDisown)
	case finish.OwnTTL.Set: // guard: member-own-ttl
		return []request{e.afterFinish(o, finish.OwnTTL.Value, "own "+ownTTLField(o.Kind), setTTL)}
	case finish.Pods == object.KeepsPods:
		return lasting("whose cleanPodPolicy asks that its Pods stay", setTTL)
	case finish.Retention().MinTTL.Problem != "":
		return lasting("and "+finish.Retention().MinTTL.Problem, waitOrDisown)
	case finish.Retention().MinTTL.Value > 0: // guard: member-min-ttl
		return []request{e.afterFinish(o, finish.Retention().MinTTL.Value, "minTTL", setTTL)}
	}
	return nil
}

// afterFinish is the request of a TTL. If a member has no finish time, as a running Pod has not, the root's counts.
func (e evaluation) afterFinish(o *object.Object, ttl time.Duration, name, wayOut string) request {
	r := request{wayOut: wayOut}
	for _, finish := range []*object.Finish{o.Finish, e.o.Finish} {
		if finish != nil && !finish.At.IsZero() && ttl != duration.Never && r.until.IsZero() {
			r.until = finish.At.Add(ttl)
		}
	}
	r.why = "whose " + name + " is " + duration.Format(ttl) + untilText(r.until)
	return r
}

func untilText(until time.Time) string {
	if until.IsZero() {
		return ""
	}
	return ", and which therefore stays until " + FormatDeadline(until)
}
