package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

var errBroken = errors.New("a program written against a release would break; restore what is listed above, and do not edit the records")

// check compares the current surface with every release in the folder records, and prints each break.
func check(out io.Writer, records string, current surface) error {
	entries, err := os.ReadDir(records)
	if err != nil {
		return err
	}
	releases := slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !entry.IsDir() })
	if len(releases) == 0 {
		return fmt.Errorf("%s holds no release", records)
	}
	var result error
	for _, release := range releases {
		released, err := readRecord(filepath.Join(records, release.Name()))
		if err != nil {
			return err
		}
		for _, area := range areas {
			broken := breaks(released[area.name], current[area.name])
			total := len(released[area.name])
			_, _ = fmt.Fprintf(out, "release %s, %s: %d of %d facts hold\n", release.Name(), area.name, total-len(broken), total)
			for _, message := range broken {
				_, _ = fmt.Fprintln(out, "  "+message)
				result = errBroken
			}
		}
	}
	return result
}

// breaks returns a message for each released fact that is no longer true.
func breaks(released, current facts) []string {
	var messages []string
	for _, subject := range slices.Sorted(maps.Keys(released)) {
		was := released[subject]
		now, exists := current[subject]
		switch {
		case !exists:
			messages = append(messages, "removed: "+formatFact(subject, was))
		case now != was:
			messages = append(messages, fmt.Sprintf("changed: %s: was %s, is now %s", subject, was, now))
		}
	}
	return messages
}
