package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/admin"
	"gleaner/internal/cluster"
	"gleaner/internal/config"
	"gleaner/internal/daemon/election"
	"gleaner/internal/plan"
	"gleaner/internal/report"
)

type planCommand struct {
	command *cobra.Command
	source  *admin.Source
	flags   *config.Flags
	output  *report.PlanOutput
	strict  *strict
	// exitCode is --exit-code, and deletesMore is what that flag asks about.
	exitCode, deletesMore bool
	// oldFiles are those of --diff, and old is nil without that flag.
	oldFiles    []string
	config, old *config.Compiled
}

func newPlanCommand(source *admin.Source) *cobra.Command {
	p := &planCommand{source: source, output: report.NewPlanOutput()}
	p.command = &cobra.Command{
		Use:   "plan",
		Short: "Show what a daemon started now would do; changes nothing",
		Long: `Show what a daemon started now with the same flags would do, and why. It only reads.

An object's action is delete if it is due, wait if its TTL or grace period is still running,
follow if it will go after its parent or owner, and keep otherwise. An orphan's grace period
starts when a daemon first sees the orphan, so without --release every orphan waits.`,
		Example: `  gleaner plan
  gleaner plan -n batch --succeeded-ttl 6h -o wide
  gleaner plan -o json --all
  gleaner plan -o markdown --by-label=team > report.md
  gleaner plan --release gleaner/gleaner --action delete -o csv
  gleaner plan --config new.yaml --diff old.yaml --strict --exit-code`,
		Args: cobra.NoArgs,
		RunE: runE(p.check, p.run),
	}
	flags := p.command.Flags()
	p.flags = policyFlags(flags)
	outputFlag(flags, &p.output.Format, "table", "wide", "json", "yaml", "name", "csv", "markdown")
	flags.Lookup("output").Usage += ". table counts the objects, and the other formats list them. " +
		"name lists only what is due, unless --action or --all is given. markdown is a report for the objects' owners"
	flags.Var(config.One("key", &p.output.Markdown.Label, parseLabelKey), "by-label", "Group the report of -o markdown "+
		"by this label, and not by namespace. An object that lacks it takes that of what it follows, or of its Namespace")
	flags.Var(config.Choice(&p.output.Action, "any", "delete", "wait", report.Follow, "keep"), "action",
		"Show only the objects with this action")
	releaseFlag(flags, source)
	flags.BoolVar(&p.output.All, "all", false, "List the kept objects too")
	flags.Var(config.Paths(&p.oldFiles), "diff", "List only what would go earlier, later or newly than under this "+
		"older config file. Several are merged as those of --config are. The other flags apply to both sides")
	flags.BoolVar(&p.exitCode, "exit-code", false,
		"With --diff, exit with 4 if anything would newly go or go earlier. The 3 of --strict comes first")
	overrideRelease(flags, "diff")
	p.strict = strictFlag(p.command)
	allNamespacesFlag(p.command)
	return p.command
}

func (p *planCommand) check([]string) (err error) {
	others := flagsOtherThan(p.command, "release", "namespace", "all-namespaces", "output", "all", "action", "strict",
		"by-label")
	switch o := p.output; {
	case o.Markdown.Label != "" && o.Format != "markdown":
		return errors.New("--by-label groups a report, so add -o markdown")
	case o.Format == "markdown" && (o.All || o.Action != "any"):
		return errors.New("-o markdown reports all that will go and nothing else, so it takes no --all and no --action")
	case p.oldFiles == nil && p.exitCode:
		return errors.New("--exit-code reports on a comparison, so name the old file with --diff")
	case p.source.Release.IsSet() && len(others) > 0 && !p.command.Flags().Changed("release"):
		return fmt.Errorf("a release answers by its own settings, so %s cannot be used while $%s is set; "+
			"unset it, or give a values file with --config", others[0], releaseVariable)
	case p.source.Release.IsSet() && len(others) > 0:
		return fmt.Errorf("a release answers by its own settings, so %s cannot be used with --release", others[0])
	case p.oldFiles == nil:
	case o.Action != "any" || o.Format == "name" || o.Format == "csv" || o.Markdown.Label != "":
		return errors.New("--diff takes no --action and no --by-label, and writes a table, markdown, json or yaml")
	case p.flags.Files() == nil:
		return errors.New("--diff compares two files, so name the new one with --config")
	default:
		if p.old, err = p.flags.LoadWith(p.oldFiles); err != nil {
			return fmt.Errorf("--diff: %w", err)
		}
	}
	p.config, err = p.flags.Load()
	return err
}

