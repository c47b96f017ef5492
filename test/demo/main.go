// Command demo starts a temporary control plane, shows gleaner working on it, and checks the result.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"gleaner/test/controlplane"
	"gleaner/test/fixture"
	"gleaner/test/process"
)

const (
	grace       = 15 * time.Second
	kinds       = "--kinds=job,service,endpointslice,jobset,workflow,pipelinerun"
	waitTimeout = 2 * time.Minute
)

type demo struct {
	plane   *controlplane.ControlPlane
	binary  string
	objects []demoObject
	// log is the combined output of the daemons that have run so far.
	log string
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo GLEANER-BINARY; or just: make demo")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := (&demo{binary: os.Args[1]}).run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "The demo failed:", err)
		os.Exit(1)
	}
}

func heading(text string) { fmt.Printf("\n== %s\n\n", text) }

func (d *demo) run(ctx context.Context) (err error) {
	fmt.Println("Starting etcd, kube-apiserver and kube-controller-manager on loopback. Your kubeconfig is not read.")
	d.plane, err = controlplane.Start(ctx)
	if err != nil {
		return err
	}
	defer d.plane.Stop()
	for _, step := range []func(context.Context) error{
		d.createObjects, d.survey, d.plan, d.crash, d.finish, d.review, d.showCommands,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	fmt.Println("\ngleaner deleted every leftover, and nothing else.")
	return nil
}

// show runs a gleaner command, and prints the command line and its output.
func (d *demo) show(ctx context.Context, args ...string) (string, error) {
	output, err := process.Run(ctx, d.binary, append(args, "--kubeconfig", d.plane.Kubeconfig)...)
	fmt.Printf("$ gleaner %s\n%s\n", strings.ReplaceAll(strings.Join(args, " "), d.plane.Dir+"/", ""), output)
	return output, err
}

func (d *demo) store() string { return filepath.Join(d.plane.Dir, "gleaner.db") }

func (d *demo) plan(ctx context.Context) error {
	heading("What would gleaner do?")
	_, err := d.show(ctx, "plan", kinds)
	return err
}

func (d *demo) start() (*process.Process, error) {
	args := []string{
		"run", kinds, "--leader-elect", "--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=4s",
		"--leader-elect-retry-period=500ms", "--orphan-grace", grace.String(),
	}
	fmt.Println("$ gleaner", strings.Join(args, " "))
	return process.Start(nil, d.binary, append(args, "--kubeconfig", d.plane.Kubeconfig, "--store", d.store(),
		"--listen=127.0.0.1:0")...)
}

func (d *demo) printDeletions(daemon *process.Process) {
	d.log += daemon.Output()
	for line := range strings.Lines(daemon.Output()) {
		if strings.Contains(line, "msg=deleted") {
			fmt.Print(line)
		}
	}
}

func (d *demo) awaitGone(ctx context.Context, which func(demoObject) bool) error {
	return process.Await(ctx, waitTimeout, func() error {
		for _, p := range d.objects {
			if !p.goes || !which(p) {
				continue
			}
			if live, err := d.plane.Get(ctx, p.object); live != nil || err != nil {
				return errors.Join(err, fmt.Errorf("%s is still there", fixture.Describe(p.object)))
			}
		}
		return nil
	})
}

func (d *demo) crash(ctx context.Context) error {
	heading("Run it with a short grace period, pause it, and kill it")
	daemon, err := d.start()
	if err != nil {
		return err
	}
	defer daemon.Kill()
	if err := d.awaitGone(ctx, func(p demoObject) bool { return !p.orphan }); err != nil {
		return fmt.Errorf("%w\n%s", err, daemon.Output())
	}
	time.Sleep(grace / 3)
	d.printDeletions(daemon)
	fmt.Println()
	if err := d.expect(ctx, "job-gone", "pending"); err != nil {
		return err
	}
	if err := d.pause(ctx, true); err != nil {
		return err
	}
	daemon.Kill()
	fmt.Println("$ kill -9", daemon.Pid())
	return nil
}

func (d *demo) finish(ctx context.Context) error {
	heading("Start it again: it is still paused, and each orphan's grace timer has kept running")
	restarted := time.Now()
	daemon, err := d.start()
	if err != nil {
		return err
	}
	defer daemon.Kill()
	if err := d.explainAndResume(ctx, daemon); err != nil {
		return err
	}
	if err := d.awaitGone(ctx, func(demoObject) bool { return true }); err != nil {
		return fmt.Errorf("%w\n%s", err, daemon.Output())
	}
	daemon.Signal(syscall.SIGTERM)
	if code, err := daemon.Wait(waitTimeout); code != 0 || err != nil {
		return errors.Join(err, fmt.Errorf("on SIGTERM gleaner exited with %d", code))
	}
	d.printDeletions(daemon)
	for line := range strings.Lines(daemon.Output()) {
		_, since, found := strings.Cut(strings.TrimSpace(line), " since=")
		if found && strings.Contains(line, "msg=deleted") {
			if at, err := time.Parse(time.RFC3339, since); err != nil || !at.Before(restarted.Add(-time.Second)) {
				return errors.Join(err, fmt.Errorf("a grace timer was lost in the crash: %s", line))
			}
		}
	}
	return nil
}

func (d *demo) review(ctx context.Context) error {
	heading("What went, what stayed, and why")
	kept, err := process.Run(ctx, d.binary, "plan", kinds, "--all", "-o=wide", "--kubeconfig", d.plane.Kubeconfig)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "RESULT\tOBJECT\tREASON\tWHAT IT IS")
	for _, p := range d.objects {
		live, getErr := d.plane.Get(ctx, p.object)
		result, reason := "stayed", keptBecause(kept, p)
		if live == nil {
			result, reason = "went", d.deletedBecause(p)
		}
		if getErr != nil || (live == nil) != p.goes || reason != p.reason {
			err = errors.Join(err, getErr, fmt.Errorf("%s %s (%s), which is wrong", fixture.Describe(p.object), result, reason))
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", result, fixture.Describe(p.object), reason, p.description)
	}
	return errors.Join(err, table.Flush())
}

func keptBecause(plan string, p demoObject) string {
	for line := range strings.Lines(plan) {
		if cells := strings.Fields(line); len(cells) > 4 && cells[1]+"/"+cells[2] == fixture.Describe(p.object) {
			return cells[4]
		}
	}
	return ""
}

func (d *demo) deletedBecause(p demoObject) string {
	for line := range strings.Lines(d.log) {
		fields := strings.Fields(line)
		if i := slices.Index(fields, "uid="+string(p.object.GetUID())); i >= 0 && slices.Contains(fields, "msg=deleted") {
			return strings.TrimPrefix(fields[i+1], "reason=")
		}
	}
	return collected
}
