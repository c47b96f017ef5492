package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"gleaner/test/process"
)

// cost names a figure that is taken at two sizes of cluster.
type cost string

const (
	startUp      cost = "start-up, s"
	plainStartUp cost = "plain start-up, s"
	memory       cost = "memory, MiB"
	plainMemory  cost = "plain memory, MiB"
	healthz      cost = "/healthz, s"
	plan         cost = "plan, s"
	pending      cost = "pending, s"
	scrape       cost = "scrape, s"
	storeSize    cost = "store, MiB"
)

// The processor time behind a time, as suffixes of its name.
const (
	ownCPU    cost = ", gleaner's CPU"
	serverCPU cost = ", the API server's CPU"
)

// rounds is how often each time is taken. With 100,000 objects, one of the API server's
// own garbage collections takes a core for seconds, and falls into some rounds but not others.
const rounds = 4

type listMode struct {
	name cost
	env  string
}

var listModes = []listMode{
	{", streaming lists", "KUBE_FEATURE_WatchListClient=true"},
	{", paged lists", "KUBE_FEATURE_WatchListClient=false"},
}

type costs map[cost]float64

func (c costs) highest(what cost, value float64) { c[what] = max(c[what], value) }

func (c costs) lowest(what cost, value float64) {
	if old, seen := c[what]; !seen || value < old {
		c[what] = value
	}
}

func (c costs) time(what cost, f func() error) error {
	began := time.Now()
	err := f()
	c.lowest(what, time.Since(began).Seconds())
	return err
}

// measure takes the shortest of each time, gleaner's highest peak and the baseline's lowest.
func (b *bench) measure(ctx context.Context, objects int) (costs, error) {
	c := costs{}
	for round := range rounds {
		for _, mode := range listModes {
			// Every other start finds a full store.
			store := fmt.Sprint(objects, "-", round/2, mode.env, ".db")
			if err := errors.Join(b.measureDaemon(ctx, c, mode, store, objects), b.measurePlain(ctx, c, mode)); err != nil {
				return nil, err
			}
		}
		own, server := childrenSeconds(), cpuSeconds(b.plane.APIServer())
		if err := c.time(plan, func() error { return b.command(ctx, "plan") }); err != nil {
			return nil, err
		}
		c.lowest(plan+ownCPU, childrenSeconds()-own)
		c.lowest(plan+serverCPU, cpuSeconds(b.plane.APIServer())-server)
	}
	return c, nil
}

func (b *bench) command(ctx context.Context, args ...string) error {
	_, err := process.Run(ctx, *binary, append(args, "--kubeconfig", b.plane.Kubeconfig)...)
	return err
}

func (b *bench) measureDaemon(ctx context.Context, c costs, mode listMode, store string, objects int) error {
	server := cpuSeconds(b.plane.APIServer())
	d, err := b.start(ctx, store, []string{mode.env}, "--orphan-grace=24h")
	if err != nil {
		return err
	}
	defer d.Kill()
	if err := d.await(ctx, "gleaner_objects", objects); err != nil {
		return err
	}
	c.lowest(startUp+mode.name, time.Since(d.started).Seconds())
	c.lowest(startUp+mode.name+ownCPU, cpuSeconds(d.Process))
	c.lowest(startUp+mode.name+serverCPU, cpuSeconds(b.plane.APIServer())-server)
	c.highest(healthz, d.healthy.Seconds())
	err = errors.Join(
		c.time(pending, func() error { return b.command(ctx, "pending", "--store", d.store) }),
		c.time(scrape, func() error {
			c.highest(storeSize, d.metric(ctx, "gleaner_store_size_bytes")/(1<<20))
			return nil
		}))
	peak, peakErr := peakMiB(d.Process)
	c.highest(memory+mode.name, peak)
	return errors.Join(err, peakErr)
}

func (b *bench) measurePlain(ctx context.Context, c costs, mode listMode) error {
	p, err := process.Start([]string{mode.env}, os.Args[0], "-plain-informers", b.plane.Kubeconfig)
	if err != nil {
		return err
	}
	defer p.Kill()
	if err := c.time(plainStartUp+mode.name, func() error {
		return poll(ctx, func() error {
			if !strings.Contains(p.Output(), "filled") {
				return errors.New("the plain informers did not fill: " + p.Output())
			}
			return nil
		})
	}); err != nil {
		return err
	}
	peak, err := peakMiB(p)
	c.lowest(plainMemory+mode.name, peak)
	return err
}
