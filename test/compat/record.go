package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// separator stands between a subject and its value in a record's line.
const separator = " = "

func formatFact(subject, value string) string {
	if value == "" {
		return subject
	}
	return subject + separator + value
}

// writeRecord refuses to replace a record, because recording a release again would hide every break since that release.
func writeRecord(records, release string, current surface) error {
	if release != filepath.Base(release) {
		return fmt.Errorf("the release's name %q must be a plain folder name, such as v1.2.0", release)
	}
	folder := filepath.Join(records, release)
	if err := os.Mkdir(folder, 0o755); err != nil {
		return fmt.Errorf("recording release %s: %w", release, err)
	}
	for area, found := range current {
		var lines []string
		for subject, value := range found {
			lines = append(lines, formatFact(subject, value)+"\n")
		}
		slices.Sort(lines)
		if err := os.WriteFile(filepath.Join(folder, area+".txt"), []byte(strings.Join(lines, "")), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// readRecord requires facts for every area, so that a lost file cannot turn a part of the check off.
func readRecord(folder string) (surface, error) {
	released := surface{}
	for _, area := range areas {
		path := filepath.Join(folder, area.name+".txt")
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		found := facts{}
		for line := range strings.Lines(string(data)) {
			subject, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), separator)
			if subject != "" {
				found[subject] = value
			}
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("%s holds no facts", path)
		}
		released[area.name] = found
	}
	return released, nil
}
