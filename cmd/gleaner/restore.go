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

func newRestoreCommand(connection *connectionFlags) *cobra.Command {
	t := target{sourceFlags: sourceFlags{connection: connection}}
	var format string
	var namespaces []string
	command := &cobra.Command{
		Use:   "restore KIND/NAME",
		Short: "Print a deleted object for kubectl apply",
		Long: `Print a Service, or a companion other than a Secret or a claim, that gleaner deleted, as a
manifest that kubectl apply takes. The manifest has the annotation gleaner/keep, so that the object is not deleted again.` + queryHelp,
		Example: "  gleaner restore service/train -n batch --release gleaner/gleaner | kubectl apply -f -",
		RunE: runE(
			func(_ *cobra.Command, args []string) error { return t.check(args, namespaces) },
			func(command *cobra.Command) error { return t.restore(command, format) }),
	}
	t.register(command.Flags())
	command.Flags().VarP(namespacesValue(&namespaces), "namespace", "n", "The deleted object's namespace. The default is the kubeconfig context's")
	command.Flags().VarP(choiceValue(&format, "yaml", "yaml", "json"), "output", "o", "The output format")
	return command
}

func (t *target) restore(command *cobra.Command, format string) error {
	refuse := func(kind *kinds.Kind) error { return fmt.Errorf("cannot restore %s: %s", t, kind.NotRestorable) }
	builtin, _ := kinds.Builtin().Find(t.kind)
	if len(builtin) > 0 && builtin[0].NotRestorable != "" {
		return refuse(builtin[0])
	}
	response, err := t.query(command, admin.Object, kinds.Builtin())
	switch {
	case err != nil:
		return err
	case len(builtin) == 0 && response.Deleted != nil && response.Deleted.Manifest == nil:
		// Of the kinds in a --kind-file, only workloads have no manifest.
		return refuse(kinds.Job)
	case response.Deleted == nil:
		return fmt.Errorf("gleaner has no record of deleting %s since %s", t, response.HistorySince.UTC().Format(time.RFC3339))
	case response.Deleted.Manifest == nil && response.Deleted.Reason == string(policy.WithOwner):
		return fmt.Errorf("cannot restore %s: Kubernetes deleted it with its owner, and gleaner has no manifest of it", t)
	case response.Deleted.Manifest == nil:
		return fmt.Errorf("cannot restore %s: the version of gleaner that deleted it stored no manifest", t)
	}
	manifest, err := report.Restore(response.Deleted.Manifest, format)
	if err == nil {
		_, err = command.OutOrStdout().Write(manifest)
	}
	return err
}
