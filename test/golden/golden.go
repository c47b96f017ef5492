// Package golden checks that generated files match the code they are generated from. 'make generate' rewrites them.
package golden

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gleaner/test/process"
)

// Updating reports whether GENERATE is set, in which case files are rewritten before they are compared.
func Updating() bool { return os.Getenv("GENERATE") != "" }

// File checks that the whole file equals want.
func File(t *testing.T, file string, want []byte) {
	t.Helper()
	path := filepath.Join(process.Root(), file)
	if Updating() {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != string(want) {
		t.Errorf("%s is out of date (%v); run make generate:\n%s", file, err, cmp.Diff(string(got), string(want)))
	}
}

// Section checks the part of a file between <!-- generated: NAME --> and the next <!-- end -->.
func Section(t *testing.T, file, name, want string) {
	t.Helper()
	path, begin, end := filepath.Join(process.Root(), file), "<!-- generated: "+name+" -->\n", "<!-- end -->"
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(data), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		t.Fatalf("%s has no section %q", file, name)
	}
	File(t, file, []byte(before+begin+want+end+after))
}

// Table returns a Markdown table. The first row is the header.
func Table(rows [][]string) string {
	var text strings.Builder
	for i, row := range rows {
		for _, cell := range row {
			text.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		text.WriteString("|\n")
		if i == 0 {
			text.WriteString(strings.Repeat("| --- ", len(row)) + "|\n")
		}
	}
	return text.String()
}

// Code formats the words as a comma-separated list of Markdown code spans. It returns "" if there is no text.
func Code(words ...string) string {
	if text := strings.Join(words, "`, `"); text != "" {
		return "`" + text + "`"
	}
	return ""
}
