package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"gleaner/internal/admin"
	"gleaner/internal/config"
	"gleaner/internal/kinds"
)

func init() {
	// Help lists the commands in the order in which they are added.
	cobra.EnableCommandSorting = false
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "gleaner",
		Short: "Remove what batch work leaves behind in a Kubernetes cluster",
		Long: `gleaner removes finished Jobs, the headless Services of Jobs that are gone, and
EndpointSlices without a Service. Where a fact is missing or stale, the object stays.
It never deletes an object that is annotated or labelled gleaner/keep=true. Kubernetes still
deletes such an object with its owner; gleaner explain says whether the mark keeps that owner too.`,
		Example: `  gleaner survey          # find the clutter of every kind; changes nothing
  gleaner plan            # count what would go; changes nothing
  gleaner run --dry-run   # run, and log each deletion without making it
  gleaner run -n batch    # delete, in one namespace
  gleaner explain job/x   # why it stays, or where it went`,
		Version:       currentVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return config.SuggestFlag(command.Flags(), err)
	})
	connection := &config.Connection{UserAgent: "gleaner/" + currentVersion()}
	connection.Register(root.PersistentFlags())
	// Only one command runs, so all of them can fill in the same source.
	source := &admin.Source{Connection: connection, Known: kinds.Builtin()}
	root.PersistentPreRun = func(command *cobra.Command, _ []string) { source.Log = warningLog(command) }
	root.AddCommand(newSurveyCommand(connection))
	root.AddCommand(newRunCommand(connection), newPlanCommand(source), newCheckCommand(), newExplainCommand(source),
		newPendingCommand(source), newHistoryCommand(source), newRestoreCommand(source), newLogsCommand(source),
		newShowCommand(source), newStatusCommand(source), newPauseCommand(source, true), newPauseCommand(source, false))
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print gleaner's version",
		Args:  cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			_, _ = fmt.Fprintf(command.OutOrStdout(), "gleaner %s (%s, %s/%s)\n",
				currentVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	})
	for _, command := range root.Commands() {
		command.Flags().SortFlags = false
	}
	addCompletions(root, source)
	return root
}
