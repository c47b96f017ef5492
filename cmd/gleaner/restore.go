package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gleaner/internal/admin"
	"gleaner/internal/config"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

func newRestoreCommand(source *admin.Source) *cobra.Command {
	command := &cobra.Command{
		Use:   "restore KIND/NAME",
		Short: "Print deleted objects for kubectl apply",
		Long: `Print an object that gleaner deleted, as a manifest that kubectl apply takes. That works for a
Service, a companion other than a Secret or a claim, and a kind that only expires. A Namespace
comes back empty. The manifest has the annotation gleaner/keep, so that the object is not
deleted again.

With --since in place of KIND/NAME, print all such objects as one List, each as it was at its
latest deletion. Standard error says what cannot be restored, why, and where its archive is.` + queryHelp,
		Example: `  gleaner restore service/train -n batch --release gleaner/gleaner | kubectl apply -f -
  gleaner restore --since 1h --release gleaner/gleaner | kubectl apply -f -
  gleaner restore --since 1h -n batch --kinds service,configmap --rule nightly`,
	}
	flags := command.Flags()
	t, format := newTarget(flags, source), ""
	var rules []string
	command.Flag("namespace").Usage += ". With --since, only these namespaces, and the default is all"
	allNamespacesFlag(command)
	sinceFlag(flags, &t.request.Since)
	flags.Var(config.Kinds(&t.request.Kinds), "kinds", "With --since, only these kinds")
	ruleFlag(flags, &rules)
	outputFlag(flags, &format, "yaml", "json")
	command.RunE = runE(func(args []string) error { return t.checkRestore(flags, args) },
		func(command *cobra.Command) error {
			if flags.Changed("since") {
				return restoreAll(command, source, t.request, rules, format)
			}
			return t.restore(command, format)
		})
	return command
}

func (t *target) checkRestore(flags *pflag.FlagSet, args []string) error {
	if !flags.Changed("since") {
		for _, flag := range []string{"kinds", "rule", "all-namespaces"} {
			if flags.Changed(flag) {
				return fmt.Errorf("--%s needs --since, such as --since 1h", flag)
			}
		}
		if len(args) == 0 {
			return errors.New("name one object as KIND/NAME, such as service/train, or give --since, such as --since 1h")
		}
		return t.check(args)
	}
	if len(args) > 1 || strings.Contains(strings.Join(args, ""), "/") {
		return errors.New("give KIND/NAME or --since, but not both")
	}
	// A kind may stand alone, as in kubectl get.
	if len(args) == 1 {
		if err := flags.Set("kinds", args[0]); err != nil {
			return err
		}
	}
	return t.source.Check()
}

func restoreAll(command *cobra.Command, source *admin.Source, r admin.Request, rules []string, format string) error {
	restoration, completeSince, err := source.Restoration(command.Context(), r, rules)
	if err != nil {
		return err
	}
	if err := restoration.WriteList(command.OutOrStdout(), format); err != nil {
		return err
	}
	return restoration.WriteNotes(command.ErrOrStderr(), r.Since, completeSince)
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
		return refuse(report.WentWithOwner)
	}
	return refuse(report.NoManifestStored)
}
