// Package manual reads the pages of the manual, for the tests that run their examples. Its own tests need no control
// plane. The examples that need one are run by TestManual in test/integration.
package manual

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"gleaner/test/process"
)

// ReadingOrder lists the pages whose examples need a cluster. They are run in this order on one cluster, so each page
// finds the release as the page before has left it.
var ReadingOrder = []string{
	"docs/getting-started.md",
	"docs/how-it-decides.md",
	"docs/guides/companions.md",
	"docs/guides/custom-kinds.md",
	"docs/guides/team-policies.md",
	"docs/guides/expiry.md",
	"docs/guides/archive.md",
	"docs/operations/day-to-day.md",
	"docs/operations/incident.md",
	"docs/operations/runbook.md",
	"docs/guides/tenants.md",
	"docs/operations/upgrade.md",
	"README.md",
	"docs/development/releasing.md",
}

// Page is a Markdown file.
type Page struct {
	// Path starts at the root of the repository.
	Path string
	// Prose is the text outside the code blocks.
	Prose  string
	Blocks []Block
}

// Block is a fenced code block.
type Block struct{ Language, Text string }

// Pages returns the README, the changelog and all pages below docs.
func Pages(t *testing.T) []Page {
	t.Helper()
	pages := []Page{Read(t, "README.md"), Read(t, "CHANGELOG.md")}
	err := fs.WalkDir(os.DirFS(process.Root()), "docs", func(file string, _ fs.DirEntry, err error) error {
		if path.Ext(file) == ".md" {
			pages = append(pages, Read(t, file))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// Read returns one page.
func Read(t *testing.T, file string) Page {
	t.Helper()
	data, err := fs.ReadFile(os.DirFS(process.Root()), file)
	if err != nil {
		t.Fatal(err)
	}
	page := Page{Path: file}
	var open *Block
	for line := range strings.Lines(string(data)) {
		switch language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```"); {
		case isFence && open == nil:
			open = &Block{Language: language}
		case isFence:
			page.Blocks, open = append(page.Blocks, *open), nil
		case open != nil:
			open.Text += line
		default:
			page.Prose += line
		}
	}
	if open != nil {
		t.Fatalf("%s has a code block that does not end", file)
	}
	return page
}

// Examples returns the texts of the page's blocks in one language.
func (p Page) Examples(language string) (texts []string) {
	for _, block := range p.Blocks {
		if block.Language == language {
			texts = append(texts, block.Text)
		}
	}
	return texts
}

// Commands returns the lines of the page's shell examples, without their comments. Those of make and go build or test
// gleaner. All others need a cluster.
func (p Page) Commands() (building, onCluster []string) {
	for line := range strings.Lines(strings.Join(p.Examples("sh"), "")) {
		command, _, _ := strings.Cut(line, " # ")
		switch command = strings.TrimSpace(command); {
		case strings.HasPrefix(command, "make "), strings.HasPrefix(command, "go "):
			building = append(building, command)
		case command != "":
			onCluster = append(onCluster, command)
		}
	}
	return building, onCluster
}
