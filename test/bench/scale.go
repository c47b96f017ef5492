package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gleaner/test/controlplane"
	"gleaner/test/fixture"
)

const small, large = 10_000, 100_000

// populate creates n objects: 20% finished Jobs, 40% orphaned Services, and 40% EndpointSlices of those Services.
// The Jobs and the Services, 60% of the objects, become pending deletions.
func (b *bench) populate(ctx context.Context, namespace string, n int) error {
	return errors.Join(
		b.plane.Create(ctx, fixture.Namespace(namespace)),
		b.createJobs(ctx, namespace, n/5, time.Now(), nil),
		b.createServices(ctx, namespace, n*2/5, true))
}

// measure alternates between a small and a large control plane, because the speed of a shared
// machine drifts from minute to minute. It returns the costs at the small size, then at the large size.
func (b *bench) measure(ctx context.Context) (before, after costs, err error) {
	const rounds, smallPerRound = 4, 3
	smaller := &bench{}
	smaller.plane, err = controlplane.Start(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer smaller.plane.Stop()
	before, after = costs{}, costs{}
	err = errors.Join(smaller.populate(ctx, "batch", small), b.populate(ctx, "batch", large))
	for i := 0; i < rounds*smallPerRound && err == nil; i++ {
		err = smaller.sample(ctx, before, small)
		if err == nil && i%smallPerRound == 1 {
			err = b.sample(ctx, after, large)
		}
	}
	return before, after, err
}

func (b *bench) scale(ctx context.Context) error {
	before, after, err := b.measure(ctx)
	if err != nil {
		return err
	}
	for _, mode := range listModes {
		peak, plain := slices.Max(after[memory+mode.name]), after.mean(plainMemory+mode.name)
		b.report("Peak RSS"+string(mode.name), peak/plain <= 0.35 && peak < 256, "%.2fx (%.0f MiB; plain informers %.0f MiB)", peak/plain, peak, plain)
	}
	slowest := slices.Max(after[healthz])
	b.report("/healthz after the start", slowest <= 1, "%.3f s", slowest)
	b.reportGrowth(before, after)
	if err := b.jobLateness(ctx, large); err != nil || !*hold {
		return err
	}
	fmt.Println("Holding", b.plane.Kubeconfig, "until Ctrl-C")
	<-ctx.Done()
	return nil
}

func (b *bench) reportGrowth(before, after costs) {
	growth := func(what cost) string {
		return fmt.Sprintf("%.1fx (%.3f to %.3f)", after.mean(what)/before.mean(what), before.mean(what), after.mean(what))
	}
	check := func(what cost) {
		// Linear work grows exactly with the object count, so without 20% of allowance for noise this check would fail half the time.
		b.report("Growth: "+string(what), after.mean(what)/before.mean(what) <= 1.2*large/small, "%s", growth(what))
	}
	// Only gleaner's CPU time has a target here. The wall-clock time includes waiting for an API server
	// that shares the same cores, and whose own work grows faster than the object count.
	for _, what := range []cost{startUp + listModes[0].name, startUp + listModes[1].name, plan} {
		check(what + ownCPU)
		printInfo("Growth: "+string(what), growth(what))
		printInfo("Growth: "+string(what+serverCPU), growth(what+serverCPU))
	}
	for _, mode := range listModes {
		printInfo("Growth: "+string(plainStartUp+mode.name), growth(plainStartUp+mode.name))
		check(memory + mode.name)
	}
	for _, what := range []cost{pending, scrape, storeSize} {
		check(what)
	}
}
