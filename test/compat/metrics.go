package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// metricRow matches the name, the type and the labels in a row of the table of metrics.
var metricRow = regexp.MustCompile("(?m)^\\| `([\\w:]+)` \\| (\\w+) \\|([^|]*)\\|")

// readMetrics reads the generated table in docs/metrics.md, which a test of the metrics package keeps true
// to the code. A scrape would not do, because a scrape leaves out every metric that has no series yet.
func readMetrics(_ context.Context, source string) (facts, error) {
	page, err := os.ReadFile(filepath.Join(source, "docs", "metrics.md"))
	if err != nil {
		return nil, err
	}
	_, table, _ := strings.Cut(string(page), "<!-- generated: metrics -->")
	table, _, _ = strings.Cut(table, "<!-- end -->")
	found := facts{}
	for _, row := range metricRow.FindAllStringSubmatch(table, -1) {
		name, metricType, labels := row[1], row[2], row[3]
		found[name+" type"] = metricType
		for label := range strings.FieldsSeq(labels) {
			found[name+" label "+strings.Trim(label, "`,")] = ""
		}
	}
	return found, nil
}
