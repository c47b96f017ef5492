package policy

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

var cronJob = schema.GroupKind{Group: kinds.CronJob.Group, Kind: kinds.CronJob.Kind}

// allowsIfSuperseded needs no --allow-owner for a CronJob, which would let all of its Jobs go.
func (s *Settings) allowsIfSuperseded(owner schema.GroupKind) bool {
	return s.allows(owner) || (owner == cronJob && s.SupersededTTL != duration.Never)
}

// superseded evaluates a CronJob's failed Job after which a scheduled run has succeeded.
func (e evaluation) superseded() (v Verdict, applies bool) {
	first, last := e.laterSuccesses()
	if first == nil {
		return v, false
	}
	if kept, found := e.keptWhateverTheTime(e.allowsIfSuperseded, false); found { // guard: superseded-owner
		return kept, true
	}
	if !e.mayBeCutShort() { // guard: superseded-yields-to-wishes
		return v, false
	}
	// A CronJob keeps only its last few successes. So the first of them is remembered, or the time might never run out.
	timer := GraceTimer{Since: first.Finish.At, Fingerprint: fingerprint(e.o, Superseded, "")}
	if earlier := e.memory.Timer; earlier.Fingerprint == timer.Fingerprint && earlier.Since.Before(timer.Since) {
		timer = earlier
	}
	if timer.Since.Before(e.o.Finish.At) {
		timer.Since = e.o.Finish.At
	}
	const state = "It failed, but a later scheduled run of its CronJob has succeeded"
	v = e.expire(Superseded, timer.Since, e.SupersededTTL, state, e.source("superseded-ttl"))
	v.Timer = timer
	v = e.checkingOwners(v).checking(PeersUnchanged{[]*object.Object{last}})
	return e.cutShort(e.finished(), v), true
}

// laterSuccesses returns, of the runs that supersede the Job, the first to finish and the last to be scheduled, or nil.
func (e evaluation) laterSuccesses() (first, last *object.Object) {
	if e.SupersededTTL == duration.Never {
		return nil, nil
	}
	for _, cronJob := range e.o.Targets(object.FailedRunOf) {
		for run := range e.facts.Linked(cronJob, object.SucceededRunOf) {
			if !run.ScheduledAt().After(e.o.ScheduledAt()) { // guard: superseded-by-a-later-run
				continue
			}
			if first == nil || run.Finish.At.Before(first.Finish.At) {
				first = run
			}
			if last == nil || run.ScheduledAt().After(last.ScheduledAt()) {
				last = run
			}
		}
	}
	return first, last
}
