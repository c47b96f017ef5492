package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"gleaner/test/fixture"
)

// namespaces measures what a list in --namespace costs, beside working in all of those namespaces without a list.
func (b *bench) namespaces(ctx context.Context) error {
	var names []string
	for _, count := range []int{100, 300, 500} {
		for len(names) < count {
			name := fmt.Sprint("team-", len(names))
			if err := b.plane.Create(ctx, fixture.Namespace(name)); err != nil {
				return err
			}
			if err := b.plane.Create(ctx, fixture.In(name, fixture.Succeeded("recent", time.Now()))); err != nil {
				return err
			}
			names = append(names, name)
		}
		if err := b.measureScope(ctx, count, "listed", "--namespace", strings.Join(names, ",")); err != nil {
			return err
		}
	}
	return b.measureScope(ctx, len(names), "cluster-wide")
}

// measureScope starts gleaner, and leaves it idle until it has begun to ask about its silent watches.
func (b *bench) measureScope(ctx context.Context, jobs int, what string, flags ...string) error {
	const idle, requests = 80 * time.Second, "rest_client_requests_total"
	what = fmt.Sprint(jobs, " namespaces, ", what)
	d, err := b.start(ctx, what+".db", nil, flags...)
	if err != nil {
		return err
	}
	defer d.Kill()
	// Each namespace has one Job, which is counted once all caches of that namespace are filled.
	if err := d.await(ctx, "gleaner_objects", jobs); err != nil {
		return err
	}
	took, atStart := time.Since(d.started), d.metric(ctx, requests)
	time.Sleep(idle)
	peak, err := peakMiB(d.Process)
	printInfo(what, fmt.Sprintf("%.0f MiB; ready after %.0f s and %.0f requests; then %.1f requests/s; %.0f errors",
		peak, took.Seconds(), atStart, (d.metric(ctx, requests)-atStart)/idle.Seconds(),
		d.metric(ctx, "gleaner_watch_errors_total")))
	return err
}
