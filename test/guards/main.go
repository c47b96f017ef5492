// Command guards takes each safety guard out in turn, and checks that a test then fails.
//
// A guard is a line of code with a comment of the form "guard: NAME", at its end or alone on the line above. If the
// line starts an if or a case, the condition is made false. A return of one boolean returns true. Any other statement
// is skipped, and an item of a list is left out. The guards are found by those comments alone, so the code can be
// renamed and moved freely.
//
// No file is changed, because the compiler is given an overlay. An argument is a regular expression that picks guards by name.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gleaner/test/process"
)

func main() {
	if err := run(context.Background(), strings.Join(os.Args[1:], "|")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, pattern string) error {
	picked, patternErr := regexp.Compile(pattern)
	mutants, err := findMutants(process.Root())
	if err := errors.Join(patternErr, err); err != nil {
		return err
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(guards)), func(name string) bool { return !picked.MatchString(name) })
	if len(names) == 0 {
		return fmt.Errorf("no guard's name matches %q", pattern)
	}
	if err := checkTestsPass(ctx, names); err != nil {
		return err
	}
	var missed []string
	for _, name := range names {
		for _, t := range guards[name] {
			if err := t.checkFailsOn(ctx, mutants[name]); err != nil {
				missed = append(missed, name)
				fmt.Printf("MISSED %s, by %s in %s: %v\n", name, t.run, t.pkg, err)
			} else {
				fmt.Printf("caught %s, by %s in %s\n", name, t.run, t.pkg)
			}
		}
	}
	if len(missed) > 0 {
		return errors.New("no test failed without " + strings.Join(missed, ", "))
	}
	fmt.Printf("All %d guards were caught.\n", len(names))
	return nil
}

// checkTestsPass runs the guards' tests on the unchanged code. A test that fails anyway would seem to catch every guard.
func checkTestsPass(ctx context.Context, names []string) error {
	byPackage := map[string][]string{}
	for _, name := range names {
		for _, t := range guards[name] {
			parent, _, _ := strings.Cut(t.run, "/")
			byPackage[t.pkg] = append(byPackage[t.pkg], parent)
		}
	}
	for pkg, runs := range byPackage {
		if output, passed := (test{pkg, strings.Join(runs, "|")}).goTest(ctx, ""); !passed {
			return fmt.Errorf("the tests fail with every guard in place:\n%s", output)
		}
	}
	return nil
}

// goTest returns what the test prints, and whether it passed. flags is added to
// GOFLAGS, and so also reaches the binary that the integration tests build.
func (t test) goTest(ctx context.Context, flags string) (output string, passed bool) {
	args := []string{"test", "-count=1", "-failfast", "-vet=off", "-timeout=2m", "-parallel=4", t.pkg, "-run=" + t.run}
	if t.pkg == integration {
		args = append(args, "-timeout=10m", "-wait-timeout=45s")
	}
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir, command.Env = process.Root(), append(process.Environment(), "GOFLAGS="+os.Getenv("GOFLAGS")+" "+flags)
	text, err := command.CombinedOutput()
	return strings.TrimSpace(string(text)), err == nil
}

func (t test) checkFailsOn(ctx context.Context, m mutant) error {
	dir, err := os.MkdirTemp("", "gleaner-guard-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	source, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {m.path: source}})
	if err := errors.Join(err, os.WriteFile(source, []byte(m.source), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		return err
	}
	// A mutant that does not compile proves nothing, so the exit code is not enough. A mutant that
	// retries without end stops a fake clock, and then the test fails by running out of time.
	if output, _ := t.goTest(ctx, "-overlay="+overlay); !strings.Contains(output, "--- FAIL") && !strings.Contains(output, "panic: test timed out") {
		return fmt.Errorf("no test failed: %s", output)
	}
	return nil
}
