package expression

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestNamedTimeZoneNeedsNoFiles(t *testing.T) {
	e := &Expression{Source: "timestamp('2030-07-01T00:00:00Z').getHours('Europe/Berlin') == 2", Result: Bool}
	if passes, err := e.Bool(nil); !passes {
		t.Errorf("the hour is wrong, or: %v", err)
	}
	// Wherever a test runs, Go finds its own copy of the zones. So only the imports show what the image would have.
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !slices.Contains(strings.Fields(string(imports)), "time/tzdata") {
		t.Errorf("the time zones are not built in, or: %v", err)
	}
}
