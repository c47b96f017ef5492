package kinds

// Dagster puts the instance label on every Job that it launches, and creates none of them again.
var dagsterConvention = &Convention{
	Name:              "dagster",
	OwnsInstanceLabel: func(labels map[string]string) bool { return labels["dagster/run-id"] != "" },
}
