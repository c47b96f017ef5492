package kinds

import "strings"

const componentLabel, affinityAssistant = "app.kubernetes.io/component", "affinity-assistant"

// When Tekton schedules a whole PipelineRun onto one node, its affinity assistant
// creates the run's claims without an owner. A run that is deleted early leaks them.
var tektonConvention = &Convention{
	Name: "tekton",
	Links: func(known Set) []LinkRule {
		return []LinkRule{{
			Label: "tekton.dev/pipelineRun", Parent: known.versionsOf(builtinWorkload("pipelinerun")),
			Dependents: Set{PVC}, Only: map[string]string{componentLabel: affinityAssistant},
		}}
	},
	OwnsInstanceLabel: func(labels map[string]string) bool {
		return labels[componentLabel] == affinityAssistant && strings.HasPrefix(labels[InstanceLabel], affinityAssistant+"-")
	},
}
