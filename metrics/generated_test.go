package metrics

import (
	"testing"
	"time"

	"gleaner/test/golden"
)

func TestGeneratedMetrics(t *testing.T) {
	rows := [][]string{{"Metric", "Type", "Labels", "Meaning"}}
	for _, d := range New(Options{Now: time.Now}).described {
		rows = append(rows, []string{golden.Code(d.name), d.kind, golden.Code(d.labels...), d.help})
	}
	golden.Section(t, "docs/metrics.md", "metrics", golden.Table(rows))
}
