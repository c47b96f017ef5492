package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gleaner/test/controlplane"
	"gleaner/test/fixture"
)

const small, large = 10_000, 100_000

// The targets.
const (
	maxWorstMemory = 0.27
	maxBytesEach   = 950
	maxListTimes   = 1.5
	// maxStandInError is how far the stand-in's figure may be from the real server's.
	maxStandInError = 0.1
)

// populate creates n objects: 20% finished Jobs, 40% orphaned Services, and 40% EndpointSlices of those Services.
// The Jobs and the Services, 60% of the objects, become pending deletions. On top of the n, each Job has a Pod, a
// ConfigMap and a Secret beside it.
func (b *bench) populate(ctx context.Context, n int) error {
	const namespace = "batch"
	return errors.Join(
		b.plane.Create(ctx, fixture.Namespace(namespace)),
		b.createJobs(ctx, namespace, n/5, time.Now(), nil),
		b.createPodsOfJobs(ctx, namespace),
		b.createBystanders(ctx, namespace, n/5),
		b.createServices(ctx, namespace, n*2/5, true))
}

// scale alternates between a small and a large control plane.
func (b *bench) scale(ctx context.Context) (err error) {
	const smallPerRound = 3
	smaller := &bench{}
	if smaller.plane, err = controlplane.Start(ctx); err != nil {
		return err
	}
	defer smaller.plane.Stop()
	err = errors.Join(smaller.populate(ctx, small), b.populate(ctx, large))
	if err == nil && *hold {
		fmt.Println("Holding", smaller.plane.Kubeconfig, "and", b.plane.Kubeconfig, "until Ctrl-C")
		<-ctx.Done()
		return nil
	}
	bySize := map[int]costs{small: {}, large: {}}
	for i := 0; i < rounds*smallPerRound && err == nil; i++ {
		if err = smaller.sample(ctx, bySize[small], small); err == nil && i%smallPerRound == 1 {
			err = b.sample(ctx, bySize[large], large)
		}
	}
	if err != nil {
		return err
	}
	b.reportTimes(bySize)
	if err := b.jobLateness(ctx, large); err != nil {
		return err
	}
	return b.reportWorstMemory(ctx, smaller)
}

func (b *bench) reportTimes(bySize map[int]costs) {
	for _, size := range []int{small, large} {
		bare := median(bySize[size][listing])
		for _, what := range []cost{startUp + listModes[0].name, startUp + listModes[1].name, plan} {
			own := median(bySize[size][what])
			b.report(fmt.Sprintf("%d objects: %s", size, what), own/bare <= maxListTimes, "%.2fx (%.2f; a bare list %.2f)",
				own/bare, own, bare)
		}
	}
	slowest := slices.Max(bySize[large][healthz])
	b.report("/healthz after the start", slowest <= 1, "%.3f s", slowest)
	for _, what := range []cost{memory + listModes[0].name, memory + listModes[1].name, pending, scrape, storeSize} {
		before, after := median(bySize[small][what]), median(bySize[large][what])
		// Linear work grows exactly with the object count, so without 20% of allowance for noise this check
		// would fail half the time.
		b.report("Growth: "+string(what), after/before <= 1.2*large/small, "%.1fx (%.3f to %.3f)",
			after/before, before, after)
	}
}

// reportWorstMemory deletes some of the objects, so it comes last.
func (b *bench) reportWorstMemory(ctx context.Context, smaller *bench) (err error) {
	onStandIn := map[listMode]float64{}
	for _, mode := range listModes {
		if onStandIn[mode], err = b.worstPeakOnStandIn(ctx, large, mode); err != nil {
			return err
		}
	}
	for _, mode := range listModes {
		_, plain, plainErr := b.measureBaseline(ctx, plainInformers, mode)
		tenth, tenthErr := smaller.worstPeakOnRealServer(ctx, small, mode)
		peak, err := b.worstPeakOnRealServer(ctx, large, mode)
		if err := errors.Join(plainErr, tenthErr, err); err != nil {
			return err
		}
		each, likeness := bytesEach(peak, tenth, large-small), onStandIn[mode]/peak
		b.report("Worst RSS"+string(mode.name), peak/plain <= maxWorstMemory, "%.2fx (%.0f MiB; plain informers %.0f MiB)",
			peak/plain, peak, plain)
		b.report("RSS for each object past 10,000"+string(mode.name), each <= maxBytesEach,
			"%.0f bytes (%.0f MiB with 10,000)", each, tenth)
		b.report("Worst RSS on the stand-in"+string(mode.name), math.Abs(likeness-1) <= maxStandInError, "%.2fx (%.0f MiB)",
			likeness, onStandIn[mode])
	}
	return nil
}
