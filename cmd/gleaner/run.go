package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"gleaner/internal/controller/events"
	"gleaner/internal/daemon"
	"gleaner/internal/report"
)

type runFlags struct {
	ruleFlags
	election            electionFlags
	store               storeFlag
	config              daemon.Config
	logFormat, logLevel string
	events              string
	once                bool
}

func newRunCommand(connection *connectionFlags) *cobra.Command {
	f := &runFlags{}
	command := &cobra.Command{
		Use:   "run",
		Short: "Watch the cluster, and delete leftovers as they fall due",
		Long: `Run the daemon. It deletes finished Jobs after their TTL, and orphaned Services and
EndpointSlices after their grace period. Look first with 'gleaner plan' or --dry-run.

A list is given with commas or by repeating its flag.`,
		Example: `  gleaner run --dry-run
  gleaner run -n batch --succeeded-ttl 6h --failed-ttl 3d
  gleaner run --kinds service,endpointslice --delete-budget 1000
  gleaner run --once --orphan-grace 5m`,
		Args: cobra.NoArgs,
		RunE: runE(f.check, func(command *cobra.Command) error { return f.run(command, connection) }),
	}
	f.register(command.Flags())
	registerAllNamespaces(command)
	return command
}

func newCheckCommand() *cobra.Command {
	f := &runFlags{}
	command := &cobra.Command{
		Use:   "check",
		Short: "Check the flags of gleaner run, and the files that they name, without a cluster",
		Long: `Check what gleaner run would check before it sends its first request, and exit with 2 if it would refuse to start.
The chart runs this command before each upgrade.`,
		Example: "  gleaner check --config values.yaml",
		Args:    cobra.NoArgs,
		RunE: runE(f.check, func(command *cobra.Command) error {
			f.logWarnings(warningLog(command))
			_, err := fmt.Fprintln(command.OutOrStdout(), "gleaner run accepts this configuration.")
			return err
		}),
	}
	f.register(command.Flags())
	registerAllNamespaces(command)
	return command
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	f.ruleFlags.register(flags)
	flags.BoolVar(&f.config.DryRun, "dry-run", false, "Do everything but the DELETE, and log what would go")
	flags.BoolVar(&f.once, "once", false, "Delete what is due, wait for the grace period of the orphans that are found, print a summary and exit")
	flags.Var(countValue(&f.config.Workers, "64", 1, 1024), "workers", "The most deletions that are under way at once. gleaner uses no more workers than --delete-rate, unless that is below 8")
	f.store.register(flags)
	flags.Var(positiveDurationValue(&f.config.HistoryRetention, "7d"), "history-retention", "How long deletions stay in the history, up to 32 MiB for each kind")
	flags.Var(sizeValue(&f.config.ArchiveMaxLog, "10MiB", 1000, 4<<30), "archive-max-log", "The most that --archive keeps of one log. Of a longer log it keeps the end")
	flags.Var(choiceValue(&f.events, "warnings", "warnings", "all", "none"), "events", "Which Kubernetes Events to write: warnings about what an object's author must fix, also one for each deletion, or none")
	flags.Var(newValue("address", ":8080", f.listen), "listen", "The address for /metrics, /healthz and /readyz. An empty address serves nothing, and is the default with --once")
	flags.Var(countValue(&f.config.ReleasePort, "0", 0, 65535), "release-port", "The port on 127.0.0.1 at which the leader answers the commands that have --release. It asks for no credentials, so set it only in a Pod. 0 opens none")
	f.election.register(flags)
	flags.Var(choiceValue(&f.logFormat, "text", "text", "json"), "log-format", "The format of the log, which goes to standard error")
	flags.Var(choiceValue(&f.logLevel, "info", "debug", "info", "warn", "error"), "log-level", "The lowest level that is logged")
}

func (f *runFlags) listen(address string) error {
	f.config.Listen = address
	if address == "" {
		return nil
	}
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return errors.New("give an address with a port, such as :8080 or 127.0.0.1:9090")
	}
	return nil
}

func (f *runFlags) check(*cobra.Command, []string) error {
	return errors.Join(f.ruleFlags.check(), f.election.check(), f.store.check())
}

func (f *runFlags) run(command *cobra.Command, connection *connectionFlags) (err error) {
	config := f.config
	config.Version, config.Policy, config.Rate, config.Budget, config.StorePath = currentVersion(), &f.rules, f.rate, f.budget, f.store.path
	config.Archive = f.archiveURL
	config.Known, config.Events, config.EventsChosen = f.known, events.Level(f.events), command.Flag("events").Changed
	stdout, stderr := command.OutOrStdout(), command.ErrOrStderr()
	if f.once {
		progress := report.NewProgress(stdout, isTerminal(stdout))
		config.Once, stdout, stderr = progress.Show, progress.Beside(stdout), progress.Beside(stderr)
		if !command.Flag("listen").Changed {
			config.Listen = ""
		}
	}
	config.Log = f.logger(stderr)
	klog.SetSlogLogger(config.Log)
	tuneGC(config.Log)
	f.logWarnings(config.Log)
	if config.REST, config.Client, err = connection.connect(&f.reader); err != nil {
		return err
	}
	if config.Election, err = f.election.resolve(connection, config.DryRun); err != nil {
		return err
	}
	drained, err := daemon.Run(command.Context(), config)
	if drained != nil {
		_, _ = io.WriteString(stdout, drained.Summary())
		if len(drained.Failed) > 0 {
			err = errors.Join(err, errors.New("some deletions failed"))
		}
	}
	return err
}

func (f *runFlags) logger(out io.Writer) *slog.Logger {
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	options := &slog.HandlerOptions{Level: levels[f.logLevel]}
	if f.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(report.Escaped(out), options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
