package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gleaner/test/process"
)

const architecturePage = "docs/development/architecture.md"

// In the picture, a word that ends in a slash is a folder. It leaves out "internal/".
func TestPictureMatchesTheFolders(t *testing.T) {
	picture := strings.Join(Read(t, architecturePage).Examples("text"), "")
	drawn := captured(regexp.MustCompile(`([a-z/]+)/(?:\s|$)`), picture)
	var packages []string
	err := fs.WalkDir(os.DirFS(process.Root()), ".", func(file string, entry fs.DirEntry, err error) error {
		// For a link or a file, SkipDir would skip the rest of the folder that holds it.
		if (file == "test" || file == "tools" || file == ".tools" || file == ".git") && entry.IsDir() {
			return fs.SkipDir
		}
		if path.Ext(file) == ".go" {
			packages = append(packages, strings.TrimPrefix(path.Dir(file), "internal/"))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(packages)
	for _, folder := range slices.Compact(packages) {
		if !slices.Contains(drawn, folder) {
			t.Errorf("the picture lacks %s/", folder)
		}
	}
	for _, folder := range drawn {
		if !exists(folder) && !exists("internal/"+folder) {
			t.Errorf("the picture shows %s/, which does not exist", folder)
		}
	}
}

// The pages for developers name code as a link to its file, such as [`Tracker.Due`](../../tracker/due.go).
func TestLinkedCodeIsInItsFile(t *testing.T) {
	toCode := regexp.MustCompile("\\[`(?:\\w+\\.)?(\\w+)`\\]\\(([^)]+\\.go)\\)")
	for _, page := range Pages(t) {
		for _, match := range toCode.FindAllStringSubmatch(page.Prose, -1) {
			name, file := match[1], path.Join(path.Dir(page.Path), match[2])
			declaration := regexp.MustCompile(`(?m)^(func (\(.*?\) )?|type |var |const )` + name + `\b`)
			if name != "go" && !declaration.MatchString(readFile(t, file)) {
				t.Errorf("%s: %s does not declare %s", page.Path, file, name)
			}
		}
	}
}
