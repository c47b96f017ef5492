// Command bench measures gleaner, and compares it with baselines that are measured in the same run.
// It starts its own control planes, and needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"gleaner/test/controlplane"
)

var (
	binary = flag.String("gleaner", "bin/gleaner", "the binary to measure")
	only   = flag.String("only",
		"ttl,jobs,services,archive,early,large,cascade,scale,million,bystanders,workflows,records,namespaces",
		"the benchmarks to run, separated by commas")
	hold = flag.Bool("hold", false,
		"have the part scale wait for Enter once its control planes are filled, so that gleaner can be profiled on them")
	baseline = flag.String("baseline", "", "internal: run this baseline, with the kubeconfig that follows")
)

type bench struct {
	plane  *controlplane.ControlPlane
	missed []string
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	if *baseline != "" {
		return runBaseline(ctx, *baseline, flag.Arg(0))
	}
	b := &bench{}
	parts := map[string]func(context.Context) error{
		"ttl": b.ttlController, "jobs": b.jobDrain, "services": b.serviceDrain, "archive": b.archive, "early": b.early,
		"large": b.large, "cascade": b.cascade, "scale": b.scale, "million": b.million, "bystanders": b.bystanders,
		"workflows": b.workflows, "records": b.records, "namespaces": b.namespaces,
	}
	for name := range strings.SplitSeq(*only, ",") {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q", name)
		}
		b.plane, err = controlplane.Start(ctx)
		if err != nil {
			return err
		}
		err = parts[name](ctx)
		b.plane.Stop()
		if err != nil {
			return err
		}
	}
	if len(b.missed) > 0 {
		return errors.New("missed: " + strings.Join(b.missed, "; "))
	}
	return nil
}

// report prints a measurement, and records it as missed if it does not meet its target.
func (b *bench) report(what string, met bool, format string, args ...any) {
	verdict := "ok  "
	if !met {
		verdict, b.missed = "MISS", append(b.missed, what)
	}
	fmt.Printf("%s %-60s %s\n", verdict, what, fmt.Sprintf(format, args...))
}

// printInfo prints a measurement that has no target.
func printInfo(what, figure string) { fmt.Printf("     %-60s %s\n", what, figure) }

// rounds is how often gleaner and a baseline are measured in turn, because the speed of a shared machine
// drifts from minute to minute.
const rounds = 3

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }
