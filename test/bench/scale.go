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

const (
	small, large                  = 10_000, 100_000
	fewNamespaces, manyNamespaces = 100, 1000
)

// The targets.
const (
	maxWorstMemory = 0.15
	maxBytesEach   = 700
	maxBytesOfAPod = 300
	// noiseBytes stands for no cost. It is how far two peaks of the same setting differ, shared among the objects.
	noiseBytes          = 40
	maxMiBOfAMillion    = 768
	maxStartUp, maxPlan = 1.25, 1.2
	// Linear work grows exactly with the objects, so without 20% for noise this check would fail half the time.
	maxGrowthWithObjects = 12
	// A Namespace is an object too. Work for each pair of a namespace and an object would grow tenfold.
	maxGrowthWithNamespaces = 3
	// maxStandInError is how far the stand-in's figure may be from the real server's.
	maxStandInError = 0.1
)

// populate creates n objects: 20% finished Jobs, 40% orphaned Services, and 40% EndpointSlices of those Services.
// The Jobs and the Services, 60% of the objects, become pending deletions. On top of the n, each Job has a Pod, and
// there are as many ConfigMaps, Secrets and running Pods of Deployments as Jobs.
func (b *bench) populate(ctx context.Context, n, namespaces int) error {
	in := spreadOver(namespaces)
	return errors.Join(
		forEachParallel(ctx, namespaces, func(i int) error { return b.plane.Create(ctx, fixture.Namespace(in(i))) }),
		b.createJobs(ctx, in, n/5, time.Now(), nil),
		b.createPodsOfJobs(ctx),
		b.createDeployments(ctx, in, n/5),
		b.createBystanders(ctx, in, n/5),
		b.createServices(ctx, in, n*2/5, true))
}

// sized is a control plane that populate has filled, with what has been measured on it.
type sized struct {
	*bench
	objects, namespaces int
	costs               costs
}

func (s *sized) median(what cost) float64 { return median(s.costs[what]) }

// scale alternates between three control planes, which differ tenfold in their objects or in their namespaces.
func (b *bench) scale(ctx context.Context) (err error) {
	big := &sized{b, large, manyNamespaces, costs{}}
	base, dense := &sized{&bench{}, small, manyNamespaces, costs{}}, &sized{&bench{}, small, fewNamespaces, costs{}}
	for _, s := range []*sized{base, dense} {
		if s.plane, err = controlplane.Start(ctx); err != nil {
			return err
		}
		defer s.plane.Stop()
	}
	for _, s := range []*sized{base, dense, big} {
		if err := errors.Join(s.populate(ctx, s.objects, s.namespaces), s.fillHistory()); err != nil {
			return err
		}
	}
	if *hold {
		fmt.Println("Holding", base.plane.Kubeconfig, "and", big.plane.Kubeconfig, "until you press Enter")
		_, _ = fmt.Scanln()
	}
	for range rounds {
		// A short time varies more, so the small clusters are measured three times as often.
		for _, s := range []*sized{base, dense, base, dense, big, base, dense} {
			if err := s.sample(ctx); err != nil {
				return err
			}
		}
		if err := big.sampleWithRules(ctx); err != nil {
			return err
		}
	}
	b.reportCosts(base)
	b.reportCosts(big)
	b.reportRules(big)
	b.reportGrowth("10 times the objects", base, big, maxGrowthWithObjects)
	b.reportGrowth("10 times the namespaces", dense, base, maxGrowthWithNamespaces)
	if err := b.jobLateness(ctx, large); err != nil {
		return err
	}
	return b.reportWorstMemory(ctx, base.bench)
}

func (b *bench) reportCosts(s *sized) {
	compare := func(what, with cost, most float64) {
		own, other := s.median(what), s.median(with)
		b.report(fmt.Sprintf("%d objects: %s", s.objects, what), own/other <= most, "%.2fx (%.2f; %s: %.2f)",
			own/other, own, with, other)
	}
	for _, mode := range listModes {
		compare(startUp+mode.name, listing, maxStartUp)
	}
	compare(plan, listing, maxPlan)
	compare(surveyMemory, planMemory, 1)
	slowest := slices.Max(s.costs[healthz])
	b.report(fmt.Sprintf("%d objects: %s", s.objects, healthz), slowest <= 1, "%.3f", slowest)
}

func (b *bench) reportGrowth(change string, from, to *sized, most float64) {
	for _, what := range []cost{
		startUp + listModes[0].name, startUp + listModes[1].name, plan, survey, pending, history,
		memory + listModes[0].name, memory + listModes[1].name, scrape, storeSize,
	} {
		before, after := from.median(what), to.median(what)
		// Each namespace has series of its own, so a scrape grows with the namespaces as the rest does with the objects.
		isMet := after/before <= most || (what == scrape && after/before <= maxGrowthWithObjects)
		b.report(change+": "+string(what), isMet, "%.1fx (%.3f to %.3f)", after/before, before, after)
	}
}

// reportWorstMemory deletes some of the objects, so it comes last.
func (b *bench) reportWorstMemory(ctx context.Context, smaller *bench) (err error) {
	onStandIn := map[listMode]float64{}
	for _, mode := range listModes {
		if onStandIn[mode], err = b.worstPeakOnStandIn(ctx, asPopulated(large), mode); err != nil {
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
		likeness := onStandIn[mode] / peak
		b.report("Worst RSS"+string(mode.name), peak/plain <= maxWorstMemory, "%.2fx (%.0f MiB; plain informers %.0f MiB)",
			peak/plain, peak, plain)
		printInfo("Worst RSS with 10,000 objects"+string(mode.name), fmt.Sprintf("%.0f MiB", tenth))
		b.report("Worst RSS on the stand-in"+string(mode.name), math.Abs(likeness-1) <= maxStandInError, "%.2fx (%.0f MiB)",
			likeness, onStandIn[mode])
	}
	return nil
}
