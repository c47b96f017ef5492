package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"time"

	"gleaner/test/process"
)

var surveySize = flag.Int("survey-size", small, "the number of objects for the part survey")

// survey compares gleaner survey with gleaner plan, on the objects of the part scale.
func (b *bench) survey(ctx context.Context) error {
	if err := b.populate(ctx, *surveySize); err != nil {
		return err
	}
	peaks, seconds := map[string][]float64{}, map[string][]float64{}
	for range rounds {
		for _, command := range []string{"plan", "survey"} {
			began := time.Now()
			peak, err := b.peakOfCommand(command)
			if err != nil {
				return err
			}
			peaks[command] = append(peaks[command], peak)
			seconds[command] = append(seconds[command], time.Since(began).Seconds())
		}
	}
	own, ofPlan := median(peaks["survey"]), median(peaks["plan"])
	what := fmt.Sprintf("%d objects: survey", *surveySize)
	b.report(what+", RSS", own <= ofPlan, "%.2fx (%.1f MiB; plan %.1f MiB)", own/ofPlan, own, ofPlan)
	printInfo(what+", s", fmt.Sprintf("%.1f (plan %.1f)", median(seconds["survey"]), median(seconds["plan"])))
	return nil
}

// peakOfCommand polls, because the peak that wait reports can be this process's own, from before the exec.
func (b *bench) peakOfCommand(command string) (peak float64, err error) {
	p, err := process.Start(nil, *binary, command, "--kubeconfig", b.plane.Kubeconfig)
	if err != nil {
		return 0, err
	}
	defer p.Kill()
	for ; p.Running(); time.Sleep(2 * time.Millisecond) {
		if now, err := peakMiB(p); err == nil {
			peak = now
		}
	}
	if code, err := p.Wait(time.Second); code != 0 || err != nil {
		return 0, errors.Join(err, fmt.Errorf("gleaner %s exited with %d: %s", command, code, p.Output()))
	}
	return peak, nil
}
