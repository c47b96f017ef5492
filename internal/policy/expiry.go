package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file holds what makes an object go at a set time, finished or not: its own marks, or else its rule's maxAge.

// withExpiry is given the verdict that the rule of the object's kind has reached.
func (e evaluation) withExpiry(usual Verdict) Verdict {
	isMarked := e.o.Marks().Expire
	if !isMarked && !e.hasMaxAge() {
		return usual
	}
	v, isKept := e.keptFromExpiring(usual, isMarked)
	switch {
	case isKept && isMarked && usual.Pending(): // guard: expiry-puts-off
		// The mark cannot have the object deleted, but it still puts off whatever else would.
		return e.notBefore(usual, e.o.Expiry())
	case isKept && !isMarked && (usual.Pending() || usual.AdoptBy != nil || e.o.Finish != nil):
		return usual
	case isKept:
	case isMarked:
		v = e.unlessInUse(e.unlessRolledBack(e.byExpiryMarks()))
	default:
		v = e.byMaxAge(usual)
	}
	v.Stalled = usual.Stalled
	return v
}

// keptFromExpiring applies what keeps an object whatever its age.
func (e evaluation) keptFromExpiring(usual Verdict, isMarked bool) (Verdict, bool) {
	o := e.o
	switch {
	case o.ExpressionError() != "":
		return usual, true
	// An EndpointSlice copies the labels of its Service, and so perhaps a mark that was not meant for it.
	case o.Kind == kinds.EndpointSlice && (!o.Foreign || o.HasEndpoints() || len(o.Links) > 0): // guard: slice-expiry
		return usual, true
	case o.Kind == kinds.PV && (o.Namespace == "" || o.NotRetained()):
		return usual, true
	// An operator's maxAge is for what nothing else looks after.
	case !isMarked && len(o.Owners()) > 0: // guard: max-age-ownerless
		return owned(o.Owners()[0]), true
	}
	isCompanion := !o.Kind.IsWorkload() && len(e.parents()) > 0
	if isCompanion && (!isMarked || usual.Reason == ParentUnknown) { // guard: max-age-leaves-companions
		return usual, true
	}
	// A Pod's own mark is meant to outrank its runner.
	if !o.Kind.IsWorkload() || !isMarked {
		if parent := e.unfinishedParent(); parent != nil { // guard: expiry-waits-for-parent
			return Exists(parent), true
		}
	}
	return e.keptWhateverTheTime(e.allows, isMarked)
}

// unfinishedParent counts a volume's claim as one.
func (e evaluation) unfinishedParent() *object.Object {
	isUnfinished := func(parent *object.Object) bool { return parent.MayStillRun() }
	for _, l := range e.servedParents() {
		parent := e.existing(l)
		if l.Relation == object.BelongsToLabel {
			parent = e.use().first(e.facts.Linked(e.o.Target(l), object.HasLabel), isUnfinished)
		}
		if parent != nil && isUnfinished(parent) {
			return parent
		}
	}
	return nil
}

func (e evaluation) byExpiryMarks() Verdict {
	o, expiry, ttl := e.o, e.o.Expiry(), e.o.Marks().TTL
	if maxAge := o.Marks().MaxAge(); maxAge.Set && !expiry.Until.IsZero() {
		expiry.Until, expiry.Problem = e.afterParts(expiry.Until, maxAge.Value)
	}
	v := e.expiring(expiry.Until, "It has "+expiry.Mark+".")
	switch {
	case expiry.Problem != "": // guard: unclear-expiry
		return keep(BadTTL, "%s.", expiry.Problem)
	case expiry.AwaitsStart:
		return keep(Unfinished, "It has %s, which counts from its start, and it has not started.", expiry.Mark)
	case expiry.Until.IsZero():
		v = keep(TTLMark, "It has %s.", expiry.Mark)
	}
	if ttl.Set { // guard: expiry-waits-for-ttl
		v = e.notBeforeTTL(v)
	}
	// --max-ttl limits every wish of a tenant, but only from the finish on.
	if o.Finish != nil && !o.Finish.At.IsZero() && ttl.Problem == "" {
		if ceiling := e.after(e.ceiling()); ceiling.Pending() && (!v.Pending() || ceiling.DeleteAt.Before(v.DeleteAt)) {
			return ceiling
		}
	}
	return v
}

// afterParts puts the end of a workload's age off by its suspension, and by the deadlines and renewals of its running
// Jobs and Pods.
func (e evaluation) afterParts(at time.Time, maxAge time.Duration) (_ time.Time, problem string) {
	if !e.o.Kind.IsWorkload() || e.o.Finish != nil {
		return at, ""
	}
	at = object.Aging{Renewed: e.memory.Suspension.EndBy(e.now)}.NotBefore(at, maxAge) // guard: age-counts-from-resumption
	for _, part := range e.facts.Cascade(e.o, index.Outlook{Gone: never, Stays: never}).Members {
		if aging := part.Aging(); part.Finish == nil && aging.Problem != "" {
			return at, "On " + part.Ref() + ", " + aging.Problem
		} else if part.Finish == nil {
			at = aging.NotBefore(at, maxAge) // guard: age-waits-for-pods
		}
	}
	return at, ""
}

