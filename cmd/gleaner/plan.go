package main

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/object"
	"gleaner/internal/plan"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

type planFlags struct {
	ruleFlags
	output string
	all    bool
}

func newPlanCommand(connection *connectionFlags) *cobra.Command {
	f := &planFlags{}
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what a daemon started now would do; changes nothing",
		Long: `Show what a daemon started now with the same flags would do, and why. It only reads.

An object's action is delete if it is due, wait if its TTL or grace period is still
running, and keep otherwise. An orphan's grace period starts when a daemon first sees the
orphan, so in a plan every orphan waits.`,
		Example: `  gleaner plan
  gleaner plan -n batch --succeeded-ttl 6h -o wide
  gleaner plan -o json --all`,
		Args: cobra.NoArgs,
		RunE: runE(
			func(*cobra.Command, []string) error { return f.check() },
			func(command *cobra.Command) error { return f.plan(command, connection) }),
	}
	f.register(command.Flags())
	command.Flags().VarP(choiceValue(&f.output, "table", "table", "wide", "json", "yaml"), "output", "o", "The output format. table counts the objects, and the other formats list them")
	command.Flags().BoolVar(&f.all, "all", false, "List the kept objects too")
	return command
}

func (f *planFlags) plan(command *cobra.Command, connection *connectionFlags) error {
	ctx, out := command.Context(), command.OutOrStdout()
	_, client, err := connection.connect(&f.reader)
	if err != nil {
		return err
	}
	log := warningLog(command)
	f.logWarnings(log)
	snapshot, err := plan.Take(ctx, &f.rules, client, f.rules.Features().Watched(), f.rules.Namespaces, log)
	if err != nil {
		return advise(err)
	}
	totals := report.Plan{Rate: f.rate, Budget: f.budget}
	var items []report.Item
	err = snapshot.Verdicts(ctx, time.Now(), func(o *object.Object, v policy.Verdict) {
		item := report.NewItem(o, v)
		totals.Add(item)
		if f.output != "table" && (f.all || v.Pending()) {
			items = append(items, item)
		}
	})
	if err != nil {
		return advise(err)
	}
	slices.SortFunc(items, report.Compare)
	switch f.output {
	case "json":
		return report.JSON(out, slices.Values(items))
	case "yaml":
		return report.YAML(out, slices.Values(items))
	case "wide":
		err = report.Table(out, slices.Values(items), report.Columns{Message: true})
	default:
		err = totals.Counts(out)
	}
	if err == nil {
		_, err = fmt.Fprintf(out, "\n%s\n", totals.Summary())
	}
	if err == nil {
		err = report.OtherKinds(out, snapshot.OtherKinds(ctx, f.known))
	}
	return err
}

// warningLog is the log of a command that is not the daemon.
func warningLog(command *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
}

// advise adds what to do about a failed read.
func advise(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; grant that, or narrow the scope with --kinds and --namespace", err)
	}
	return fmt.Errorf("%w; check that the API server can be reached, and --kubeconfig and --context", err)
}
