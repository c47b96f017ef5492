package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"gleaner/test/process"
)

// drawings are the pages with one block of plain text, which a test of its own compares with the real thing.
var drawings = []string{
	"README.md",                 // make demo
	architecturePage,            // TestPictureMatchesTheFolders
	"docs/reference/formats.md", // TestManual in test/integration
}

func TestEveryCodeBlockIsClaimedByATest(t *testing.T) {
	for _, page := range Pages(t) {
		for _, block := range page.Blocks {
			isDrawing := block.Language == "text" && slices.Contains(drawings, page.Path) && len(page.Examples("text")) == 1
			// The two tests in test/integration/s3_test.go run under these policies.
			isPolicy := page.Path == "docs/guides/s3.md" && block.Language == "json" && len(page.Examples("json")) == 2
			if block.Language != "sh" && block.Language != "yaml" && !isDrawing && !isPolicy {
				t.Errorf("%s: no test runs this block:\n%s", page.Path, block.Text)
			}
		}
		if _, onCluster := page.Commands(); len(onCluster) > 0 && !slices.Contains(ReadingOrder, page.Path) {
			t.Errorf("%s is not in ReadingOrder, so no test runs %q", page.Path, onCluster)
		}
	}
}

// These commands take up to an hour, or run the tests themselves. So make and go only say what they would do.
func TestCommandsOfMakeAndGoAreUnderstood(t *testing.T) {
	dryRun := regexp.MustCompile(`^(make|go \w+) `)
	for _, page := range Pages(t) {
		building, _ := page.Commands()
		for _, command := range building {
			script := "REGISTRY=example.invalid/team; " + dryRun.ReplaceAllString(command, "$1 -n ")
			if _, err := process.Run(t.Context(), "bash", "-euc", script); err != nil {
				t.Errorf("%s: %s: %v", page.Path, command, err)
			}
		}
	}
}

func TestYAMLExamplesPassGleanerAndTheChart(t *testing.T) {
	gleaner := filepath.Join(t.TempDir(), "gleaner")
	if _, err := process.Run(t.Context(), "go", "build", "-o", gleaner, "./cmd/gleaner"); err != nil {
		t.Fatal(err)
	}
	helm, err := process.Tool(t.Context(), "helm")
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range Pages(t) {
		for _, example := range append(page.Examples("yaml"), valuesInProse(t, page)...) {
			// TestPullRequestJobOfTheGuide in test/integration runs this one.
			if strings.HasPrefix(example, "# .github/workflows/") {
				continue
			}
			t.Run(page.Path, func(t *testing.T) {
				t.Parallel()
				run := func(program string, args ...string) {
					if _, err := process.Run(t.Context(), program, args...); err != nil {
						t.Errorf("%v\n%s", err, example)
					}
				}
				file := writeTemporary(t, example)
				if names := namesInKindFile(example); len(names) > 0 {
					list := strings.Join(names, ",")
					run(gleaner, "check", "--kind-file", file, "--kinds", list)
					file = writeTemporary(t, "kinds: ["+list+"]\n"+strings.Replace(example, "kinds:", "customKinds:", 1))
				}
				run(gleaner, "check", "--config", file)
				run(helm, "template", "charts/gleaner", "--set=image.repository=example.invalid/gleaner", "--values", file)
			})
		}
	}
}

// valuesInProse returns the code spans that are YAML, and set one of the chart's values.
func valuesInProse(t *testing.T, page Page) (examples []string) {
	var defaults map[string]any
	if err := yaml.Unmarshal([]byte(readFile(t, "charts/gleaner/values.yaml")), &defaults); err != nil {
		t.Fatal(err)
	}
	for _, span := range captured(codeSpan, page.Prose) {
		key, _, isYAML := strings.Cut(strings.TrimPrefix(span, "{"), ": ")
		if _, isValue := defaults[key]; isYAML && isValue {
			examples = append(examples, span)
		}
	}
	return examples
}

// namesInKindFile returns nothing for a values file, whose kinds are plain names.
func namesInKindFile(example string) (names []string) {
	var file struct{ Kinds []struct{ Name string } }
	if yaml.Unmarshal([]byte(example), &file) == nil {
		for _, entry := range file.Kinds {
			names = append(names, entry.Name)
		}
	}
	return names
}

func writeTemporary(t *testing.T, text string) string {
	file := filepath.Join(t.TempDir(), "example.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}
