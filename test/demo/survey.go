package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"gleaner/test/process"
)

// survey also checks that the README shows this very output.
func (d *demo) survey(ctx context.Context) error {
	heading("What clutter does this cluster hold?")
	output, err := d.show(ctx, "survey")
	if err != nil {
		return err
	}
	readme, err := os.ReadFile(filepath.Join(process.Root(), "README.md"))
	if err == nil && !strings.Contains(string(readme), "```text\n"+output+"```\n") {
		return errors.New("README.md shows another survey; copy the one above into it")
	}
	return err
}
