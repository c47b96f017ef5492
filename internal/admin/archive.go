package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"gleaner/internal/archive"
	"gleaner/internal/kinds"
	"gleaner/internal/report"
	"gleaner/store"
)

// locateTimeout keeps a sink that is down from holding up an explanation.
const locateTimeout = 5 * time.Second

// ErrNoArchive says that nothing that the command could ask has an archive.
var ErrNoArchive = errors.New(
	"name the archive with --archive URL, or a release that has one with --release NAMESPACE/NAME")

var errHasNoArchive = fmt.Errorf("this gleaner has no archive; %w", ErrNoArchive)

// ArchiveLine is part of the reply to Logs, Manifest or PodManifest.
type ArchiveLine struct {
	ending
	// Data is the next piece of a log, or a whole manifest.
	Data []byte `json:"Data,omitempty"`
	// Warning is a line for standard error.
	Warning string `json:"Warning,omitempty"`
}

// nameInArchive takes a kind that is not known, because it came from a --kind-file, as it was typed.
func nameInArchive(known kinds.Set, typed string) string {
	if found, err := known.Find(typed); err == nil {
		return found[0].Name
	}
	return strings.ToLower(typed)
}

func (s *Server) logs(ctx context.Context, request Request, yield func(ArchiveLine) bool) error {
	found, err := s.findArchived(ctx, request, yield)
	if err != nil {
		return err
	}
	warn := func(warning string) { yield(ArchiveLine{Warning: warning}) }
	return s.Archive.WriteLogs(ctx, found, request.Filter, pieces(yield), warn)
}

func (s *Server) manifest(ctx context.Context, request Request, yield func(ArchiveLine) bool) error {
	found, err := s.findArchived(ctx, request, yield)
	if err != nil {
		s.tellFailureFromHistory(ctx, request, yield)
		return err
	}
	manifest, err := s.Archive.Manifest(ctx, found)
	if err != nil {
		return err
	}
	yield(ArchiveLine{Data: manifest})
	// This comes last, because on a terminal the manifest would push it off the screen.
	switch failure, hasFailed, err := s.Archive.Failure(ctx, found, s.Known); {
	case err != nil:
		yield(ArchiveLine{Warning: err.Error()})
	case hasFailed:
		yield(ArchiveLine{Warning: "Failure: " + report.NewFailure(failure).Sentence()})
	}
	return nil
}

// tellFailureFromHistory says why a workload failed of which there is no archive.
func (s *Server) tellFailureFromHistory(ctx context.Context, request Request, yield func(ArchiveLine) bool) {
	if s.Store == nil {
		return
	}
	// The caller reports the lack of an archive, which is the cause that matters.
	_ = s.object(ctx, request, func(l ObjectLine) bool {
		if d := l.Deleted; d != nil && cmp.Or(request.UID, d.UID) == d.UID {
			if failure := report.StoredItem(*d, d.At).Failure; failure != (report.Failure{}) {
				yield(ArchiveLine{Warning: "Failure, by the history: " + failure.Sentence()})
			}
		}
		return true
	})
}

func (s *Server) podManifest(ctx context.Context, request Request, yield func(ArchiveLine) bool) error {
	found, err := s.findArchived(ctx, request, yield)
	if err != nil {
		return err
	}
	warn := func(warning string) { yield(ArchiveLine{Warning: warning}) }
	manifest, err := s.Archive.PodManifest(ctx, found, request.Filter.Pod, warn)
	if err == nil {
		yield(ArchiveLine{Data: manifest})
	}
	return err
}

func (s *Server) findArchived(ctx context.Context, r Request, yield func(ArchiveLine) bool) (*archive.Found, error) {
	if s.Archive == nil {
		return nil, errHasNoArchive
	}
	if err := r.checkOneObject(); err != nil {
		return nil, err
	}
	kind := nameInArchive(s.Known, r.Kinds[0])
	found, err := s.Archive.Find(ctx, archive.Workload{Namespace: r.Namespaces[0], Kind: kind, Name: r.Name, UID: r.UID})
	if err != nil {
		return nil, err
	}
	for _, note := range found.Notes {
		yield(ArchiveLine{Warning: note})
	}
	return found, nil
}

// pieces sends what is written to it to the command that has asked.
type pieces func(ArchiveLine) bool

func (yield pieces) Write(data []byte) (int, error) {
	if !yield(ArchiveLine{Data: bytes.Clone(data)}) {
		return 0, io.ErrClosedPipe
	}
	return len(data), nil
}

// LocateArchive adds to the explanation of an object that is gone where its archive is. The archive outlives the
// history, so it is asked if the history has no entry. from and deleted may be nil.
func LocateArchive(ctx context.Context, from *archive.Archive, kind *kinds.Kind, r Request, deleted *store.Deletion,
	e *report.Explanation) {
	switch {
	case e.State != report.Gone && e.State != report.Unknown:
	case deleted != nil:
		e.Archive = deleted.Archive
	case from != nil && kind.Category == kinds.WorkloadCategory:
		ctx, cancel := context.WithTimeout(ctx, locateTimeout)
		defer cancel()
		found, err := from.Find(ctx, archive.Workload{Namespace: r.Namespaces[0], Kind: kind.Name, Name: r.Name})
		if err == nil {
			e.Archive = from.URL.Of(found.Folder())
		}
	}
}
