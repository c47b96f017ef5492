package main

import "gleaner/internal/policy"

func init() { register(reasonsTable) }

func reasonsTable() ([]output, error) {
	rows := [][]string{{"Reason", "Meaning", "What would change it"}}
	for _, d := range policy.Reasons() {
		rows = append(rows, []string{code(string(d.Reason)), d.Meaning, d.Change})
	}
	return []output{{"docs/reference/reasons.md", "reasons", table(rows)}}, nil
}
