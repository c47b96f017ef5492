package policy

import (
	"fmt"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/object"
)

const (
	// ownTTLMargin is how long a workload's own controller gets to act on the workload's own TTL, before gleaner does.
	ownTTLMargin = 5 * time.Minute
	// overLimitTTL gives whatever launched a workload time to read its result, however many newer ones there are.
	overLimitTTL = 5 * time.Minute
)

// outcome holds what differs between a workload that succeeded and one that failed.
type outcome struct {
	reason Reason
	// state starts the verdict's message.
	state        string
	flag         string
	flagTTL      time.Duration
	mark         string
	namespaceTTL object.TTL
}

func (e evaluation) outcome() outcome {
	marks := e.namespaceMarks()
	if e.o.Finish.Failed {
		return outcome{Failed, "It failed", "failed-ttl", e.FailedTTL, object.FailedTTLMark, marks.FailedTTL}
	}
	return outcome{Succeeded, "It succeeded", "succeeded-ttl", e.SucceededTTL, object.SucceededTTLMark, marks.SucceededTTL}
}

// lifetime is how long a finished workload stays, and why.
type lifetime struct {
	ttl    time.Duration
	reason Reason
	// source says where the TTL comes from.
	source string
}

func (e evaluation) after(l lifetime) Verdict {
	return e.expire(l.reason, e.o.Finish.At, l.ttl, e.outcome().state, l.source)
}

// afterTTL prefers a TTL that is set on the workload itself to the defaults.
func (e evaluation) afterTTL() Verdict {
	finish, mark, outcome := e.o.Finish, e.o.Marks().TTL, e.outcome()
	switch own := finish.OwnTTL; {
	case finish.At.IsZero(): // guard: no-finish-time
		return keep(NoFinishTime, "%s, but does not say when.", outcome.state)
	case mark.Problem != "": // guard: bad-ttl
		return keep(BadTTL, "%s.", mark.Problem)
	case mark.Set:
		return e.after(e.capped(lifetime{mark.Value, TTLMark, object.TTLMark}))
	case own.Problem != "":
		return keep(BadTTL, "%s, but %s.", outcome.state, own.Problem)
	case own.Set && own.Value > e.ceiling().ttl:
		return e.after(e.ceiling())
	case own.Set:
		ttl := min(own.Value, duration.Never-ownTTLMargin) + ownTTLMargin
		return e.after(lifetime{ttl, OwnTTL, "its own " + ownTTLField(e.o.Kind) + " plus five minutes"})
	case finish.Pods == object.KeepsPods: // guard: clean-pod-policy
		return keep(KeepPods, "%s, and its cleanPodPolicy asks that its Pods stay.", outcome.state)
	case finish.Retention().MinTTL.Problem != "":
		return keep(BadTTL, "%s, but %s.", outcome.state, finish.Retention().MinTTL.Problem)
	}
	v := e.afterDefaultTTL(outcome)
	v.ByNamespace = outcome.namespaceTTL.Set && v.Reason != KeepLast
	return v
}

// afterDefaultTTL applies the Namespace's TTL or else that of the settings, and then the workload's place in its group.
func (e evaluation) afterDefaultTTL(outcome outcome) Verdict {
	if problem := outcome.namespaceTTL.Problem; problem != "" {
		return keep(BadTTL, "On its Namespace, %s.", problem)
	}
	usual := lifetime{outcome.flagTTL, outcome.reason, e.source(outcome.flag)}
	if outcome.namespaceTTL.Set {
		usual = e.capped(lifetime{outcome.namespaceTTL.Value, outcome.reason, "its Namespace's " + outcome.mark})
	}
	usual = e.atLeastMinTTL(usual)

	group, _ := e.groupOf(e.o)
	newer := e.KeepLast.Of(e.o.Finish)
	switch amongLast, ceiling := newer > 0 && e.facts.AmongLast(e.o, newer), e.ceiling(); {
	case amongLast && ceiling.ttl == duration.Never:
		return keep(KeepLast, "%s, and %s spares the last %d of the group %.100q.",
			outcome.state, e.source("keep-last"), newer, group)
	case amongLast && ceiling.ttl > usual.ttl:
		return e.after(ceiling)
	case amongLast:
		return e.after(usual)
	}
	early := e.atLeastMinTTL(lifetime{overLimitTTL, OverLimit, "the TTL of the older ones"})
	if early.ttl < usual.ttl && e.isOverLimit(outcome) {
		newer = e.KeepAtMost.Of(e.o.Finish)
		outcome.state += fmt.Sprintf(", %s allows only the last %d of the group %.100q",
			e.source("keep-at-most"), newer, group)
		usual = early
	}
	v := e.expire(usual.reason, e.o.Finish.At, usual.ttl, outcome.state, usual.source)
	if v.Action == Delete && newer > 0 {
		v = v.checking(PeersUnchanged{e.facts.LastOfGroup(e.o, newer)})
	}
	return v
}

