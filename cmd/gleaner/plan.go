package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/admin"
	"gleaner/internal/cluster"
	"gleaner/internal/daemon/election"
	"gleaner/internal/plan"
	"gleaner/internal/report"
)

type planFlags struct {
	ruleFlags
	release        releaseFlag
	output, action string
	all            bool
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
running, follow if it will go after its parent or owner, and keep otherwise. An orphan's grace period starts when a daemon first sees the
orphan, so without --release every orphan waits.`,
		Example: `  gleaner plan
  gleaner plan -n batch --succeeded-ttl 6h -o wide
  gleaner plan -o json --all
  gleaner plan --release gleaner/gleaner --action delete -o csv
  gleaner plan --config new.yaml --diff old.yaml`,
		Args: cobra.NoArgs,
		RunE: runE(f.check, func(command *cobra.Command) error { return f.plan(command, connection) }),
	}
	f.register(command.Flags())
	command.Flags().VarP(choiceValue(&f.output, "table", "table", "wide", "json", "yaml", "name", "csv"), "output", "o", "The output format. table counts the objects, and the other formats list them. name lists only what is due, unless --action or --all is given")
	command.Flags().Var(choiceValue(&f.action, "any", "any", "delete", "wait", report.Follow, "keep"), "action", "Show only the objects with this action")
	f.release.register(command.Flags())
	command.Flags().BoolVar(&f.all, "all", false, "List the kept objects too")
	command.Flags().StringVar(&f.oldConfig, "diff", "", "List only what would go earlier, later or newly than under this older config `file`. The other flags apply to both files")
	registerAllNamespaces(command)
	return command
}

func (f *planFlags) check(command *cobra.Command, _ []string) (err error) {
	if f.action == "any" {
		f.action = ""
	}
	if f.release.isSet() {
		command.Flags().Visit(func(flag *pflag.Flag) {
			if !strings.Contains(" release namespace all-namespaces output all action kubeconfig context as as-group ", " "+flag.Name+" ") {
				err = fmt.Errorf("a release answers by its own settings, so --%s cannot be used with --release", flag.Name)
			}
		})
		return err
	}
	if f.oldConfig != "" {
		if f.action != "" || f.output == "name" || f.output == "csv" {
			return errors.New("--diff takes no --action, and writes a table, json or yaml")
		}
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
	old, current := plan.Configuration{Policy: &f.old.rules, Reader: &f.old.reader}, plan.Configuration{Policy: &f.rules, Reader: &f.reader}
	items, err := plan.Diff(command.Context(), client, old, current, log)
	if err != nil {
		return advise(err)
	}
	if f.old.fileIsDryRun && !f.fileIsDryRun {
		log.Warn("the new file also ends the dry run, so everything that gleaner plan shows as due would go, and not only the changes")
	}
	slices.SortFunc(items, report.Compare)
	switch out := command.OutOrStdout(); f.output {
	case "json", "yaml":
		return report.Document{Items: slices.Values(items)}.Write(out, f.output)
	case "wide":
		return report.Diff(out, items, len(items))
	default:
		return report.Diff(out, items, maxDiffRows)
	}
}

func (f *planFlags) plan(command *cobra.Command, connection *connectionFlags) error {
	ctx, out, output := command.Context(), command.OutOrStdout(), f.newOutput()
	if f.release.isSet() {
		return f.planOfRelease(command, connection, output)
	}
	_, client, err := connection.connect(&f.reader)
	if err != nil {
		return err
	}
	log := warningLog(command)
	f.logWarnings(log)
	if f.old != nil {
		return f.diff(command, client, log)
	}
	snapshot, err := plan.Take(ctx, &f.rules, client, f.rules.Features().RequiredFor(f.rules.Kinds), f.rules.Namespaces, log)
	if err != nil {
		return advise(err)
	}
	f.warnOfOverlaps(ctx, client, log)
	output.now = client.Clock.Now()
	if err := snapshot.Walker().Walk(ctx, output.add); err != nil {
		return advise(err)
	}
	if err := output.write(command); err != nil || !output.isTable() {
		return err
	}
	err = report.OtherKinds(out, snapshot.OtherKinds(ctx, f.known))
	if err == nil && f.configPath == "" {
		_, err = fmt.Fprintln(out, "\nThis plan follows this command's flags. To see what an installed gleaner will do, add --release NAMESPACE/NAME.")
	}
	return err
}

// warnOfOverlaps names the releases that overlap with each other in the plan's namespaces.
func (f *planFlags) warnOfOverlaps(ctx context.Context, client *cluster.Client, log *slog.Logger) {
	planned := election.NewRelease(f.rules.Scope, false)
	releases := slices.DeleteFunc(election.Releases(ctx, client.Clientset, client.Clock.Now(), f.rules.Namespaces...), func(r election.Release) bool {
		return planned.Overlaps([]election.Release{r}) == nil
	})
	for i, release := range releases {
		for _, overlap := range release.Overlaps(releases[i+1:]) {
			log.Warn(election.OverlapWarning, "lease", release.Lease, "overlap", overlap)
		}
	}
}

func (f *planFlags) planOfRelease(command *cobra.Command, connection *connectionFlags, output *planOutput) error {
	err := f.release.query(command.Context(), connection, admin.Request{Topic: admin.Plan, Namespaces: f.rules.Namespaces}, func(r admin.Response) bool {
		if r.Status != nil {
			warnOfStatus(command, r.Status)
			output.now = r.Status.Now
			output.counts.Rate, output.counts.Budget = cmp.Or(r.Status.Rate, math.Inf(1)), cmp.Or(r.Status.Budget, math.Inf(1))
		}
		_, _ = io.WriteString(report.Escaped(command.ErrOrStderr()), r.Warning)
		if r.Entry != nil {
			output.add(*r.Entry)
		}
		return true
	})
	if err != nil {
		return err
	}
	return output.write(command)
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
