// Command generate rewrites the files, and the sections of the manual, that follow from the code. Run it in the root of
// the repository. Its test fails if one of them is out of date.
//
// To generate something new, add a file whose init function registers a generator.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// output is the text of a whole file or, if section is set, of the part of a file between the lines
// <!-- generated: SECTION --> and <!-- end -->.
type output struct{ file, section, text string }

// A generator may read other files, by their paths from the root of the repository. It writes none.
type generator func() ([]output, error)

var generators []generator

func register(g generator) { generators = append(generators, g) }

func main() {
	err := forEachStale(func(file, _, want string) error {
		fmt.Println(file)
		return os.WriteFile(file, []byte(want), 0o644)
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

// forEachStale calls visit for each output that its file does not hold, with what the whole file holds and should hold.
func forEachStale(visit func(file, got, want string) error) error {
	if _, err := os.Stat("tools/generate"); err != nil {
		return fmt.Errorf("this is not the root of the repository: %w", err)
	}
	for _, generate := range generators {
		outputs, err := generate()
		if err != nil {
			return err
		}
		for _, o := range outputs {
			got, err := os.ReadFile(o.file)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			want, err := o.placeIn(string(got))
			if err == nil && want != string(got) {
				err = visit(o.file, string(got), want)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// placeIn returns the file's contents with the output in its place.
func (o output) placeIn(contents string) (string, error) {
	if o.section == "" {
		return o.text, nil
	}
	begin, end := "<!-- generated: "+o.section+" -->\n", "<!-- end -->"
	before, rest, _ := strings.Cut(contents, begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", fmt.Errorf("%s has no section %q", o.file, o.section)
	}
	return before + begin + o.text + end + after, nil
}
