// Command guards takes each safety guard out in turn, and checks that a test then fails.
// It changes no file: the compiler is given an overlay. An argument picks the guards whose names hold it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"gleaner/test/process"
)

func main() {
	survivors := 0
	for _, g := range guards {
		if len(os.Args) > 1 && !strings.Contains(g.name, os.Args[1]) {
			continue
		}
		if err := g.check(context.Background()); err != nil {
			survivors++
			fmt.Printf("MISSED %s: %v\n", g.name, err)
		} else {
			fmt.Printf("caught %s, by %s\n", g.name, strings.Join(g.test, " "))
		}
	}
	if survivors > 0 {
		os.Exit(1)
	}
}

// without returns the guard's file with the guard taken out.
func (g guard) without() (path, source string, err error) {
	path = filepath.Join(process.Root(), g.file)
	data, err := os.ReadFile(path)
	if n := strings.Count(string(data), g.code); err == nil && n != 1 {
		err = fmt.Errorf("%s holds %q %d times", g.file, g.code, n)
	}
	return path, strings.Replace(string(data), g.code, g.instead, 1), err
}

// run returns what g's test prints, and whether it passed. flags is added to GOFLAGS, and so
// also reaches the binary that the integration tests build.
func (g guard) run(ctx context.Context, flags string) (string, bool) {
	command := exec.CommandContext(ctx, "go", append([]string{"test", "-count=1", "-failfast", "-vet=off", "-timeout=3m"}, g.test...)...)
	command.Dir, command.Env = process.Root(), append(process.Environment(), "GOFLAGS="+os.Getenv("GOFLAGS")+" "+flags)
	output, err := command.CombinedOutput()
	return strings.TrimSpace(string(output)), err == nil
}

// passed holds the tests that have passed with every guard in place.
var passed = map[string]bool{}

func (g guard) check(ctx context.Context) error {
	path, source, err := g.without()
	if err != nil {
		return err
	}
	if test := strings.Join(g.test, " "); !passed[test] {
		var output string
		if output, passed[test] = g.run(ctx, ""); !passed[test] {
			return fmt.Errorf("its test fails with the guard in place: %s", output)
		}
	}
	dir, err := os.MkdirTemp("", "gleaner-guard-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {path: mutant}})
	if err := errors.Join(err, os.WriteFile(mutant, []byte(source), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return err
	}
	if output, _ := g.run(ctx, "-overlay="+overlay); !strings.Contains(output, "--- FAIL") {
		return fmt.Errorf("no test failed: %s", output)
	}
	return nil
}
