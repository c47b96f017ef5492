package policy

import (
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Outcomes says which workloads are archived.
type Outcomes string

// The values of --archive-outcomes.
const (
	FailedOutcomes Outcomes = "failed"
	AllOutcomes    Outcomes = "all"
	NoOutcome      Outcomes = "none"
)

// withArchive marks a pending object whose deletion would take a workload that must be archived.
func (e evaluation) withArchive(v Verdict) Verdict {
	if e.ArchiveURL == "" {
		return v
	}
	needsArchive := func(o *object.Object) bool { return o.Kind != kinds.Pod && e.mustBeArchived(o) }
	i := slices.IndexFunc(v.Cascade.Members, needsArchive)
	switch {
	case i < 0 && !e.mustBeArchived(e.o):
		return v
	case !e.o.Kind.IsWorkload():
		return keep(DependentKept, "Kubernetes would delete %s with it, which must be archived first, "+
			"and only a workload has an archive. Remove that object's owner reference.", v.Cascade.Members[i].Ref())
	case e.o.Kind.Pods == nil: // guard: pods-unknown
		return keep(Held, "It must be archived before it goes, but its kind does not say how to find its Pods; "+
			"add the key pods to the kind's entry.")
	}
	v.Archive = true
	return v
}

// mustBeArchived counts a workload that goes before it has finished, as a stuck Job does, as failed.
func (e evaluation) mustBeArchived(o *object.Object) bool {
	settings, _ := e.SettingsOf(o, e.facts.Namespace(o.Namespace))
	succeeded := o.Finish != nil && !o.Finish.Failed
	outcomes := settings.ArchiveOutcomes
	return o.Kind.IsWorkload() && outcomes != NoOutcome && (!succeeded || outcomes == AllOutcomes)
}
