package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/admin/release"
	"gleaner/internal/archive"
	"gleaner/internal/archive/sink"
	"gleaner/internal/config"
	"gleaner/internal/daemon/storefile"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/store"
)

// Source is where a command gets its answer: from a release, from an archive, or from a store on this machine and the
// daemon that holds it.
type Source struct {
	Connection *config.Connection
	Known      kinds.Set
	Log        *slog.Logger

	Release release.Name
	// Archive may be set only for Deletions, and for the topics that an archive answers.
	Archive           sink.URL
	ArchiveAddressing string
	Store             string
	// FromFile is set by Ask if no daemon has answered, so that it has read the store's file.
	FromFile bool
}

// Check refuses several sources, and chooses the default store if there is none.
func (s *Source) Check() (err error) {
	switch {
	case s.Archive.IsSet() && (s.Release.IsSet() || s.Store != ""):
		return errors.New("give only one of --archive, --release and --store")
	case s.Release.IsSet() && s.Store != "":
		return errors.New("give --release or --store, but not both")
	case !s.Archive.IsSet() && !s.Release.IsSet():
		s.Store, err = config.StoreOrDefault(s.Store)
	}
	return err
}

// Ask calls yield with each line of the answer until it returns false. If the source is a store that has neither a
// daemon nor a file, the error wraps fs.ErrNotExist.
func (t Topic[L]) Ask(ctx context.Context, s *Source, request Request, yield func(L) bool) error {
	switch {
	case s.Archive.IsSet():
		from, err := s.openArchive(ctx)
		if err != nil {
			return err
		}
		return t.answer(&Server{Known: s.Known, Archive: from}, ctx, request, yield)
	case s.Release.IsSet():
		leader, err := s.dialLeader(ctx)
		if err != nil {
			return err
		}
		return t.askDaemon(ctx, leader, request, yield)
	}

	path := s.storeFile(ctx)
	daemon, err := dial(ctx, socketPath(path))
	if err == nil {
		return t.askDaemon(ctx, daemon, request, yield)
	} else if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; only the user who runs the daemon may query it", err)
	}
	// What this replica deleted while it led is still true, but what was pending then is not.
	if t.name == Pending.name && isStandby(ctx, path) {
		return errors.New("no leader answers here, because this replica is a standby; " +
			"use --release, which finds the replica that holds the Lease")
	}
	s.FromFile = true
	db, err := openFile(path, t.name == Pending.name || t.name == History.name || t.name == Restore.name)
	if err != nil {
		return err
	}
	return errors.Join(t.answer(&Server{Store: db, Known: s.Known}, ctx, request, yield), db.Close())
}

func (s *Source) openArchive(ctx context.Context) (*archive.Archive, error) {
	return archive.Open(ctx, s.Archive.WithAddressing(s.ArchiveAddressing))
}

// AskOnce is Ask for a topic whose answer is one line.
func (t Topic[L]) AskOnce(ctx context.Context, s *Source, request Request) (answer L, err error) {
	err = t.Ask(ctx, s, request, func(l L) bool {
		answer = l
		return true
	})
	return answer, err
}

// FindRelease lists the Pods of the release.
func (s *Source) FindRelease(ctx context.Context) (*release.Release, error) {
	rest, client, err := s.Connection.Connect(&object.Reader{})
	if err != nil {
		return nil, err
	}
	return release.Find(ctx, rest, client.Clientset, s.Release)
}

func (s *Source) dialLeader(ctx context.Context) (leader net.Conn, err error) {
	found, err := s.FindRelease(ctx)
	if err == nil {
		leader, err = found.Dial(ctx)
	}
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; --release needs the Role that the chart's releaseAccess.createRole creates", err)
	}
	return leader, err
}

// storeFile returns the store's file for the kubeconfig's cluster or, without a kubeconfig, the one that --store names.
func (s *Source) storeFile(ctx context.Context) string {
	_, client, err := s.Connection.Connect(&object.Reader{})
	if err != nil {
		return s.Store
	}
	file, otherServer := storefile.ForReading(ctx, s.Store, client)
	if otherServer != "" {
		s.Log.Warn("the kubeconfig's cluster has no store here, so this answer is about another cluster",
			"store", file, "server", otherServer)
	}
	return file
}

func openFile(path string, forAList bool) (*store.Store, error) {
	open := store.OpenToLookUp
	if forAList {
		open = store.OpenReadOnly
	}
	db, err := open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%w; to ask an installed gleaner, add --release NAMESPACE/NAME; "+
			"otherwise name the daemon's file with --store", err)
	case errors.Is(err, store.ErrLocked):
		err = fmt.Errorf("%w, which does not answer on %s; if that process is starting, try again", err, socketPath(path))
	}
	return db, err
}
