package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"gleaner/internal/admin"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

func newRestoreCommand(source *admin.Source) *cobra.Command {
	command := &cobra.Command{
		Use:   "restore KIND/NAME",
		Short: "Print a deleted object for kubectl apply",
		Long: `Print a Service, or a companion other than a Secret or a claim, that gleaner deleted, as a
manifest that kubectl apply takes. The manifest has the annotation gleaner/keep, so that the
object is not deleted again.` + queryHelp,
		Example: "  gleaner restore service/train -n batch --release gleaner/gleaner | kubectl apply -f -",
	}
	t, format := newTarget(command.Flags(), source), ""
	outputFlag(command.Flags(), &format, "yaml", "json")
	command.RunE = runE(t.check, func(command *cobra.Command) error { return t.restore(command, format) })
	return command
}

func (t *target) restore(command *cobra.Command, format string) error {
	refuse := func(why string) error { return fmt.Errorf("cannot restore %s: %s", t, why) }
	builtin, _ := kinds.Builtin().Find(t.kind())
	if len(builtin) > 0 && builtin[0].NotRestorable != "" {
		return refuse(builtin[0].NotRestorable)
	}
	stored, err := admin.Object.AskOnce(command.Context(), t.source, t.request)
	switch deleted := stored.Deleted; {
	case err != nil:
		return err
	case deleted == nil:
		since := stored.HistorySince.UTC().Format(time.RFC3339)
		return fmt.Errorf("gleaner has no record of deleting %s since %s", t, since)
	case deleted.Manifest != nil:
		return report.Restore(command.OutOrStdout(), deleted.Manifest, format)
	case len(builtin) == 0:
		// Of the kinds in a --kind-file, only workloads have no manifest.
		return refuse(kinds.Job.NotRestorable)
	case deleted.Reason == string(policy.WithOwner):
		return refuse("Kubernetes deleted it with its owner, and gleaner has no manifest of it")
	}
	return refuse("the version of gleaner that deleted it stored no manifest")
}
