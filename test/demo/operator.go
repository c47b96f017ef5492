package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"gleaner/test/fixture"
	"gleaner/test/process"
)

// expect runs and prints a gleaner command that uses the store, and checks that the output contains want.
func (d *demo) expect(ctx context.Context, want string, args ...string) error {
	output, err := d.show(ctx, append(args, "--store", d.store())...)
	if err == nil && !strings.Contains(output, want) {
		return fmt.Errorf("gleaner %s does not say %q", args[0], want)
	}
	return err
}

func (d *demo) pause(ctx context.Context, on bool) error {
	shown, value := "gleaner/paused=true", `"true"`
	if !on {
		shown, value = "gleaner/paused-", "null"
	}
	fmt.Println("$ kubectl annotate lease gleaner", shown)
	lease := fixture.Parse(
		"{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: gleaner, namespace: default}}")
	return d.plane.Patch(ctx, lease, `{"metadata":{"annotations":{"gleaner/paused":`+value+`}}}`)
}

// explainAndResume waits until an orphan is overdue, shows that the pause is why it still exists, and ends the pause.
func (d *demo) explainAndResume(ctx context.Context, daemon *process.Process) error {
	explain := []string{"explain", "service/train", "-n", namespace}
	err := process.Await(ctx, waitTimeout, func() error {
		// Wait until the daemon has opened the store. Before that, explain would read the file instead of asking the daemon.
		if !strings.Contains(daemon.Output(), "the caches are filled") {
			return errors.New("the daemon did not start:\n" + daemon.Output())
		}
		output, err := process.Run(ctx, d.binary, append(explain, "--store", d.store())...)
		if !strings.Contains(output, "delete (job-gone)") {
			return errors.Join(err, errors.New("the Service did not fall due: "+output))
		}
		return nil
	})
	time.Sleep(time.Second)
	return errors.Join(err, d.expect(ctx, "deleting is paused", explain...), d.pause(ctx, false))
}

func (d *demo) showCommands(ctx context.Context) error {
	heading("Where did it go, and can I have it back?")
	if err := errors.Join(
		d.expect(ctx, "job-gone", "history"),
		d.expect(ctx, "gleaner deleted it at", "explain", "job/train", "-n", namespace),
		d.expect(ctx, "gleaner/keep", "restore", "service/leaked", "-n", namespace),
	); err != nil {
		return err
	}
	heading("Drain from a laptop, keeping the last two runs")
	for i := range 5 {
		job := fixture.Labelled(fixture.Succeeded(fmt.Sprint("nightly-", i), time.Now().AddDate(0, 0, i-7)),
			"pipeline", "nightly")
		if err := d.plane.Create(ctx, fixture.In(namespace, job)); err != nil {
			return err
		}
	}
	return d.expect(ctx, "Deleted 3 (job 3), 0 failed", "run", "--once", "-n", namespace, "--keep-last=2",
		"--group-by=pipeline")
}
