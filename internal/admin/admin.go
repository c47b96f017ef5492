// Package admin answers the commands that ask about deletions, such as explain, history and logs. A running daemon
// answers over HTTP, on a Unix socket beside its store and, for --release, on a loopback port. Without a daemon, the
// command runs the same handlers on the store's file.
package admin

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"gleaner/internal/archive"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/report"
	"gleaner/store"
)

// Topic is one route of the API. Its reply is a series of lines of type L.
type Topic[L line] struct {
	name   string
	answer func(s *Server, ctx context.Context, request Request, yield func(L) bool) error
}

// The topics. Only a daemon answers Plan and Status, and only an archive those from Logs to Archived, and
// ArchivedNames.
var (
	Pending = Topic[PlanLine]{"pending", (*Server).pending}
	Plan    = Topic[PlanLine]{"plan", (*Server).plan}
	Status  = Topic[StatusLine]{"status", (*Server).status}
	History = Topic[HistoryLine]{"history", (*Server).history}
	// Restore is History with the manifests.
	Restore  = Topic[HistoryLine]{"restore", (*Server).restore}
	Object   = Topic[ObjectLine]{"object", (*Server).object}
	Verdict  = Topic[ObjectLine]{"verdict", (*Server).verdict}
	Logs     = Topic[ArchiveLine]{"logs", (*Server).logs}
	Manifest = Topic[ArchiveLine]{"manifest", (*Server).manifest}
	// PodManifest is a topic of its own, or else an older daemon would answer with the workload's manifest.
	PodManifest = Topic[ArchiveLine]{"pod-manifest", (*Server).podManifest}
	Archived    = Topic[ArchivedLine]{"archived", (*Server).archived}
	// DeletedNames and ArchivedNames serve completion. They take one kind, and Name as a prefix.
	DeletedNames  = Topic[NameLine]{"deleted-names", (*Server).deletedNames}
	ArchivedNames = Topic[NameLine]{"archived-names", (*Server).archivedNames}
)

// Request holds kinds as they were typed, because only the daemon knows the kinds of its --kind-file.
type Request struct {
	Kinds      []string
	Namespaces []string
	// Since narrows History, Restore and Archived.
	Since time.Time
	// Outcome, which may be empty, narrows Archived.
	Outcome archive.Outcome
	// Name is set for Object, Verdict, Logs, Manifest and PodManifest, which need exactly one kind and one namespace.
	// It narrows History.
	Name string
	// UID, which may be empty, narrows the last three.
	UID    string
	Filter archive.LogFilter
	// Label is the key of a label that Plan is to give for each object.
	Label string
	// WithClaims has History also send the claims that went with an owner, whatever Kinds and Name are.
	WithClaims bool
}

func (r Request) matchesName(name string) bool { return r.Name == "" || r.Name == name }

// KindError says that a request names an unknown kind.
type KindError struct{ error }

// Server answers requests from a store.
type Server struct {
	Store *store.Store
	Known kinds.Set
	// Daemon is nil if none runs.
	Daemon Daemon
	// Archive is nil if there is none.
	Archive *archive.Archive
}

// Daemon is what only a running gleaner knows.
type Daemon interface {
	Explain(ctx context.Context, key object.Key) (report.Explanation, error)
	// Status leaves out the counts of the budget and of the pending deletions.
	Status(ctx context.Context) report.Status
	// Plan sends no request to the API server unless live is set.
	Plan(ctx context.Context, namespaces []string, live bool, log *slog.Logger, visit func(report.Entry)) error
}

func matches(filter []string, value string) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}

// resolve also knows the kinds that only the store names, which came from the --kind-file of an earlier daemon.
func (s *Server) resolve(typed []string) (wanted kinds.Set, err error) {
	for _, name := range typed {
		found, unknown := s.Known.Find(name)
		if unknown != nil {
			stored, err := s.storedKinds()
			if err != nil {
				return nil, err
			}
			found, _ = stored.Find(name)
			if found == nil {
				return nil, KindError{unknown}
			}
		}
		wanted = wanted.With(found...)
	}
	return wanted, nil
}

func (s *Server) storedKinds() (stored kinds.Set, err error) {
	names, err := s.Store.HistoryKinds()
	for r, readErr := range s.Store.Pending() {
		if readErr != nil {
			return nil, readErr
		}
		if !slices.Contains(names, r.Kind) {
			names = append(names, r.Kind)
		}
	}
	for _, name := range names {
		stored = append(stored, &kinds.Kind{Name: name})
	}
	return stored, err
}
