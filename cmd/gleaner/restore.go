package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"gleaner/internal/kinds"
	"gleaner/internal/ledger"
	"gleaner/internal/report"
)

func newRestoreCommand(connection *connectionFlags) *cobra.Command {
	var t target
	var namespaces []string
	command := &cobra.Command{
		Use:   "restore KIND/NAME",
		Short: "Print a deleted object as YAML for kubectl apply",
		Long: `Print a Service, ConfigMap, ServiceAccount, Role or RoleBinding that gleaner deleted, as
YAML that kubectl apply takes. It is marked gleaner/keep, so that it is not deleted again.` + askingHelp,
		Example: "  gleaner restore service/train -n batch | kubectl apply -f -",
		RunE: runE(
			func(_ *cobra.Command, args []string) error { return t.check(args, namespaces, connection) },
			t.restore),
	}
	t.store.register(command.Flags())
	command.Flags().VarP(namespacesValue(&namespaces), "namespace", "n", "The deleted object's namespace. Without it, the context's")
	return command
}

func (t *target) restore(command *cobra.Command) error {
	refuse := func(kind *kinds.Kind) error { return fmt.Errorf("cannot restore %s: %s", t, kind.WhyNotRestorable()) }
	builtin, _ := kinds.Builtin().Find(t.kind)
	if len(builtin) > 0 && builtin[0].WhyNotRestorable() != "" {
		return refuse(builtin[0])
	}
	answer, err := t.ask(command.Context(), ledger.Object, kinds.Builtin())
	switch {
	case err != nil:
		return err
	case len(builtin) == 0:
		// A --kind-file defines only workloads.
		return refuse(kinds.Job)
	case answer.Deleted == nil:
		return fmt.Errorf("gleaner has no record of deleting %s since %s", t, answer.HistorySince.UTC().Format(time.RFC3339))
	}
	manifest, err := report.Restore(answer.Deleted.Manifest)
	if err == nil {
		_, err = command.OutOrStdout().Write(manifest)
	}
	return err
}
