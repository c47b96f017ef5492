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

// cost names a measurement that is taken at two cluster sizes.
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

// These suffixes name the CPU time that was used during a wall-clock measurement.
const (
	ownCPU    cost = ", gleaner's CPU"
	serverCPU cost = ", the API server's CPU"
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

func (c costs) mean(what cost) (mean float64) {
	for _, sample := range c[what] {
		mean += sample
	}
	return mean / float64(len(c[what]))
}

func (c costs) time(what cost, f func() error) error {
	began := time.Now()
	err := f()
	c.add(what, time.Since(began).Seconds())
	return err
}

// sample measures each cost once. Each store file is used for two samples, so every second
// start-up begins with a populated store.
func (b *bench) sample(ctx context.Context, c costs, objects int) error {
	for _, mode := range listModes {
		store := fmt.Sprint(len(c[plan])/2, mode.env, ".db")
		if err := errors.Join(b.measureDaemon(ctx, c, mode, store, objects), b.measurePlain(ctx, c, mode)); err != nil {
			return err
		}
	}
	own, server := childrenSeconds(), cpuSeconds(b.plane.APIServer())
	err := c.time(plan, func() error { return b.command(ctx, "plan") })
	c.add(plan+ownCPU, childrenSeconds()-own)
	c.add(plan+serverCPU, cpuSeconds(b.plane.APIServer())-server)
	return err
}

func (b *bench) command(ctx context.Context, args ...string) error {
	_, err := process.Run(ctx, *binary, append(args, "--kubeconfig", b.plane.Kubeconfig)...)
	return err
}

func (b *bench) measureDaemon(ctx context.Context, c costs, mode listMode, store string, objects int, flags ...string) error {
	server := cpuSeconds(b.plane.APIServer())
	d, err := b.start(ctx, store, []string{mode.env}, append(flags, "--orphan-grace=24h")...)
	if err != nil {
		return err
	}
	defer d.Kill()
	if err := d.await(ctx, "gleaner_objects", objects); err != nil {
		return err
	}
	c.add(startUp+mode.name, time.Since(d.started).Seconds())
	c.add(startUp+mode.name+ownCPU, cpuSeconds(d.Process))
	c.add(startUp+mode.name+serverCPU, cpuSeconds(b.plane.APIServer())-server)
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

func (b *bench) measurePlain(ctx context.Context, c costs, mode listMode) error {
	p, err := process.Start([]string{mode.env}, os.Args[0], "-plain-informers", b.plane.Kubeconfig)
	if err != nil {
		return err
	}
	defer p.Kill()
	if err := c.time(plainStartUp+mode.name, func() error {
		return poll(ctx, func() error {
			if !strings.Contains(p.Output(), "synced") {
				return errors.New("the plain informers did not sync: " + p.Output())
			}
			return nil
		})
	}); err != nil {
		return err
	}
	peak, err := peakMiB(p)
	c.add(plainMemory+mode.name, peak)
	return err
}
