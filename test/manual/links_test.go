package manual

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gleaner/test/process"
)

var (
	link     = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	codeSpan = regexp.MustCompile("`([^`]+)`")
	// notInAnchor is what GitHub drops from a heading to make its anchor.
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

// captured returns the first group of each match.
func captured(pattern *regexp.Regexp, text string) (all []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func readFile(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(process.Root(), file))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func exists(file string) bool {
	_, err := os.Stat(filepath.Join(process.Root(), file))
	return err == nil
}

func hasAnchor(page Page, anchor string) bool {
	return slices.ContainsFunc(captured(heading, page.Prose), func(title string) bool {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-") == anchor
	})
}

// checkLinks checks the links of a text that is shown on the given page, and returns the files that they lead to.
func checkLinks(t *testing.T, page, text string) (files []string) {
	for _, target := range captured(link, text) {
		if strings.HasPrefix(target, "https://") {
			continue
		}
		relative, anchor, _ := strings.Cut(target, "#")
		file := page
		if relative != "" {
			file = path.Join(path.Dir(page), relative)
		}
		if !exists(file) || (anchor != "" && !hasAnchor(Read(t, file), anchor)) {
			t.Errorf("%s: the link to %s leads nowhere", page, target)
		}
		files = append(files, file)
	}
	return files
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range Pages(t) {
		checkLinks(t, page.Path, page.Prose)
	}
}

func TestLinksInTheChartsValuesLeadSomewhere(t *testing.T) {
	checkLinks(t, "docs/reference/values.md", readFile(t, "charts/gleaner/values.yaml"))
}

func TestIndexListsEveryPage(t *testing.T) {
	index := Read(t, "docs/README.md")
	listed := checkLinks(t, index.Path, index.Prose)
	for _, page := range Pages(t) {
		if path.Base(page.Path) != "README.md" && !slices.Contains(listed, page.Path) {
			t.Errorf("%s does not list %s", index.Path, page.Path)
		}
	}
}

// The references are generated from the code, so a name that they lack is a name that gleaner lacks.
func TestCommandsFlagsAndMetricsInProseExist(t *testing.T) {
	generated := regexp.MustCompile(`(?s)<!-- generated: \w+ -->(.*?)<!-- end -->`)
	name := regexp.MustCompile(`^(--[a-z-]+|gleaner [a-z]+|gleaner_\w+)`)
	// These belong to Helm, kubectl, etcd and cobra.
	known := []string{"--version", "--set", "--overwrite", "--bump-revision", "gleaner completion"}
	references := readFile(t, "docs/reference/flags.md") + readFile(t, "docs/reference/metrics.md")
	for _, section := range captured(generated, references) {
		for _, span := range captured(codeSpan, section) {
			known = append(known, name.FindString(span))
		}
	}
	for _, page := range Pages(t) {
		// These two speak of other programs, and of earlier releases.
		if page.Path == "docs/guides/migrating.md" || page.Path == "CHANGELOG.md" {
			continue
		}
		for _, span := range captured(codeSpan, page.Prose) {
			if found := name.FindString(span); found != "" && !slices.Contains(known, found) {
				t.Errorf("%s: there is no %s", page.Path, found)
			}
		}
	}
}
