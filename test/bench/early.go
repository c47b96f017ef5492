package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gleaner/test/s3server"
)

const (
	smallBacklog = backlog / 10
	safeWithin   = 5 * time.Second
	archivesDone = "gleaner_archives_total"
)

// early measures the archiving that no deletion waits for: how soon a log is safe while a backlog is being archived,
// and what that backlog costs in memory.
func (b *bench) early(ctx context.Context) error {
	server, stop, err := b.startSinkAndNode(ctx)
	if err != nil {
		return err
	}
	defer stop()
	sink, err := watchSink(server)
	if err != nil {
		return err
	}
	defer sink.stop()

	anHourAgo := time.Now().Add(-time.Hour)
	if err := errors.Join(b.createFailed(ctx, "small", smallBacklog, name, anHourAgo),
		b.createFailed(ctx, "large", backlog, name, anHourAgo)); err != nil {
		return err
	}
	// The namespaces take turns, so a Pod waits longest in that of the backlog.
	failures, err := b.prepareFailures(ctx, "large")
	if err != nil {
		return err
	}
	small, err := b.memoryOfArchiving(ctx, sink, "small", smallBacklog, func(d *daemon) error {
		return awaitArchives(ctx, d, smallBacklog)
	})
	if err != nil {
		return err
	}
	large, err := b.memoryOfArchiving(ctx, sink, "large", backlog, func(d *daemon) error {
		return b.timeToSafety(ctx, d, sink, failures)
	})
	if err != nil {
		return err
	}
	b.report(fmt.Sprintf("Memory that archiving adds, backlog of %d against %d", backlog, smallBacklog),
		large <= 1.5*small, "%.2fx (%.1f MiB; %.1f MiB)", large/small, large, small)
	return nil
}

// memoryOfArchiving returns the MiB that an archive adds to gleaner's peak while work runs. The caches grow with
// the cluster in any case, which is why a gleaner without an archive is subtracted.
func (b *bench) memoryOfArchiving(
	ctx context.Context, sink *watchedSink, namespace string, jobs int, work func(*daemon) error,
) (float64, error) {
	peakOf := func(store string, work func(*daemon) error, flags ...string) (float64, error) {
		d, err := b.start(ctx, namespace+store, sink.env, append(flags, "-n", namespace)...)
		if err != nil {
			return 0, err
		}
		defer d.Kill()
		if err := work(d); err != nil {
			return 0, err
		}
		return peakMiB(d.Process)
	}
	var without []float64
	for round := range rounds {
		peak, err := peakOf(fmt.Sprintf("-%d.db", round), func(d *daemon) error {
			return d.await(ctx, "gleaner_objects", jobs)
		})
		if err != nil {
			return 0, err
		}
		without = append(without, peak)
	}
	with, err := peakOf(".db", work, "--archive=s3://"+s3server.Bucket)
	if err != nil {
		return 0, err
	}
	printInfo(fmt.Sprintf("Peak RSS with a backlog of %d", jobs),
		fmt.Sprintf("%.1f MiB (without an archive %.1f MiB)", with, median(without)))
	return with - median(without), nil
}

// awaitArchives waits in steps, because a busy machine can take longer than waitTimeout for a whole backlog.
func awaitArchives(ctx context.Context, d *daemon, n int) (err error) {
	for done := 0; done < n && err == nil; {
		done = min(done+smallBacklog, n)
		err = d.await(ctx, archivesDone, done)
	}
	return err
}

// timeToSafety lets the Pods fail while gleaner archives the backlog, and returns once that is archived too.
func (b *bench) timeToSafety(ctx context.Context, d *daemon, sink *watchedSink, failures []*failure) error {
	if err := d.await(ctx, archivesDone, 1); err != nil {
		return err
	}
	began := time.Now()
	if err := b.failInTurn(ctx, failures); err != nil {
		return err
	}
	archived := int(d.metric(ctx, archivesDone))
	if archived >= backlog {
		return errors.New("the backlog is too small for this machine: it may have ended before the last Pod did")
	}
	printInfo("Workloads archived while the Pods failed",
		fmt.Sprintf("%d in %.0f s", archived, time.Since(began).Seconds()))
	time.Sleep(safeWithin)
	// Each Job that fails at once is archived whole too.
	if err := awaitArchives(ctx, d, backlog+podsOfAShape); err != nil {
		return err
	}

	var all []time.Duration
	byShape := map[jobShape][]time.Duration{}
	for _, f := range failures {
		storedAt, err := sink.storedAt(ctx, f.logKey(), logBytes)
		if err != nil {
			return fmt.Errorf("the log of %s is not safe: %w", f.pod.Name, err)
		}
		delay := storedAt.Sub(f.at)
		all, byShape[f.shape] = append(all, delay), append(byShape[f.shape], delay)
	}
	p99, figures := describeDelays(all)
	b.report(fmt.Sprintf("Time until a log is safe, p99, at %d Pods a second", failuresPerSecond),
		p99 <= safeWithin, "%s", figures)
	for _, shape := range jobShapes {
		_, figures := describeDelays(byShape[shape])
		printInfo("The same, only Pods of "+string(shape), figures)
	}
	return nil
}

func describeDelays(delays []time.Duration) (p99 time.Duration, figures string) {
	slices.Sort(delays)
	n := len(delays)
	p99 = delays[n*99/100]
	return p99, fmt.Sprintf("%.2f s (median %.2f s, longest %.2f s)",
		p99.Seconds(), delays[n/2].Seconds(), delays[n-1].Seconds())
}
