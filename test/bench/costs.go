package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"gleaner/test/process"
)

// cost names a measurement that is taken on clusters of several sizes.
type cost string

const (
	startUp   cost = "start-up, s"
	listing   cost = "bare list, s"
	memory    cost = "memory, MiB"
	healthz   cost = "/healthz, s"
	plan      cost = "plan, s"
	survey    cost = "survey, s"
	pending   cost = "pending, s"
	history   cost = "history, s"
	scrape    cost = "scrape, s"
	storeSize cost = "store, MiB"

	planMemory   cost = "plan, MiB"
	surveyMemory cost = "survey, MiB"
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
func (s *sized) sample(ctx context.Context) error {
	seconds, _, err := s.measureBaseline(ctx, bareList, listModes[0])
	s.costs.add(listing, seconds)
	for _, mode := range listModes {
		err = errors.Join(err, s.measureDaemon(ctx, s.costs, mode, s.objects))
	}
	return errors.Join(err, s.measureCommand(plan, planMemory, "plan"), s.measureCommand(survey, surveyMemory, "survey"),
		s.costs.time(history, func() error { return s.command(ctx, "history", "--store", s.historyFile()) }))
}

// measureCommand polls, because the peak that wait reports can be this process's own, from before the exec.
func (s *sized) measureCommand(seconds, memory cost, command string) error {
	return s.costs.time(seconds, func() error {
		p, err := process.Start(nil, *binary, command, "--kubeconfig", s.plane.Kubeconfig)
		if err != nil {
			return err
		}
		defer p.Kill()
		var peak float64
		for ; p.Running(); time.Sleep(5 * time.Millisecond) {
			if now, err := peakMiB(p); err == nil {
				peak = now
			}
		}
		s.costs.add(memory, peak)
		if code, err := p.Wait(time.Second); code != 0 || err != nil {
			return errors.Join(err, fmt.Errorf("gleaner %s exited with %d: %s", command, code, p.Output()))
		}
		return nil
	})
}

func (b *bench) command(ctx context.Context, args ...string) error {
	_, err := process.Run(ctx, *binary, append(args, "--kubeconfig", b.plane.Kubeconfig)...)
	return err
}

func (b *bench) measureDaemon(ctx context.Context, c costs, mode listMode, objects int, flags ...string) error {
	d, err := b.start(ctx, rand.Text()+".db", []string{mode.env}, append(flags, "--orphan-grace=24h")...)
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
