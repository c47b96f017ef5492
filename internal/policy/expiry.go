package policy

import (
	"fmt"
	"slices"
	"time"

	"gleaner/internal/config/duration"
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
	case isKept && isMarked && usual.Pending():
		// The mark cannot have the object deleted, but it still puts off whatever else would.
		return e.notBefore(usual, e.o.Expiry()) // guard: expiry-puts-off
	case isKept && !isMarked && (usual.Pending() || usual.AdoptBy != nil || e.o.Finish != nil):
		return usual
	case isKept:
	case isMarked:
		v = e.unlessInUse(e.byExpiryMarks())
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
	// A volume's claim counts as an unfinished parent. For a Pod, an expiry is meant to outrank its runner.
	for _, l := range e.servedParents() {
		// guard: expiry-waits-for-parent
		if parent := e.existing(l); parent != nil && parent.Finish == nil && !o.Kind.IsWorkload() {
			return Exists(parent), true
		}
	}
	return e.keptWhateverTheTime(e.allows, isMarked)
}

func (e evaluation) byExpiryMarks() Verdict {
	o, expiry, ttl := e.o, e.o.Expiry(), e.o.Marks().TTL
	v := e.expiring(e.afterPodsDeadlines(expiry), "It has "+expiry.Mark+".")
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

// afterPodsDeadlines puts the end of a Job's gleaner/max-age off for as long as one of its Pods may run.
func (e evaluation) afterPodsDeadlines(expiry object.Expiry) time.Time {
	if deadline := e.podsDeadline(); e.o.Marks().HasMaxAge() && deadline.After(expiry.Until) {
		return deadline
	}
	return expiry.Until
}

// podsDeadline returns the last of the deadlines of a Job's Pods, or zero.
func (e evaluation) podsDeadline() (last time.Time) {
	if e.o.Kind != kinds.Job || e.o.Finish != nil {
		return last
	}
	for pod := range e.facts.Dependents(e.o) {
		if deadline := pod.Aging().Deadline; deadline.After(last) { // guard: age-waits-for-pods
			last = deadline
		}
	}
	return last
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
	at := aging.Reaches(maxAge)
	switch {
	case isAskedToStay: // guard: max-age-yields-to-wishes
		return usual
	case aging.Problem != "" && !usual.Pending():
		return keep(BadTTL, "%s.", aging.Problem)
	case at.IsZero():
		return usual
	}
	message := fmt.Sprintf("Its age counts from %s, and %s is %s.",
		FormatDeadline(aging.Start), source, duration.Format(maxAge))
	if deadline := e.podsDeadline(); deadline.After(at) {
		at = deadline
	}
	if at.After(aging.Start.Add(maxAge)) {
		message += " It stays longer, until a deadline that it or its Pod shows."
	}
	v := e.expiring(at, message)
	if o.Finish != nil {
		v = e.cutShort(usual, v)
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
	case e.o.Kind.IsWorkload():
		return e.checkingOwners(e.unlessWorkloadIsNeeded(v))
	case e.memory.Comebacks >= maxComebacks: // guard: expired-comes-back
		return keep(Recreated, "%s But an object of this name has come back twice within minutes of gleaner "+
			"deleting it, so something would create it again.", v.Message)
	}
	if used, found := e.use().Of(e.o); found { // guard: expired-in-use
		used.Message = v.Message + " But it is in use. " + used.Message
		return used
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
