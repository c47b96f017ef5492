package survey

import (
	"slices"
	"strings"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/report"
)

// This file finds the risks that follow from what the cluster holds, and not from a kind or a convention itself.

// withRisksOfContents adds to a row's own risk those of what it would take along.
func withRisksOfContents(risk string, row report.SurveyRemoval) string {
	if slices.Contains(row.With, kinds.Secret.Name) {
		risk += " " + riskOfKind(kinds.Secret)
	}
	if row.Claims.Count > 0 && !strings.Contains(risk, erasesData) {
		risk += " The claims that its objects own go too, and their data may be erased."
	}
	if row.Running > 0 && !strings.Contains(risk, endsRunningWork) {
		risk += " " + endsRunningWork
	}
	return strings.TrimSpace(risk)
}

// unseenRisks holds, by the name of a workload's kind, a risk that no count of what goes today shows.
func (in *inventory) unseenRisks() map[string]string {
	risks := map[string]string{}
	if in.missing.Has(kinds.PVC) || in.missing.Has(kinds.Pod) {
		for _, kind := range in.served.Where((*kinds.Kind).IsWorkload) {
			risks[kind.Name] = "The survey could not see whether claims or running Pods would go with its objects."
		}
		return risks
	}
	seen := map[*object.Object]bool{}
	var climb func(*object.Object)
	climb = func(o *object.Object) {
		for _, owner := range in.facts.Owners(o) {
			if seen[owner] {
				continue
			}
			if seen[owner] = true; mayTakeClaimsLater(owner) {
				risks[owner.Kind.Name] = "Some of its objects own claims, whose data may be erased once they have finished."
			}
			climb(owner)
		}
	}
	for namespace := range in.facts.Namespaces() {
		if in.base.policy.CoversNamespace(namespace) {
			for claim := range in.facts.OfKind(kinds.PVC, namespace) {
				climb(claim)
			}
		}
	}
	return risks
}

// mayTakeClaimsLater is false for a Job without a TTL mark, because a claim of its own keeps it.
func mayTakeClaimsLater(o *object.Object) bool {
	marks := o.Marks()
	return o.Kind.IsWorkload() && len(o.Owners()) == 0 && !marks.Keep && (o.Kind != kinds.Job || marks.TTL.Set)
}
