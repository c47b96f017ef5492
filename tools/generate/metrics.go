package main

import "gleaner/metrics"

func init() { register(metricsTable) }

func metricsTable() ([]output, error) {
	rows := [][]string{{"Metric", "Type", "Labels", "Meaning"}}
	for _, d := range metrics.Descriptions() {
		rows = append(rows, []string{code(d.Name), d.Type, code(d.Labels...), d.Help})
	}
	return []output{{"docs/reference/metrics.md", "metrics", table(rows)}}, nil
}
