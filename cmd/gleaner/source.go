package main

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/admin"
	"gleaner/internal/admin/release"
	"gleaner/internal/archive/sink"
	"gleaner/internal/daemon/election"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/report"
)

// releaseFlag is --release.
type releaseFlag struct{ name release.Name }

func (f *releaseFlag) register(flags *pflag.FlagSet) {
	flags.Var(newValue("namespace/name", "", func(text string) (err error) {
		f.name, err = release.ParseName(text)
		return err
	}), "release", "Ask the leader of this Helm release, through a port-forward. It answers by its own settings")
}

func (f *releaseFlag) isSet() bool { return f.name != release.Name{} }

func (f *releaseFlag) find(ctx context.Context, connection *connectionFlags) (*release.Release, error) {
	config, client, err := connection.connect(&object.Reader{})
	if err != nil {
		return nil, err
	}
	return release.Find(ctx, config, client.Clientset, f.name)
}

func (f *releaseFlag) query(ctx context.Context, connection *connectionFlags, request admin.Request, yield func(admin.Response) bool) error {
	found, err := f.find(ctx, connection)
	var leader net.Conn
	if err == nil {
		leader, err = found.Dial(ctx)
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; --release needs the Role that the chart's releaseAccess.createRole creates", err)
	}
	if err != nil {
		return err
	}
	defer func() { _ = leader.Close() }()
	return admin.QueryDaemon(ctx, leader, request, yield)
}

// sourceFlags say where a command gets its answer: from a release, from an archive, or from a store on this machine and the daemon that holds it.
type sourceFlags struct {
	connection *connectionFlags
	store      storeFlag
	release    releaseFlag
	// archive is zero unless the command has called registerArchive.
	archive sink.URL
}

func (f *sourceFlags) register(flags *pflag.FlagSet) {
	f.release.register(flags)
	f.store.register(flags)
}

func (f *sourceFlags) registerArchive(flags *pflag.FlagSet) {
	flags.Var(archiveValue(&f.archive), "archive", "Read this archive, which is file:///FOLDER or s3://BUCKET/PREFIX. No cluster and no daemon is needed")
}

func (f *sourceFlags) check() error {
	switch {
	case f.archive.IsSet() && (f.release.isSet() || f.store.path != ""):
		return errors.New("give only one of --archive, --release and --store")
	case f.archive.IsSet():
		return nil
	case !f.release.isSet():
		return f.store.check()
	case f.store.path != "":
		return errors.New("give --release or --store, but not both")
	}
	return nil
}

// ask reports whether the answer came from a store's file, and not from a daemon.
func (f *sourceFlags) ask(command *cobra.Command, known kinds.Set, request admin.Request, yield func(admin.Response) bool) (fromFile bool, err error) {
	if f.release.isSet() {
		return false, f.release.query(command.Context(), f.connection, request, yield)
	}
	return admin.Query(command.Context(), f.store.file(command, f.connection), known, request, yield)
}

// warnOfStatus tells of a pause, of missing permissions and of other releases. It writes to standard error,
// so that it spoils no output that a program reads.
func warnOfStatus(command *cobra.Command, status *report.Status) {
	if status.Paused {
		_, _ = fmt.Fprintln(command.ErrOrStderr(), "gleaner is paused. Nothing below is deleted until gleaner resume.")
	}
	if len(status.MissingPermissions) > 0 {
		warningLog(command).Warn("the daemon lacks permissions, and deletes nothing that needs them", "permissions", status.MissingPermissions)
	}
	for _, overlap := range status.Overlaps {
		warningLog(command).Warn(election.OverlapWarning, "overlap", overlap)
	}
}
