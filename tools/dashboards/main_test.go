package main

import (
	"bytes"
	"os"
	"path/filepath"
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