func parseLabelKey(key string) (string, error) {
	if len(validation.IsQualifiedName(key)) > 0 {
		return "", errors.New("give the key of one label, such as team")
	}
	return key, nil
}

func (p *planCommand) run(command *cobra.Command) error {
	p.strict.watch(command)
	p.source.Log = warningLog(command)
	// A warning comes first. A pipeline may let a reviewer approve new deletions, and a typo must not pass as those.
	if err := cmp.Or(p.write(command), p.strict.result()); err != nil || !p.exitCode || !p.deletesMore {
		return err
	}
	return errDeletesMore
}

func (p *planCommand) write(command *cobra.Command) error {
	if p.source.Release.IsSet() {
		return p.askRelease(command)
	}
	ctx, out, log, c := command.Context(), command.OutOrStdout(), p.source.Log, p.config
	_, client, err := p.source.Connection.Connect(c.Reader)
	if err != nil {
		return err
	}
	c.LogWarnings(log)
	if p.old != nil {
		return p.diff(command, client)
	}
	needed := c.Policy.Features().RequiredFor(c.Policy.Kinds)
	snapshot, err := plan.Take(ctx, c.Policy, client, needed, c.Policy.Namespaces, log)
	if err != nil {
		return advise(err)
	}
	p.warnOfOverlaps(command, client)
	p.output.Now, p.output.Counts = client.Clock.Now(), report.Plan{Rate: c.DeleteRate, Budget: c.DeleteBudget}
	walker := snapshot.Walker()
	p.output.Markdown.NamespaceLabels = func(names []string, key string) (map[string]string, error) {
		return walker.NamespaceLabels(names, key), nil
	}
	if err := walker.Walk(ctx, p.output.Add); err != nil {
		return advise(err)
	}
	if err := p.output.Write(out, log); err != nil || !p.output.IsTable() {
		return err
	}
	err = report.OtherKinds(out, snapshot.OtherKinds(ctx, c.Known))
	if err == nil && c.Files == nil {
		_, err = fmt.Fprintln(out, "\nThis plan follows this command's flags. "+
			"To see what an installed gleaner will do, add --release NAMESPACE/NAME.")
	}
	return err
}

func (p *planCommand) diff(command *cobra.Command, client *cluster.Client) error {
	diff, err := plan.Diff(command.Context(), client, p.old, p.config, p.source.Log)
	if err != nil {
		return advise(err)
	}
	p.deletesMore = diff.DeletesMore()
	if p.output.Format == "markdown" {
		// The tables of a comparison are Markdown anyway.
		p.output.Format = "table"
	}
	return diff.Write(command.OutOrStdout(), p.output.Format)
}

// warnOfOverlaps names the releases that overlap with each other in the plan's namespaces.
func (p *planCommand) warnOfOverlaps(command *cobra.Command, client *cluster.Client) {
	scope := p.config.Policy.Scope
	planned := election.NewRelease(scope, false)
	releases := slices.DeleteFunc(
		election.Releases(command.Context(), client.Clientset, client.Clock.Now(), scope.Namespaces...),
		func(r election.Release) bool { return planned.Overlaps([]election.Release{r}) == nil })
	for i, release := range releases {
		for _, overlap := range release.Overlaps(releases[i+1:]) {
			p.source.Log.Warn(election.OverlapWarning, "lease", release.Lease, "overlap", overlap)
		}
	}
}

func (p *planCommand) askRelease(command *cobra.Command) error {
	request, unlimited := admin.Request{Namespaces: p.config.Namespaces, Label: p.output.Markdown.Label}, math.Inf(1)
	p.output.Markdown.Release = p.source.Release.String()
	p.output.Markdown.NamespaceLabels = func(names []string, key string) (map[string]string, error) {
		return p.source.NamespaceLabels(command.Context(), names, key)
	}
	err := admin.Plan.Ask(command.Context(), p.source, request, func(l admin.PlanLine) bool {
		if s := l.Status; s != nil {
			warnOfStatus(command, s)
			p.output.Now, p.output.Markdown.Status = s.Now, s
			p.output.Counts = report.Plan{Rate: cmp.Or(s.Rate, unlimited), Budget: cmp.Or(s.Budget, unlimited)}
		}
		_, _ = io.WriteString(report.Escaped(command.ErrOrStderr()), l.Warning)
		if l.Entry != nil {
			p.output.Add(*l.Entry)
		}
		return true
	})
	if err != nil {
		return err
	}
	return p.output.Write(command.OutOrStdout(), p.source.Log)
}

// advise adds what to do about a failed read.
func advise(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; grant that, or narrow the scope with --kinds and --namespace", err)
	}
	return fmt.Errorf("%w; check that the API server can be reached, and --kubeconfig and --context", err)
}
