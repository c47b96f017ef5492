package policy_test

import (
	"strings"
	"testing"

	"gleaner/internal/object"
	"gleaner/test/golden"
)

func TestGeneratedMarkers(t *testing.T) {
	rows := [][]string{{"Tool", "Markers"}}
	for _, tool := range object.Tools() {
		var markers []string
		for _, marker := range tool.Markers {
			markers = append(markers, golden.Code(marker.String()))
		}
		rows = append(rows, []string{tool.Name, strings.Join(markers, ", ")})
	}
	golden.Section(t, "docs/rules.md", "markers", golden.Table(rows))
}
