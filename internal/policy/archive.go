package policy

import (
	"cmp"
	"slices"

	"gleaner/internal/index"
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

// Archiving says what is archived of an object and its cascade. It is zero if nothing is.
type Archiving struct {
	// Workload is the one whose folder the files go into. If it is not the object itself, only Pods are archived.
	Workload *object.Object
	// OnlyFailedPods is set if the workload has succeeded, and its outcome alone would call for no archive.
	OnlyFailedPods bool
}

// IsSet reports whether anything is archived.
func (a Archiving) IsSet() bool { return a.Workload != nil }

// withArchive marks a pending object whose deletion would take something that must be archived.
func (e evaluation) withArchive(v Verdict) Verdict {
	if e.ArchiveURL == "" {
		return v
	}
	i := slices.IndexFunc(v.Cascade.Members, e.isArchivedWorkload)
	switch {
	case e.o.Kind.Category == kinds.ExpiryCategory:
		return e.withArchivesOfContents(v)
	case i >= 0 && !e.o.Kind.IsWorkload():
		return keep(DependentKept, "Kubernetes would delete %s with it, which must be archived first, "+
			"and only a workload has an archive. Remove that object's owner reference.", v.Cascade.Members[i].Ref())
	case v.Reason == PodTTL:
		workload := cmp.Or(e.archivedIn(), e.podTTLWorkload(e.o, e.facts))
		if e.needsPods(workload, v.Cascade) { // guard: pod-ttl-waits-for-archive
			v.Archive = Archiving{Workload: workload}
		}
	case e.o.Kind.IsWorkload():
		v.Archive = e.archivingOf(v.Cascade)
	}
	if v.Archive == (Archiving{Workload: e.o}) && e.o.Kind.Pods == nil { // guard: pods-unknown
		return keep(Held, "It must be archived before it goes, but its kind does not say how to find its Pods; "+
			"add the key pods to the kind's entry.")
	}
	return v
}

// withArchivesOfContents is for a Namespace, or another object that only expires. Each workload in it gets the archive
// that it would get if it went alone.
func (e evaluation) withArchivesOfContents(v Verdict) Verdict {
	isArchivable := func(o *object.Object) bool {
		isPartOfAnother := o.Kind == kinds.Pod && len(o.Owners()) > 0
		return o.Kind.IsWorkload() && (e.Kinds.Has(o.Kind) || o.Kind == kinds.Job) && !isPartOfAnother
	}
	everything := index.Outlook{Gone: func(o *object.Object) bool { return e.gone(o.Key) }, Stays: never}
	for _, o := range v.Cascade.Members {
		if !isArchivable(o) || o.Terminating || slices.ContainsFunc(e.facts.Ancestors(o), isArchivable) {
			continue
		}
		part := Early{Cascade: e.facts.Cascade(o, everything)}
		if part.Archiving = e.of(o).archivingOf(part.Cascade); !part.IsSet() {
			continue
		}
		if o.Kind.Pods == nil {
			return keep(DependentKept, "Kubernetes would delete %s with it, which must be archived first, "+
				"but whose kind does not say how to find its Pods; add the key pods to the kind's entry.", o.Ref())
		}
		v.ArchiveParts = append(v.ArchiveParts, part) // guard: contents-are-archived
	}
	return v
}

func never(*object.Object) bool { return false }

// archivingOf says what is archived of a workload that has finished, or that is about to be deleted.
func (e evaluation) archivingOf(cascade index.Cascade) Archiving {
	switch {
	case e.mustBeArchived(e.o) || slices.ContainsFunc(cascade.Members, e.isArchivedWorkload):
		return Archiving{Workload: e.o}
	case e.ArchiveOutcomes != NoOutcome && hasFailedPod(cascade): // guard: failed-pod-of-a-success
		return Archiving{Workload: e.o, OnlyFailedPods: true}
	}
	return Archiving{}
}

func hasFailedPod(cascade index.Cascade) bool {
	return cascade.Root.IsFailedPod() || slices.ContainsFunc(cascade.Members, (*object.Object).IsFailedPod)
}

// needsPods reports whether a workload's archive must hold a Pod, which is the root of the cascade, and the Pod's Pods.
func (e evaluation) needsPods(workload *object.Object, cascade index.Cascade) bool {
	outcomes := e.of(workload).ArchiveOutcomes
	isOverAndArchived := func(o *object.Object) bool { return o.Finish != nil && e.mustBeArchived(o) }
	return outcomes == AllOutcomes || (outcomes == FailedOutcomes && hasFailedPod(cascade)) ||
		slices.ContainsFunc(e.facts.Ancestors(cascade.Root), isOverAndArchived) ||
		(workload.Finish != nil && e.ownsAny(workload, e.isArchivedWorkload))
}

// ownsAny builds no cascade, because it runs for each of a workload's Pods.
func (e evaluation) ownsAny(root *object.Object, test func(*object.Object) bool) bool {
	// A Pod with one owner can be reached only once, so seen does not grow with the Pods.
	seen := map[*object.Object]bool{root: true}
	for next := []*object.Object{root}; len(next) > 0; next = next[1:] {
		for o := range e.facts.Dependents(next[0]) {
			if seen[o] {
				continue
			}
			if test(o) { // guard: pod-beside-a-failed-workload
				return true
			}
			if o.Kind != kinds.Pod || len(o.Owners()) != 1 {
				seen[o] = true
			}
			next = append(next, o)
		}
	}
	return false
}

func (e evaluation) isArchivedWorkload(o *object.Object) bool {
	return o.Kind != kinds.Pod && e.mustBeArchived(o)
}

// mustBeArchived counts a workload that goes before it has finished, as a stuck Job does, as failed.
func (e evaluation) mustBeArchived(o *object.Object) bool {
	settings, _ := e.SettingsOf(o, e.facts.Namespace(o.Namespace))
	succeeded := o.Finish != nil && !o.Finish.Failed
	outcomes := settings.ArchiveOutcomes
	return o.Kind.IsWorkload() && outcomes != NoOutcome && (!succeeded || outcomes == AllOutcomes)
}
