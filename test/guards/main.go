// Command guards switches each safety guard off in turn, and checks that the test which is named for it notices.
//
// A guard is a line of code with a comment of the form "guard: NAME", at its end or alone on the line above. While the
// guard is off, the condition of an if or a case is false, a return of one boolean returns true, any other statement is
// skipped, a field of a literal is zero, and an item of a slice literal is left out. The guards are found by those
// comments alone, so the code can be renamed and moved freely.
//
// A guard is caught if its test passes while the guard is on, and fails on an assertion while it is off. A panic and a
// time-out are no assertions. Nor is an error that is passed alone to Error or Fatal, or a failure in a helper that is
// called must. In the integration tests, a wait is an assertion only if its helper's name starts with assert.
//
// Everything is built once, from an overlay, so no file is changed. An argument is a regular expression that picks
// guards by name.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"gleaner/test/guards/probe"
	"gleaner/test/process"
)

var quick = flag.Bool("quick", false, "leave out the tests that need a control plane")

// claim says that a test notices when a guard is off.
type claim struct {
	guard string
	test
}

func main() {
	flag.Parse()
	if err := run(context.Background(), strings.Join(flag.Args(), "|")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, pattern string) error {
	claims, pickErr := pick(pattern)
	o, err := readOverlay(process.Root())
	if err := errors.Join(pickErr, err); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "gleaner-guards-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	byPackage := map[string][]claim{}
	for _, c := range claims {
		if o.guards[c.guard] == "" {
			return fmt.Errorf("the guard %s is not in the code", c.guard)
		}
		byPackage[c.pkg] = append(byPackage[c.pkg], c)
	}
	packages := slices.Sorted(maps.Keys(byPackage))
	if err := build(ctx, o, dir, packages); err != nil {
		return err
	}
	missed := 0
	for _, pkg := range packages {
		missed += prove(ctx, dir, pkg, byPackage[pkg])
	}
	if missed > 0 {
		return fmt.Errorf("%d of %d tests missed their guard", missed, len(claims))
	}
	fmt.Printf("All %d tests caught their guard.\n", len(claims))
	return nil
}

func pick(pattern string) (claims []claim, err error) {
	picked, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	for _, guard := range slices.Sorted(maps.Keys(guards)) {
		for _, t := range guards[guard] {
			if picked.MatchString(guard) && (!*quick || t.pkg != integration) {
				claims = append(claims, claim{guard, t})
			}
		}
	}
	if len(claims) == 0 {
		return nil, fmt.Errorf("no guard's name matches %q", pattern)
	}
	return claims, nil
}

func testBinary(dir, pkg string) string {
	return filepath.Join(dir, strings.ReplaceAll(pkg, "/", "-")+".test")
}

// build puts the test binary of each package into dir, and gleaner too if the integration tests need it.
func build(ctx context.Context, o overlay, dir string, packages []string) error {
	path, err := o.write(dir)
	for _, pkg := range packages {
		if err == nil {
			_, err = process.Run(ctx, "go", "test", "-c", "-vet=off", "-overlay", path, "-o", testBinary(dir, pkg), "./"+pkg)
		}
	}
	if err == nil && slices.Contains(packages, integration) {
		_, err = process.Run(ctx, "go", "build", "-overlay", path, "-o", filepath.Join(dir, "gleaner"), "./cmd/gleaner")
	}
	return err
}

// prove checks the claims about one package's tests, prints the result of each, and returns how many are false.
func prove(ctx context.Context, dir, pkg string, claims []claim) int {
	var names []string
	for _, c := range claims {
		names = append(names, c.name)
	}
	// A test that fails anyway would seem to catch every guard.
	allOn := runTests(ctx, dir, pkg, "", names...)

	var missed atomic.Int32
	var group errgroup.Group
	// An integration test mostly waits.
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, c := range claims {
		group.Go(func() error {
			assertion, err := "", errors.New("it does not pass with every guard on:\n"+allOn.output(c.name))
			if allOn.ended(c.name, "pass") {
				assertion, err = runTests(ctx, dir, pkg, c.guard, c.name).failedAssertion(c.name)
			}
			if err != nil {
				missed.Add(1)
				fmt.Printf("MISSED %s, by %s in %s: %v\n", c.guard, c.name, pkg, err)
			} else {
				fmt.Printf("caught %s, by %s at %.120s\n", c.guard, c.name, assertion)
			}
			return nil
		})
	}
	_ = group.Wait()
	return int(missed.Load())
}

// runTests runs just the named tests, with one guard off unless guard is empty.
func runTests(ctx context.Context, dir, pkg, guard string, names ...string) outcome {
	var patterns []string
	for _, name := range names {
		patterns = append(patterns, "^"+strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^")+"$")
	}
	args := []string{"tool", "test2json", testBinary(dir, pkg), "-test.v=test2json", "-test.parallel=6"}
	args = append(args, "-test.run="+strings.Join(patterns, "|"))
	if pkg == integration {
		args = append(args, "-test.timeout=15m", "-wait-timeout=45s", "-gleaner="+filepath.Join(dir, "gleaner"))
	} else {
		args = append(args, "-test.timeout=2m")
	}
	command := exec.CommandContext(ctx, "go", args...)
	command.Dir = filepath.Join(process.Root(), pkg)
	command.Env = append(process.Environment(), probe.Variable+"="+guard)
	// The exit code says less than the events do.
	lines, _ := command.CombinedOutput()
	return parseOutcome(string(lines))
}
