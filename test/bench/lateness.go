package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"gleaner/test/fixture"
)

func (b *bench) jobLateness(ctx context.Context, cached int) error {
	const n, quiet = 300, 15 * time.Second
	d, err := b.start(ctx, "late.db", nil, "--orphan-grace=24h")
	if err != nil {
		return err
	}
	defer d.Kill()
	if err := d.await(ctx, "gleaner_objects", cached); err != nil {
		return err
	}
	// This histogram counts all requests except watches.
	const requests = "rest_client_request_duration_seconds_count"
	sent := d.metric(ctx, requests)
	time.Sleep(quiet)
	idle := d.metric(ctx, requests) - sent
	b.report("Requests in 15 s with nothing due", idle == 0 && sent > 0, "%.0f", idle)

	finished, due := time.Now().Truncate(time.Second), map[string]time.Time{}
	ttl := func(i int) time.Duration { return 6*time.Second + time.Duration(i)*100*time.Millisecond }
	for i := range n {
		due[name(i)] = finished.Add(ttl(i))
	}
	err = b.createJobs(ctx, allIn("default"), n, finished, func(i int, job *batchv1.Job) {
		fixture.Annotated(job, "gleaner/ttl", ttl(i).String())
	})
	if err != nil {
		return err
	}
	return b.lateness(ctx, fmt.Sprintf("Lateness p99, Jobs with %d cached", cached), d, due)
}

// serviceLateness measures the worst case: every few seconds, the live check of a Service has to list
// all Pods in the namespace.
func (b *bench) serviceLateness(ctx context.Context, namespace string) error {
	const n, grace = 300, 2 * time.Second
	d, err := b.start(ctx, "late.db", nil, "--orphan-grace", grace.String())
	if err != nil {
		return err
	}
	defer d.Kill()
	time.Sleep(3 * time.Second)
	due, tick := map[string]time.Time{}, time.NewTicker(100*time.Millisecond)
	defer tick.Stop()
	for i := range n {
		<-tick.C
		due[orphanName(i)] = time.Now().Add(grace)
		if err := b.plane.Create(ctx, fixture.In(namespace, fixture.Service(orphanName(i)))); err != nil {
			return err
		}
	}
	return b.lateness(ctx, fmt.Sprintf("Lateness p99, Services beside %d Pods", unrelatedPods), d, due)
}

// lateness waits until all the objects are deleted, and reports how long after their deadlines that happened.
// due maps each object's name to its deadline.
func (b *bench) lateness(ctx context.Context, what string, d *daemon, due map[string]time.Time) error {
	if err := d.await(ctx, "gleaner_deletions_total", len(due)); err != nil {
		return err
	}
	var late []time.Duration
	for _, deletion := range d.logged("deleted") {
		late = append(late, deletion.Time.Sub(due[deletion.Name]))
	}
	slices.Sort(late)
	p99 := late[len(late)*99/100]
	b.report(what, p99 <= time.Second && late[0] >= 0, "%.3f s (median %.3f s)", p99.Seconds(),
		late[len(late)/2].Seconds())
	return nil
}
