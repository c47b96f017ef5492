package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"gleaner/internal/admin"
	"gleaner/internal/daemon/election"
	"gleaner/internal/report"
)

func newPendingCommand(source *admin.Source) *cobra.Command {
	var request admin.Request
	var format string
	command := &cobra.Command{
		Use:   "pending",
		Short: "List the deletions that are waiting or due",
		Long:  "List the deletions that are waiting or due." + queryHelp,
		Example: `  gleaner pending -n batch --kinds service
  gleaner pending --release gleaner/gleaner`,
		Args: cobra.NoArgs,
		RunE: runE(func([]string) error { return source.Check() },
			func(command *cobra.Command) error { return listPending(command, source, request, format) }),
	}
	listFlags(command, source, &request, &format)
	return command
}

func listPending(command *cobra.Command, source *admin.Source, request admin.Request, format string) error {
	now := time.Now()
	items, err := report.NewStream(func(send func(report.Item)) error {
		return admin.Pending.Ask(command.Context(), source, request, func(l admin.PlanLine) bool {
			switch {
			case l.Status != nil:
				warnOfStatus(command, l.Status)
				now = l.Status.Now
			case l.Entry != nil:
				l.Entry.Item.FlagKind = l.Entry.Kind
				send(l.Entry.Item)
			case l.Row != nil:
				send(report.StoredItem(*l.Row, now))
			}
			return true
		})
	})
	defer items.Stop()
	switch out := command.OutOrStdout(); {
	case err != nil:
	case format == "json" || format == "yaml":
		// The followers come after all other items.
		others := items.While(func(item report.Item) bool { return item.Follows == "" })
		err = report.Document{Items: others, Followers: items.Rest()}.Write(out, format)
	default:
		err = report.Table(out, items.Rest(), report.Columns{Message: format == "wide"})
	}
	if err == nil && source.FromFile {
		source.Log.Warn("no daemon answers, so this is what was pending when gleaner last ran with this store; "+
			"to ask an installed gleaner, add --release", "store", source.Store)
	}
	return cmp.Or(err, items.Err)
}

// warnOfStatus writes to standard error, so that it spoils no output that a program reads.
func warnOfStatus(command *cobra.Command, status *report.Status) {
	if status.Paused {
		_, _ = fmt.Fprintln(command.ErrOrStderr(), "gleaner is paused. Nothing below is deleted until gleaner resume.")
	}
	if status.Hold != nil {
		_, _ = fmt.Fprintln(report.Escaped(command.ErrOrStderr()),
			"gleaner's policy is new, so nothing is deleted "+status.Hold.Describe(status.Now)+".")
	}
	if status.StoreFailing {
		warningLog(command).Warn("the daemon cannot write its store, so nothing is deleted")
	}
	for _, problem := range status.Archive.Problems() {
		_, _ = fmt.Fprintln(command.ErrOrStderr(), "gleaner:", report.Printable(problem))
	}
	if len(status.MissingPermissions) > 0 {
		warningLog(command).Warn("the daemon lacks permissions, and deletes nothing that needs them",
			"permissions", status.MissingPermissions)
	}
	for _, overlap := range status.Overlaps {
		warningLog(command).Warn(election.OverlapWarning, "overlap", overlap)
	}
}
