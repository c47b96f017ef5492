package main

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gleaner/internal/admin"
	"gleaner/internal/archive"
	"gleaner/internal/object"
	"gleaner/internal/plan"
	"gleaner/internal/report"
	"gleaner/store"
)

type explainFlags struct {
	ruleFlags
	target
	output string
}

func newExplainCommand(connection *connectionFlags) *cobra.Command {
	f := &explainFlags{target: target{sourceFlags: sourceFlags{connection: connection}}}
	command := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Say what happens to one object and why, or where it went",
		Long: `Give the verdict on one object, the facts behind it and what would change it. For an
object that is gone, say whether gleaner deleted it.

With --release, or if a running daemon holds --store, that daemon answers, by its own flags and about its
own cluster. Otherwise this command reads the cluster, and applies the flags given here.`,
		Example: `  gleaner explain job/train -n batch
  gleaner explain svc/train -n batch --release gleaner/gleaner`,
		RunE: runE(f.check, f.explain),
	}
	f.target.register(command.Flags())
	f.register(command.Flags())
	command.Flags().VarP(choiceValue(&f.output, "text", "text", "json", "yaml"), "output", "o", "The output format")
	command.Flag("namespace").Usage = "The object's namespace. The default is the kubeconfig context's"
	return command
}

func (f *explainFlags) check(_ *cobra.Command, args []string) error {
	// Here -n says where the object is. It must not override the exclusion of Kubernetes' own namespaces.
	namespaces := f.rules.Namespaces
	f.rules.Namespaces, f.flags.Lookup("namespace").Changed = nil, false
	return errors.Join(f.target.check(args, namespaces), f.ruleFlags.check())
}

func (f *explainFlags) explain(command *cobra.Command) error {
	response, err := f.query(command, admin.Verdict, f.known)
	if err != nil && (f.release.isSet() || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	basis := "the running daemon, with its flags"
	if f.release.isSet() {
		basis = "the release " + f.release.name.String() + ", with its settings"
	}
	if response.Explanation == nil {
		basis = "the flags of this command, since no daemon holds " + f.store.path + "; an installed gleaner may decide otherwise, so ask it with --release"
		response.Explanation, err = f.explainWithoutDaemon(command, response)
		if err != nil && response.Deleted == nil {
			return err
		}
		if err != nil {
			response.Explanation = &report.Explanation{State: report.Unknown, Note: "the cluster cannot be read (" + err.Error() + ")", Archive: response.Deleted.Archive}
		}
	} else {
		command.Flags().Visit(func(flag *pflag.Flag) {
			if !strings.Contains(" store release namespace output kubeconfig context as as-group ", " "+flag.Name+" ") {
				basis += ", not your --" + flag.Name
			}
		})
	}
	e := response.Explanation
	e.HistorySince = response.HistorySince
	if response.Deleted != nil {
		e.Deleted, e.Restorable = new(report.StoredItem(*response.Deleted, time.Now())), response.Deleted.Manifest != nil
	}
	if f.output != "text" {
		return e.Encode(command.OutOrStdout(), f.output, basis)
	}
	return e.Write(command.OutOrStdout(), f.String(), basis)
}

func (f *explainFlags) explainWithoutDaemon(command *cobra.Command, stored admin.Response) (*report.Explanation, error) {
	versions, err := f.known.Find(f.kind)
	if err != nil {
		return nil, usage{err}
	}
	_, client, err := f.connection.connect(&f.reader)
	if err != nil {
		return nil, err
	}
	log := warningLog(command)
	f.logWarnings(log)
	snapshot, err := plan.Take(command.Context(), &f.rules, client, f.rules.Features().RequiredFor(versions.Where(f.rules.Kinds.Has)), []string{f.namespace}, log)
	if err != nil {
		return nil, advise(err)
	}
	e, err := admin.Explain(command.Context(), versions, f.namespace, f.name, func(ctx context.Context, key object.Key) (report.Explanation, error) {
		return snapshot.Explain(ctx, key, stored.Pending, stored.Note)
	})
	var from *archive.Archive
	if err == nil && f.archiveURL.IsSet() {
		from, err = archive.Open(command.Context(), f.archiveURL)
	}
	if err == nil {
		admin.LocateArchive(command.Context(), from, versions[0], store.Ref{Kind: versions[0].Name, Namespace: f.namespace, Name: f.name}, stored.Deleted, e)
	}
	return e, err
}