// notBeforeTTL counts gleaner/ttl among the marks of which the latest wins.
func (e evaluation) notBeforeTTL(v Verdict) Verdict {
	if e.o.Finish == nil {
		return keep(Unfinished, "It has not finished, and its %s asks that it stay until after that.", object.TTLMark)
	}
	if byTTL := e.afterTTL(); !byTTL.Pending() || (v.Pending() && byTTL.DeleteAt.After(v.DeleteAt)) {
		return byTTL
	}
	return v
}

func (e evaluation) expiring(at time.Time, message string) Verdict {
	return Verdict{Action: Delete, Reason: Expired, Since: at, Message: message}.NotBefore(at, e.now)
}

// byMaxAge only ever brings a deletion forward.
func (e evaluation) byMaxAge(usual Verdict) Verdict {
	o, aging := e.o, e.o.Aging()
	maxAge, source := e.atLeastForAirflow(e.MaxAge, e.source("max-age"))
	isAskedToStay := o.Marks().TTL.Set || aging.Foreseen.MinTTL.Value == duration.Never
	if o.Finish != nil {
		isAskedToStay = !e.mayBeCutShort()
	}
	at, problem := aging.Reaches(maxAge), cmp.Or(aging.Problem, aging.Foreseen.MinTTL.Problem)
	if !at.IsZero() && problem == "" {
		// A workload that is ended is given the time for which it would stay after an end of its own.
		at, problem = e.afterParts(at.Add(aging.Foreseen.MinTTL.Value), maxAge)
	}
	switch {
	case isAskedToStay: // guard: max-age-yields-to-wishes
		return usual
	case problem != "" && !usual.Pending():
		return keep(BadTTL, "%s.", problem)
	case at.IsZero() || problem != "":
		return usual
	}
	message := fmt.Sprintf("Its age counts from %s, and %s is %s.",
		FormatDeadline(aging.Start), source, duration.Format(maxAge))
	if at.After(aging.Start.Add(maxAge)) {
		message += " It stays longer, because of a suspension, a deadline, a renewal or a minTTL."
	}
	v := e.expiring(at, message)
	if o.Finish != nil {
		// Whatever launched it must have time to read its result.
		v = e.cutShort(usual, v.NotBefore(o.Finish.At.Add(overLimitTTL), e.now))
	}
	if usual.Pending() && !usual.DeleteAt.After(v.DeleteAt) {
		return usual
	}
	if v = e.unlessInUse(v); !v.Pending() && usual.Pending() {
		return usual
	}
	return v
}

// unlessInUse keeps an object that has expired for as long as something needs it, and adds the live checks for that.
func (e evaluation) unlessInUse(v Verdict) Verdict {
	switch {
	case !v.Pending():
		return v
	case e.memory.Comebacks >= maxComebacks && !e.o.Marks().TTL.Set: // guard: expired-comes-back
		return keep(Recreated, "%s But an object of this name has come back twice within minutes of gleaner "+
			"deleting it, so something would create it again.", v.Message)
	case e.o.Kind.IsWorkload():
		return e.checkingOwners(e.unlessWorkloadIsNeeded(v))
	}
	if used, found := e.use().Of(e.o); found { // guard: expired-in-use
		used.Message = v.Message + " But it is in use. " + used.Message
		return used
	}
	if c := e.o.Kind.Companion; c != nil && c.HoldsData { // guard: expired-claim-rests
		// A claim is unused for a moment between two steps of a pipeline, or while its Pod is replaced.
		rested := e.afterGrace(Expired, e.OrphanGrace, "Nothing uses it", e.source("orphan-grace"), "")
		if !rested.Pending() {
			return rested
		}
		rested.Message = v.Message + " " + rested.Message
		v = rested.NotBefore(v.DeleteAt, e.now)
	}
	if e.o.Kind.ServesWorkloads() {
		gone := slices.DeleteFunc(e.servedParents(), func(l object.Link) bool { return e.existing(l) != nil })
		v = v.checking(Unused{Object: e.o}).checkingAbsenceOf(gone...)
	}
	return e.checkingOwners(v)
}

// notBefore keeps an object for as long as some of its marks ask. It is given a pending verdict.
func (e evaluation) notBefore(v Verdict, expiry object.Expiry) Verdict {
	switch {
	case expiry.Mark == "":
	case expiry.Problem != "":
		return keep(BadTTL, "%s.", expiry.Problem)
	case expiry.Until.IsZero():
		return keep(TTLMark, "It has %s.", expiry.Mark)
	case expiry.Until.After(v.DeleteAt):
		v = v.NotBefore(expiry.Until, e.now)
		v.Message += " It stays longer, because it has " + expiry.Mark + "."
	}
	return v
}
