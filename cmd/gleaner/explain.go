package main

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gleaner/internal/controller"
	"gleaner/internal/kinds"
	"gleaner/internal/ledger"
	"gleaner/internal/object"
	"gleaner/internal/report"
	"gleaner/store"
)

type explainFlags struct {
	ruleFlags
	target
	connection *connectionFlags
}

func newExplainCommand(connection *connectionFlags) *cobra.Command {
	f := &explainFlags{connection: connection}
	command := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say what happens to one object and why, or where it went",
		Long: `Give the verdict on one object, the facts behind it and what would change it. For an
object that is gone, say whether gleaner deleted it.

If a daemon holds --store, it answers, by its own flags and about its own cluster.
Otherwise the cluster is read, and judged by the flags given here.`,
		Example: `  gleaner explain job/train -n batch
  kubectl -n gleaner exec deploy/gleaner -- gleaner explain svc/train -n batch`,
		RunE: runE(f.check, f.explain),
	}
	f.store.register(command.Flags())
	f.register(command.Flags())
	command.Flag("namespace").Usage = "The object's namespace. Without it, the context's"
	return command
}

func (f *explainFlags) check(_ *cobra.Command, args []string) error {
	// Here -n says where the object is. It must not override the exclusion of Kubernetes' own namespaces.
	namespaces := f.rules.Namespaces
	f.rules.Namespaces = nil
	return errors.Join(f.target.check(args, namespaces, f.connection), f.ruleFlags.check())
}

func (f *explainFlags) explain(command *cobra.Command) error {
	answer, err := f.ask(command.Context(), ledger.Verdict, f.known)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	basis := "the running daemon, with its flags"
	if answer.Explanation == nil {
		basis = "the flags of this command, since no daemon holds " + f.store.path
		if answer.Explanation, err = f.explainListed(command, answer.Pending); err != nil && answer.Deleted == nil {
			return err
		}
		if err != nil {
			answer.Explanation = &report.Explanation{State: report.Unknown, Note: "the cluster cannot be read (" + err.Error() + ")"}
		}
	} else {
		command.Flags().Visit(func(flag *pflag.Flag) {
			if !strings.Contains(" store namespace kubeconfig context ", " "+flag.Name+" ") {
				basis += ", not your --" + flag.Name
			}
		})
	}
	e := answer.Explanation
	if e.HistorySince = answer.HistorySince; answer.Deleted != nil {
		e.Deleted, e.Restorable = new(report.StoredItem(*answer.Deleted, time.Now())), answer.Deleted.Manifest != nil
	}
	return e.Write(command.OutOrStdout(), f.String(), basis)
}

func (f *explainFlags) explainListed(command *cobra.Command, pending *store.Record) (*report.Explanation, error) {
	versions, err := f.known.Find(f.kind)
	if err != nil {
		return nil, usage{err}
	}
	_, client, err := f.connection.connect(&f.reader)
	if err != nil {
		return nil, err
	}
	// Only what this kind's rule reads is listed, so rights to that are enough.
	var read kinds.Set
	for _, kind := range versions.Where(f.rules.Kinds.Has) {
		read = read.With(f.rules.Reads(kind)...)
		if kind == kinds.Job && f.rules.Cached().Has(kinds.Service) {
			read = read.With(kinds.Service)
		}
	}
	listed, err := f.listAll(command, client, read, []string{f.namespace})
	if err != nil {
		return nil, err
	}
	if pending == nil {
		pending = &store.Record{}
	}
	return ledger.Explain(command.Context(), versions, f.namespace, f.name, func(ctx context.Context, key object.Key) (report.Explanation, error) {
		return controller.ExplainListed(ctx, &f.rules, client, listed, key, *pending)
	})
}
