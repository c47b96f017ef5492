package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
)

func TestParseHelpIgnoresDescriptions(t *testing.T) {
	root := &cobra.Command{Use: "gleaner", Example: "      --example"}
	root.AddCommand(&cobra.Command{Use: "run", Run: func(*cobra.Command, []string) {}})
	root.Flags().Bool("all", false, "A `word` in backquotes")
	root.Flags().StringP("output", "o", "table", "Two lines, and the second starts with\n--another flag")
	root.Flags().Int("workers", 64, "Not the (default 1) of this sentence")
	want := helpPage{
		subcommands: []string{"run"},
		flags: []helpFlag{
			{name: "--all"},
			{name: "--output", shorthand: "-o", defaultValue: "table"},
			{name: "--workers", defaultValue: "64"},
		},
	}
	got := parseHelp("Flags:\n      --prose\n\n" + root.UsageString())
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(helpPage{}, helpFlag{})); diff != "" {
		t.Error(diff)
	}
}
