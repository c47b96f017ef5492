package main

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/cluster"
	"gleaner/internal/object"
	"gleaner/internal/plan"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

type planFlags struct {
	ruleFlags
	output string
	all    bool
	// oldConfig is the file of --diff, and old holds what it says.
	oldConfig string
	old       *ruleFlags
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
  gleaner plan -o json --all
  gleaner plan --config new.yaml --diff old.yaml`,
		Args: cobra.NoArgs,
		RunE: runE(f.check, func(command *cobra.Command) error { return f.plan(command, connection) }),
	}
	f.register(command.Flags())
	command.Flags().VarP(choiceValue(&f.output, "table", "table", "wide", "json", "yaml"), "output", "o", "The output format. table counts the objects, and the other formats list them")
	command.Flags().BoolVar(&f.all, "all", false, "List the kept objects too")
	command.Flags().StringVar(&f.oldConfig, "diff", "", "List only what would go earlier, later or newly than under this older config `file`. The other flags apply to both files")
	registerAllNamespaces(command)
	return command
}

func (f *planFlags) check(command *cobra.Command, _ []string) (err error) {
	if f.oldConfig != "" {
		if f.configPath == "" {
			return errors.New("--diff compares two files, so name the new one with --config")
		}
		if f.old, err = withConfig(f.oldConfig, commandLine(command.Flags())); err != nil {
			return fmt.Errorf("--diff: %w", err)
		}
	}
	return f.ruleFlags.check()
}

// maxDiffRows keeps a diff short enough for a comment on a pull request.
const maxDiffRows = 200

func (f *planFlags) diff(command *cobra.Command, client *cluster.Client, log *slog.Logger) error {
	old, current := plan.Configuration{Rules: &f.old.rules, Reader: &f.old.reader}, plan.Configuration{Rules: &f.rules, Reader: &f.reader}
	items, err := plan.Diff(command.Context(), client, old, current, time.Now(), log)
	if err != nil {
		return advise(err)
	}
	if f.old.fileIsDryRun && !f.fileIsDryRun {
		log.Warn("the new file also ends the dry run, so everything that gleaner plan shows as due would go, and not only the changes")
	}
	slices.SortFunc(items, report.Compare)
	switch out := command.OutOrStdout(); f.output {
	case "json":
		return report.JSON(out, slices.Values(items))
	case "yaml":
		return report.YAML(out, slices.Values(items))
	case "wide":
		return report.Diff(out, items, len(items))
	default:
		return report.Diff(out, items, maxDiffRows)
	}
}

func (f *planFlags) plan(command *cobra.Command, connection *connectionFlags) error {
	ctx, out := command.Context(), command.OutOrStdout()
	_, client, err := connection.connect(&f.reader)
	if err != nil {
		return err
	}
	log := warningLog(command)
	f.logWarnings(log)
	if f.old != nil {
		return f.diff(command, client, log)
	}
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
