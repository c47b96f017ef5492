package policy

import (
	"cmp"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// stalledBySidecar evaluates a Job that would have succeeded if its sidecars had ended.
// The Job goes as a whole, because its controller would replace a Pod that went alone, and so run the work again.
func (e evaluation) stalledBySidecar() (v Verdict, applies bool) {
	endedAt := EndOfWork(e.o, e.facts)
	if endedAt.IsZero() {
		return v, false
	}
	v = e.afterSidecarTTL(endedAt)
	v.Stalled = "sidecar"
	return v, true
}

func (e evaluation) afterSidecarTTL(endedAt time.Time) Verdict {
	state := "Its work ended at " + FormatDeadline(endedAt) + ". Only a sidecar keeps it running"
	if e.SidecarTTL == duration.Never {
		return keep(Unfinished, "%s. To have such a Job deleted, set --sidecar-ttl (sidecarTTL).", state)
	}
	mark, own, ofNamespace := e.o.Marks().TTL, e.o.Progress().OwnTTL, e.namespaceMarks().SucceededTTL
	if kept, found := e.keptWhateverTheTime(e.allows, mark.Set); found { // guard: sidecar-owned-or-managed
		kept.Reason, kept.Marker, kept.Message = Unfinished, "", state+". "+kept.Message
		return kept
	}
	if problem := cmp.Or(mark.Problem, own.Problem, ofNamespace.Problem); problem != "" {
		return keep(BadTTL, "%s, but %s.", state, problem)
	}
	// Whoever wants a succeeded Job to stay for some time wants this one to stay too.
	ttl, source := e.SidecarTTL, e.source("sidecar-ttl")
	for _, wish := range []lifetime{
		{ttl: mark.Value, source: object.TTLMark}, {ttl: own.Value, source: "its own " + ownTTLField(kinds.Job)},
		{ttl: ofNamespace.Value, source: "its Namespace's " + object.SucceededTTLMark},
	} {
		if granted := min(wish.ttl, max(e.MaxTTL, e.SucceededTTL)); granted > ttl { // guard: sidecar-longest-wish
			if ttl, source = granted, wish.source; granted < wish.ttl {
				source = "the most that " + e.source("max-ttl") + " grants"
			}
		}
	}
	return e.checkingOwners(e.expire(Sidecar, endedAt, ttl, state, source)).checking(StillStalled{endedAt})
}

// EndOfWork returns when the last work of a Job ended, if facts show that only sidecars keep the Job running.
// Otherwise it returns the zero time.
func EndOfWork(job *object.Object, facts *index.Index) (endedAt time.Time) {
	if job.Progress() == nil || (Use{Ignored: nothing}).first(facts.Linked(job.Key, object.Stalls), nil) == nil {
		return endedAt
	}
	var ended []*object.Work
	for pod := range facts.Dependents(job) {
		var at time.Time
		switch work := pod.EndedWork(); {
		case pod.Kind != kinds.Pod:
		case work != nil:
			ended, at = append(ended, work), work.EndedAt
		case pod.Finish == nil || pod.Finish.Failed: // guard: sidecar-every-pod
			return time.Time{}
		case pod.Finish != nil:
			at = pod.Finish.At
		}
		if at.After(endedAt) {
			endedAt = at
		}
	}
	if len(ended) == 0 || !job.Progress().IsCoveredBy(ended) { // guard: sidecar-covers-completions
		return time.Time{}
	}
	return endedAt
}

// NoLongerStalled is the verdict on a Job whose Pods the API server shows otherwise than the cache does.
func NoLongerStalled() Verdict { return keep(Unfinished, "One of its Pods has been at work since.") }
