package kinds

import "time"

// With spark-submit, the executors' ConfigMap has no owner if the driver is not a Pod. Such a
// driver still needs the ConfigMap while it has no executors, which is why the grace period is a day.
var sparkConvention = &Convention{
	Name: "spark",
	Links: func(Set) []LinkRule {
		return []LinkRule{{
			Label: "spark-app-selector", Parent: Set{Pod}, ParentLabel: "spark-app-selector",
			Dependents: Set{ConfigMap}, Only: map[string]string{"spark-role": "executor"}, MinGrace: 24 * time.Hour,
		}}
	},
}
