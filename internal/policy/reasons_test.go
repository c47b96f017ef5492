package policy_test

import (
	"testing"

	"gleaner/internal/policy"
	"gleaner/test/golden"
)

func TestGeneratedReasons(t *testing.T) {
	rows := [][]string{{"Reason", "Meaning", "What would change it"}}
	for _, d := range policy.Reasons() {
		rows = append(rows, []string{golden.Code(string(d.Reason)), d.Meaning, d.Change})
	}
	golden.Section(t, "docs/rules.md", "reasons", golden.Table(rows))
}
