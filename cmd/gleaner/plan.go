package main

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/informer"
	"gleaner/internal/cluster"
	"gleaner/internal/controller"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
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

An object's action is delete if it is due, wait if its TTL or grace is still running,
and keep otherwise. An orphan's grace counts from when a daemon first sees it, so here
every orphan waits.`,
		Example: `  gleaner plan
  gleaner plan -n batch --succeeded-ttl 6h -o wide
  gleaner plan -o json --all`,
		Args: cobra.NoArgs,
		RunE: runE(
			func(*cobra.Command, []string) error { return f.check() },
			func(command *cobra.Command) error { return f.plan(command, connection) }),
	}
	f.register(command.Flags())
	command.Flags().VarP(choiceValue(&f.output, "table", "table", "wide", "json", "yaml"), "output", "o", "table counts the objects; the others list them")
	command.Flags().BoolVar(&f.all, "all", false, "List the kept objects too")
	return command
}

func (f *planFlags) plan(command *cobra.Command, connection *connectionFlags) error {
	ctx, out := command.Context(), command.OutOrStdout()
	_, client, err := connection.connect(&f.reader)
	if err != nil {
		return err
	}
	listed, err := f.listAll(command, client, f.rules.Cached(), f.rules.Namespaces)
	if err != nil {
		return err
	}
	plan := report.Plan{Rate: f.rate, Budget: f.budget}
	var items []report.Item
	err = controller.Survey(ctx, &f.rules, client, listed, time.Now(), func(o *object.Object, v policy.Verdict) {
		item := report.NewItem(o, v)
		plan.Add(item)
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
		err = plan.Counts(out)
	}
	if err == nil {
		_, err = fmt.Fprintf(out, "\n%s\n", plan.Summary())
	}
	return err
}

// listAll reads once what a daemon would cache.
func (f *ruleFlags) listAll(command *cobra.Command, client *cluster.Client, read kinds.Set, namespaces []string) (*index.Index, error) {
	log := slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
	f.noteUnusedKinds(log)
	listed, options := index.New(), informer.Options{Client: client, Kinds: read, Namespaces: namespaces, Log: log}
	if err := informer.List(command.Context(), options, listed.Put); err != nil {
		return nil, advise(err)
	}
	for _, kind := range options.Kinds {
		listed.MarkComplete(kind)
	}
	return listed, nil
}

// advise adds what to do about a failed read.
func advise(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; grant that, or narrow the scope with --kinds and --namespace", err)
	}
	return fmt.Errorf("%w; check that the API server can be reached, and --kubeconfig and --context", err)
}
