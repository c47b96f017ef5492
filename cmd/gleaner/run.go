package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"gleaner/internal/config"
	"gleaner/internal/daemon"
	"gleaner/internal/report"
)

func newRunCommand(connection *config.Connection) *cobra.Command {
	return withDaemonFlags(&cobra.Command{
		Use:   "run",
		Short: "Watch the cluster, and delete leftovers as they fall due",
		Long: `Run the daemon. It deletes finished Jobs after their TTL, and orphaned Services and
EndpointSlices after their grace period. Look first with 'gleaner plan' or --dry-run.

A list is given with commas or by repeating its flag.`,
		Example: `  gleaner run --dry-run
  gleaner run -n batch --succeeded-ttl 6h --failed-ttl 3d
  gleaner run --kinds service,endpointslice --delete-budget 1000
  gleaner run --once --orphan-grace 5m`,
	}, func(command *cobra.Command, c *config.Compiled) error { return run(command, c, connection) })
}

func newCheckCommand() *cobra.Command {
	var warnings *strict
	check := withDaemonFlags(&cobra.Command{
		Use:   "check",
		Short: "Check the flags of gleaner run, and the files that they name, without a cluster",
		Long: `Check what gleaner run would check before it sends its first request, and exit with 2 if it
would refuse to start. The chart runs this command before an install, an upgrade and a rollback.`,
		Example: `  gleaner check --config values.yaml
  gleaner check --config base.yaml --config prod.yaml --strict`,
	}, func(command *cobra.Command, c *config.Compiled) error {
		warnings.watch(command)
		c.LogWarnings(warningLog(command))
		_, err := fmt.Fprintln(command.OutOrStdout(), "gleaner run accepts this configuration.")
		return cmp.Or(err, warnings.result())
	})
	warnings = strictFlag(check)
	return check
}

func withDaemonFlags(command *cobra.Command, work func(*cobra.Command, *config.Compiled) error) *cobra.Command {
	flags := config.DaemonFlags(command.Flags())
	allNamespacesFlag(command)
	var c *config.Compiled
	command.Args, command.RunE = cobra.NoArgs, runE(func([]string) (err error) {
		c, err = flags.Load()
		return err
	}, func(command *cobra.Command) error { return work(command, c) })
	return command
}

func run(command *cobra.Command, c *config.Compiled, connection *config.Connection) error {
	// --once keeps compression, because it is often run from a laptop.
	connection.Uncompressed = !c.Run.Once
	process := daemon.Process{Version: currentVersion(), Connection: connection}
	stdout, stderr := command.OutOrStdout(), command.ErrOrStderr()
	if c.Run.Once {
		progress := report.NewProgress(stdout, isTerminal(stdout))
		process.ShowProgress, stdout, stderr = progress.Show, progress.Beside(stdout), progress.Beside(stderr)
	}
	process.Log = daemonLog(stderr, c.Run)
	klog.SetSlogLogger(process.Log)
	c.LogWarnings(process.Log)
	drained, err := daemon.Run(command.Context(), c, process)
	if drained != nil {
		_, _ = io.WriteString(stdout, drained.Summary())
		if len(drained.Failed) > 0 {
			err = errors.Join(err, errors.New("some deletions failed"))
		}
	}
	return err
}

func daemonLog(out io.Writer, settings config.Run) *slog.Logger {
	var level slog.Level
	// The choices of --log-level are slog's own names.
	_ = level.UnmarshalText([]byte(settings.LogLevel))
	options := &slog.HandlerOptions{Level: level}
	if settings.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(report.Escaped(out), options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
