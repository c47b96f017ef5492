package main

import "gleaner/internal/object"

func init() { register(markersTable) }

func markersTable() ([]output, error) {
	rows := [][]string{{"Tool", "Markers"}}
	for _, tool := range object.Tools() {
		var markers []string
		for _, marker := range tool.Markers {
			markers = append(markers, marker.String())
		}
		rows = append(rows, []string{tool.Name, code(markers...)})
	}
	return []output{{"docs/reference/reasons.md", "markers", table(rows)}}, nil
}
