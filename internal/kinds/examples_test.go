package kinds

import (
	"os"
	"regexp"
	"testing"
)

func TestKindFilesOfTheManualDrawNoWarning(t *testing.T) {
	page, err := os.ReadFile("../../docs/guides/custom-kinds.md")
	examples := regexp.MustCompile("(?s)```yaml\n(kinds:\n.*?)```").FindAllSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatalf("found no example: %v", err)
	}
	for _, example := range examples {
		added, warnings, err := parseBytes(example[1])
		if err == nil {
			_, warnings, err = addToBuiltin(added, warnings, Builtin())
		}
		if err != nil || len(warnings) > 0 {
			t.Errorf("%v %q\n%s", err, warnings, example[1])
		}
	}
}
