package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"gleaner/internal/admin"
	"gleaner/internal/config"
	"gleaner/internal/kinds"
	"gleaner/internal/report"
)

const archivedHelp = `

Name the archive with --archive, or let an installed gleaner read it with --release. If several workloads
have had the name, the one that was created last is chosen, unless --uid names another. Of a workload that
still runs, the archive has the containers that have ended, and a warning says that it is not whole yet.`

func newLogsCommand(source *admin.Source) *cobra.Command {
	command := &cobra.Command{
		Use:   "logs KIND/NAME",
		Short: "Print the archived logs of a workload",
		Long: "Print the log of each container of a workload's Pods. If there are several, each has a heading." +
			archivedHelp,
		Example: `  gleaner logs job/train -n batch --archive s3://logs/gleaner
  gleaner logs job/train -n batch -c main --previous --release gleaner/gleaner`,
	}
	t, flags := newArchivedTarget(command, source), command.Flags()
	filter := &t.request.Filter
	flags.VarP(config.One("name", &filter.Container, lowerCase), "container", "c", "Print only the logs of this container")
	flags.Var(config.One("name", &filter.Pod, lowerCase), "pod", "Print only the logs of this Pod")
	flags.BoolVarP(&filter.Previous, "previous", "p", false, "Print the run before a container's last archived run")
	command.RunE = runE(t.check, func(command *cobra.Command) error {
		// A pipe or a file gets the exact bytes, but a tenant's log must not control a terminal.
		out := command.OutOrStdout()
		if isTerminal(out) {
			safe := report.ForTerminal(out)
			defer func() { _ = safe.Close() }()
			out = safe
		}
		return t.read(command, admin.Logs, func(data []byte) error {
			_, err := out.Write(data)
			return err
		})
	})
	return command
}

func newArchivedTarget(command *cobra.Command, source *admin.Source) *target {
	archiveFlag(command.Flags(), source)
	t := newTarget(command.Flags(), source)
	command.Flags().Var(config.One("uid", &t.request.UID, lowerCase), "uid",
		"The UID of the workload, as gleaner show lists it")
	return t
}

func lowerCase(name string) (string, error) { return strings.ToLower(name), nil }

// read gives take each piece of what the archive holds.
func (t *target) read(command *cobra.Command, topic admin.Topic[admin.ArchiveLine], take func([]byte) error) error {
	if err := checkArchivable(t.source, t.kind()); err != nil {
		return err
	}
	var takeErr error
	err := topic.Ask(command.Context(), t.source, t.request, func(l admin.ArchiveLine) bool {
		printWarning(command, l.Warning)
		if l.Data != nil {
			takeErr = take(l.Data)
		}
		return takeErr == nil
	})
	return cmp.Or(takeErr, askForArchive(t.source, err))
}

func checkArchivable(source *admin.Source, kind string) error {
	if found, err := source.Known.Find(kind); err == nil && found[0].Category != kinds.WorkloadCategory {
		return usage{fmt.Errorf("only workloads are archived, and a %s is not a workload; try gleaner restore",
			found[0].Kind)}
	}
	return nil
}

// printWarning prints nothing for an empty warning.
func printWarning(command *cobra.Command, warning string) {
	if warning != "" {
		_, _ = fmt.Fprintln(command.ErrOrStderr(), "gleaner:", report.Printable(warning))
	}
}

// askForArchive replaces the error of a command that was given no archive, and found no daemon to ask.
func askForArchive(source *admin.Source, err error) error {
	if source.FromFile && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, admin.ErrNoArchive)) {
		return usage{admin.ErrNoArchive}
	}
	return err
}
