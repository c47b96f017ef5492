package main

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"gleaner/test/process"
)

// cost names a measurement that is taken at two cluster sizes.
type cost string

const (
	startUp   cost = "start-up, s"
	listing   cost = "bare list, s"
	memory    cost = "memory, MiB"
	healthz   cost = "/healthz, s"
	plan      cost = "plan, s"
	pending   cost = "pending, s"
	scrape    cost = "scrape, s"
	storeSize cost = "store, MiB"
)

type listMode struct {
	name cost
	env  string
}

var listModes = []listMode{
	{", streaming lists", "KUBE_FEATURE_WatchListClient=true"},
	{", paged lists", "KUBE_FEATURE_WatchListClient=false"},
}

// costs holds every sample of each cost.
type costs map[cost][]float64

func (c costs) add(what cost, value float64) { c[what] = append(c[what], value) }

func (c costs) time(what cost, f func() error) error {
	began := time.Now()
	err := f()
	c.add(what, time.Since(began).Seconds())
	return err
}

// sample measures each cost once, with a new store.
func (b *bench) sample(ctx context.Context, c costs, objects int) error {
	seconds, _, err := b.measureBaseline(ctx, bareList, listModes[0])
	c.add(listing, seconds)
	for _, mode := range listModes {
		err = errors.Join(err, b.measureDaemon(ctx, c, mode, rand.Text()+".db", objects))
	}
	return errors.Join(err, c.time(plan, func() error { return b.command(ctx, "plan") }))
}

func (b *bench) command(ctx context.Context, args ...string) error {
	_, err := process.Run(ctx, *binary, append(args, "--kubeconfig", b.plane.Kubeconfig)...)
	return err
}

func (b *bench) measureDaemon(
	ctx context.Context, c costs, mode listMode, store string, objects int, flags ...string,
) error {
	d, err := b.start(ctx, store, []string{mode.env}, append(flags, "--orphan-grace=24h")...)
	if err != nil {
		return err
	}
	defer d.Kill()
	if err := d.await(ctx, "gleaner_objects", objects); err != nil {
		return err
	}
	c.add(startUp+mode.name, time.Since(d.started).Seconds())
	c.add(healthz, d.healthy.Seconds())
	err = errors.Join(
		c.time(pending, func() error { return b.command(ctx, "pending", "--store", d.store) }),
		c.time(scrape, func() error {
			c.add(storeSize, d.metric(ctx, "gleaner_store_size_bytes")/(1<<20))
			return nil
		}))
	peak, peakErr := peakMiB(d.Process)
	c.add(memory+mode.name, peak)
	return errors.Join(err, peakErr)
}
