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
have had the name, the one that was created last is chosen, unless --uid names another.`

func newLogsCommand(source *admin.Source) *cobra.Command {
	command := &cobra.Command{
		Use:   "logs KIND/NAME",
		Short: "Print the archived logs of a deleted workload",
		Long: "Print the log of each container of a workload's Pods. If there are several, each has a heading." +
			archivedHelp,
		Example: `  gleaner logs job/train -n batch --archive s3://logs/gleaner
  gleaner logs job/train -n batch -c main --previous --release gleaner/gleaner`,
	}
	t, flags := newArchivedTarget(command, source), command.Flags()
	filter := &t.request.Filter
	flags.VarP(config.One("name", &filter.Container, lowerCase), "container", "c", "Print only the logs of this container")
	flags.Var(config.One("name", &filter.Pod, lowerCase), "pod", "Print only the logs of this Pod")
	flags.BoolVarP(&filter.Previous, "previous", "p", false, "Print the run before a container's last restart")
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

func newShowCommand(source *admin.Source) *cobra.Command {
	command := &cobra.Command{
		Use:     "show KIND/NAME",
		Short:   "Print the archived manifest of a deleted workload",
		Long:    "Print a workload's manifest with its status, as it was before gleaner deleted it." + archivedHelp,
		Example: "  gleaner show job/train -n batch --archive s3://logs/gleaner",
	}
	t, format := newArchivedTarget(command, source), ""
	outputFlag(command.Flags(), &format, "yaml", "json")
	command.RunE = runE(t.check, func(command *cobra.Command) error {
		return t.read(command, admin.Manifest, func(manifest []byte) error {
			return report.Manifest(command.OutOrStdout(), manifest, format)
		})
	})
	return command
}

func newArchivedTarget(command *cobra.Command, source *admin.Source) *target {
	archiveFlag(command.Flags(), source)
	t := newTarget(command.Flags(), source)
	command.Flags().Var(config.One("uid", &t.request.UID, lowerCase), "uid",
		"The UID of the workload, as gleaner history -o json gives it")
	return t
}

func lowerCase(name string) (string, error) { return strings.ToLower(name), nil }

// read gives take each piece of what the archive holds.
func (t *target) read(command *cobra.Command, topic admin.Topic[admin.ArchiveLine], take func([]byte) error) error {
	if found, err := t.source.Known.Find(t.kind()); err == nil && found[0].Category != kinds.WorkloadCategory {
		return usage{fmt.Errorf("only workloads are archived, and a %s is not a workload; try gleaner restore",
			found[0].Kind)}
	}
	var takeErr error
	err := topic.Ask(command.Context(), t.source, t.request, func(l admin.ArchiveLine) bool {
		if l.Warning != "" {
			_, _ = fmt.Fprintln(command.ErrOrStderr(), "gleaner:", report.Printable(l.Warning))
		}
		if l.Data != nil {
			takeErr = take(l.Data)
		}
		return takeErr == nil
	})
	if t.source.FromFile && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, admin.ErrNoArchive)) {
		return usage{admin.ErrNoArchive}
	}
	return cmp.Or(takeErr, err)
}
