package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestChartHoldsTheCurrentDashboards(t *testing.T) {
	files, err := render()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := os.ReadFile(filepath.Join(folder, name)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date (%v); run make generate", name, err)
		}
	}
}

// The SDK writes "" for a choice that the builder has not made, and Grafana's schema allows that for none of them.
func TestNoChoiceIsLeftEmpty(t *testing.T) {
	files, err := render()
	if err != nil {
		t.Fatal(err)
	}
	for name, data := range files {
		for _, empty := range regexp.MustCompile(`"(\w+)": ""`).FindAllSubmatch(data, -1) {
			// These two are a link's free text.
			if key := string(empty[1]); key != "icon" && key != "tooltip" {
				t.Errorf("%s has an empty %s", name, key)
			}
		}
	}
}
