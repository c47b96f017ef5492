package main

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"gleaner/internal/admin"
	"gleaner/internal/archive"
	"gleaner/internal/config"
	"gleaner/internal/object"
	"gleaner/internal/plan"
	"gleaner/internal/report"
)

func newExplainCommand(source *admin.Source) *cobra.Command {
	command := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say what happens to one object and why, or where it went",
		Long: `Give the verdict on one object, the facts behind it and what would change it. For an
object that is gone, say whether gleaner deleted it.

With --release, or if a running daemon holds --store, that daemon answers, by its own flags and about its
own cluster. Otherwise this command reads the cluster, and applies the flags given here.`,
		Example: `  gleaner explain job/train -n batch
  gleaner explain svc/train -n batch --release gleaner/gleaner`,
	}
	// The target's -n comes first, so it only says where the object is. As a setting, it would bring Kubernetes' own
	// namespaces into scope.
	t := newTarget(command.Flags(), source)
	flags := policyFlags(command.Flags())
	var c *config.Compiled
	var format string
	outputFlag(command.Flags(), &format, "text", "json", "yaml")
	command.RunE = runE(func(args []string) (err error) {
		c, err = flags.Load()
		return errors.Join(t.check(args), err)
	}, func(command *cobra.Command) error { return t.explain(command, c, format) })
	return command
}

func (t *target) explain(command *cobra.Command, c *config.Compiled, format string) error {
	t.source.Known = c.Known
	answer, err := admin.Verdict.AskOnce(command.Context(), t.source, t.request)
	if err != nil && (t.source.Release.IsSet() || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	e, basis := answer.Explanation, "the running daemon, with its flags"
	if t.source.Release.IsSet() {
		basis = "the release " + t.source.Release.String() + ", with its settings"
	}
	for _, flag := range flagsOtherThan(command, "store", "release", "namespace", "output") {
		basis += ", not your " + flag
	}
	if e == nil {
		basis = "the flags of this command, since no daemon holds " + t.source.Store +
			"; an installed gleaner may decide otherwise, so ask it with --release"
		if e, err = t.explainWithoutDaemon(command.Context(), c, answer); err != nil && answer.Deleted == nil {
			return err
		} else if err != nil {
			note := "the cluster cannot be read (" + err.Error() + ")"
			e = &report.Explanation{State: report.Unknown, Note: note, Archive: answer.Deleted.Archive}
		}
	}
	e.HistorySince = answer.HistorySince
	if answer.Deleted != nil {
		e.Deleted, e.Restorable = new(report.StoredItem(*answer.Deleted, time.Now())), answer.Deleted.Manifest != nil
	}
	if format != "text" {
		return e.Encode(command.OutOrStdout(), format, basis)
	}
	return e.Write(command.OutOrStdout(), t.String(), basis)
}

func (t *target) explainWithoutDaemon(ctx context.Context, c *config.Compiled, stored admin.ObjectLine) (
	*report.Explanation, error) {
	versions, err := c.Known.Find(t.kind())
	if err != nil {
		return nil, usage{err}
	}
	_, client, err := t.source.Connection.Connect(c.Reader)
	if err != nil {
		return nil, err
	}
	c.LogWarnings(t.source.Log)
	needed := c.Policy.Features().RequiredFor(versions.Where(c.Policy.Features().Deletable().Has))
	snapshot, err := plan.Take(ctx, c.Policy, client, needed, t.request.Namespaces, t.source.Log)
	if err != nil {
		return nil, advise(err)
	}
	explain := func(ctx context.Context, key object.Key) (report.Explanation, error) {
		return snapshot.Explain(ctx, key, stored.Pending, stored.Note)
	}
	e, err := admin.Explain(ctx, versions, t.request, explain)
	var from *archive.Archive
	if err == nil && c.Archive.IsSet() {
		from, err = archive.Open(ctx, c.Archive)
	}
	if err == nil {
		admin.LocateArchive(ctx, from, versions[0], t.request, stored.Deleted, e)
	}
	return e, err
}
