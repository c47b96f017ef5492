package policy

// Outcomes says which workloads are archived.
type Outcomes string

// The values of --archive-outcomes.
const (
	FailedOutcomes Outcomes = "failed"
	AllOutcomes    Outcomes = "all"
	NoOutcome      Outcomes = "none"
)

// withArchive marks a pending workload that must be archived. A workload that
// goes before it has finished, as a stuck Job does, counts as failed.
func (e evaluation) withArchive(v Verdict) Verdict {
	succeeded := e.o.Finish != nil && !e.o.Finish.Failed
	if e.ArchiveURL == "" || e.ArchiveOutcomes == NoOutcome || (succeeded && e.ArchiveOutcomes != AllOutcomes) {
		return v
	}
	if e.o.Kind.Pods == nil { // guard: pods-unknown
		return keep(Held, "It must be archived before it goes, but its kind does not say how to find its Pods; add the key pods to the kind's entry.")
	}
	v.Archive = true
	return v
}
