package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	f "gleaner/test/fixture"
)

// cascade checks that gleaner pending takes time in proportion to the Pods of one Job.
func (b *bench) cascade(ctx context.Context) error {
	const fewer, more, samples = 1000, 10_000, 9
	seconds := map[int]float64{}
	for _, pods := range []int{fewer, more} {
		namespace := fmt.Sprint("pods-", pods)
		job := f.In(namespace, f.Succeeded("indexed", time.Now()))
		if err := errors.Join(b.plane.Create(ctx, f.Namespace(namespace)), b.plane.Create(ctx, job)); err != nil {
			return err
		}
		if err := forEachParallel(ctx, pods, func(i int) error {
			return b.plane.Create(ctx, f.In(namespace, f.Owned(f.FinishedPod(name(i), job.Name, time.Now()), job)))
		}); err != nil {
			return err
		}
		d, err := b.start(ctx, namespace+".db", nil, "--kinds=job,pod", "--namespace", namespace)
		if err != nil {
			return err
		}
		c := costs{}
		err = d.await(ctx, "gleaner_objects", pods+1)
		for range samples {
			err = errors.Join(err, c.time(pending, func() error { return b.command(ctx, "pending", "--store", d.store) }))
		}
		if d.Kill(); err != nil {
			return err
		}
		seconds[pods] = median(c[pending])
	}
	ratio := seconds[more] / seconds[fewer]
	b.report("Growth: pending, from 1,000 to 10,000 Pods of one Job", ratio <= 1.2*more/fewer, "%.1fx (%.3f to %.3f s)",
		ratio, seconds[fewer], seconds[more])
	return nil
}
