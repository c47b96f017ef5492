package kinds

import (
	"strings"
	"time"
)

// Convention is what gleaner knows about the labels of one launcher. --convention turns it on.
type Convention struct {
	Name string
	// Links returns the rules that tie the launcher's objects to their parents. The kinds that must
	// be watched, and the permissions, follow from those rules. It is nil if there are none.
	Links func(known Set) []LinkRule
	// OwnsInstanceLabel reports whether the launcher itself has set app.kubernetes.io/instance
	// on an object with these labels. The label is then no managed marker. It may be nil.
	OwnsInstanceLabel func(labels map[string]string) bool
}

// InstanceLabel is the managed marker of Argo CD's default tracking method, and is also a common label of other tools.
const InstanceLabel = "app.kubernetes.io/instance"

// Funnel has rules that go by names as well as labels, so they are Go code, in packages object and policy.
var Funnel = &Convention{Name: "funnel"}

// Janitor has the annotations of kube-janitor delete an object. Without it they only put a deletion off.
var Janitor = &Convention{Name: "janitor"}

// Conventions lists what --convention takes.
func Conventions() []*Convention {
	return []*Convention{Funnel, Tekton, sparkConvention, arcConvention, dagsterConvention, Janitor}
}

const componentLabel, affinityAssistant = "app.kubernetes.io/component", "affinity-assistant"

// TektonGroup is the API group of Tekton's runs.
const TektonGroup = "tekton.dev"

// Tekton is for the claims that a run's affinity assistant creates without an owner, if the whole run is scheduled onto
// one node. A run that is deleted early leaks them. Package object also ignores the markers that Tekton has copied.
var Tekton = &Convention{
	Name: "tekton",
	Links: func(known Set) []LinkRule {
		return []LinkRule{{
			Label: "tekton.dev/pipelineRun", Parent: known.versionsOf(builtinWorkload("pipelinerun")),
			Children: Set{PVC}, Only: map[string]string{componentLabel: affinityAssistant}, MarkersOf: TektonGroup,
		}}
	},
	OwnsInstanceLabel: func(labels map[string]string) bool {
		return labels[componentLabel] == affinityAssistant && strings.HasPrefix(labels[InstanceLabel], affinityAssistant+"-")
	},
}

// With spark-submit, the executors' ConfigMap has no owner if the driver is not a Pod. Such a
// driver still needs the ConfigMap while it has no executors, which is why the grace period is a day.
var sparkConvention = &Convention{
	Name: "spark",
	Links: func(Set) []LinkRule {
		return []LinkRule{{
			Label: "spark-app-selector", Parent: Set{Pod}, ParentLabel: "spark-app-selector",
			Children: Set{ConfigMap}, Only: map[string]string{"spark-role": "executor"}, MinGrace: 24 * time.Hour,
		}}
	},
}

// The container hooks of GitHub's Actions Runner Controller create Secrets, and Pods that never
// end, without an owner. They are labelled with the runner Pod's name, and a runner that is killed leaks them.
var arcConvention = &Convention{
	Name: "arc",
	Links: func(Set) []LinkRule {
		return []LinkRule{{Label: "runner-pod", Parent: Set{Pod}, Children: Set{Secret, Pod}, Unchecked: true}}
	},
}

// Dagster puts the instance label on every Job that it launches, and creates none of them again.
var dagsterConvention = &Convention{
	Name:              "dagster",
	OwnsInstanceLabel: func(labels map[string]string) bool { return labels["dagster/run-id"] != "" },
}