// mayBeCutShort reports whether nothing but the settings give a finished workload its time. Only then can another
// setting have it go earlier.
func (e evaluation) mayBeCutShort() bool {
	finish, newer := e.o.Finish, e.KeepLast.Of(e.o.Finish)
	isAskedFor := e.o.Marks().TTL.Set || finish.OwnTTL.Set || e.outcome().namespaceTTL.Set ||
		finish.Pods == object.KeepsPods
	minTTL := finish.Retention().MinTTL
	return !isAskedFor && !finish.At.IsZero() && minTTL.Problem == "" && minTTL.Value != duration.Never &&
		(newer == 0 || !e.facts.AmongLast(e.o, newer))
}

// cutShort returns early, or else usual if that is sooner. The workload must be one that mayBeCutShort.
func (e evaluation) cutShort(usual, early Verdict) Verdict {
	early = early.NotBefore(e.o.Finish.At.Add(e.atLeastMinTTL(lifetime{}).ttl), e.now)
	if usual.Pending() && !usual.DeleteAt.After(early.DeleteAt) {
		return usual
	}
	if newer := e.KeepLast.Of(e.o.Finish); early.Action == Delete && newer > 0 {
		early = early.checking(PeersUnchanged{e.facts.LastOfGroup(e.o, newer)})
	}
	return early
}

// isOverLimit reports whether keepAtMost shortens the workload's TTL.
func (e evaluation) isOverLimit(outcome outcome) bool {
	limit := e.KeepAtMost.Of(e.o.Finish)
	// If groupBy is set, a workload without that label was not meant, though keepLast groups it by its owner or name.
	group, byLabel := e.groupOf(e.o)
	switch {
	case limit == 0:
		return false
	case group == "" || (e.GroupBy != "" && !byLabel): // guard: over-limit-needs-a-group
		return false
	case outcome.namespaceTTL.Set || outcome.flagTTL == duration.Never: // guard: over-limit-shortens-only-settings
		return false
	}
	return !e.facts.AmongLast(e.o, limit)
}

// atLeastMinTTL lengthens a lifetime to what the workload's author or launcher needs.
func (e evaluation) atLeastMinTTL(l lifetime) lifetime {
	if minTTL := e.o.Finish.Retention().MinTTL.Value; minTTL > l.ttl { // guard: min-ttl
		l.ttl, l.source = minTTL, "the minTTL that its kind gives it"
	}
	l.ttl, l.source = e.atLeastForAirflow(l.ttl, l.source)
	return l
}

// ceiling is the longest that a tenant's wishes, and keepLast, can keep the workload. It is Never without a maxTTL.
func (e evaluation) ceiling() lifetime {
	finish := e.o.Finish
	// guard: max-ttl-exemptions
	if e.marks().Managed != "" || finish.Pods == object.KeepsPods || finish.Retention().MinTTL.Problem != "" {
		return lifetime{ttl: duration.Never}
	}
	ceiling := lifetime{e.longestGranted(), MaxTTL, e.source("max-ttl")}
	if ceiling.ttl > e.MaxTTL {
		ceiling.source += " grants no more than " + e.source(e.outcome().flag) + ", which"
	}
	return e.atLeastMinTTL(ceiling)
}

// longestGranted is maxTTL, but never less than what a workload gets that asks for nothing.
func (e evaluation) longestGranted() time.Duration {
	if e.o.Finish != nil && e.outcome().flagTTL > e.MaxTTL { // guard: longer-never-gives-less
		return e.outcome().flagTTL
	}
	return e.MaxTTL
}

func (e evaluation) capped(l lifetime) lifetime {
	if ceiling := e.ceiling(); l.ttl > ceiling.ttl {
		return ceiling
	}
	return l
}

// airflowMinTTL gives Airflow time to read a Pod. If the Pod goes first, Airflow fails the task or runs it again.
const airflowMinTTL = duration.Day

func (e evaluation) atLeastForAirflow(ttl time.Duration, source string) (time.Duration, string) {
	if e.o.UnreadByAirflow() && ttl < airflowMinTTL { // guard: airflow
		return airflowMinTTL, "the minTTL of a Pod that Airflow may not have read"
	}
	return ttl, source
}
