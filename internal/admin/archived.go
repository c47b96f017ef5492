package admin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"gleaner/internal/archive"
	"gleaner/internal/report"
)

// heartbeat is how often an empty line tells the command to go on waiting. To list a large bucket can take longer than
// idleTimeout, and may find nothing.
const heartbeat = idleTimeout / 6

// failuresAtOnce is of how many failed workloads the manifests are read at once.
const failuresAtOnce = 16

// ArchivedLine is part of the reply to Archived. The rows come in no order, so that the daemon need not hold them all.
type ArchivedLine struct {
	ending
	Row *report.Archived `json:"Row,omitempty"`
	// Warning is a line for standard error.
	Warning string `json:"Warning,omitempty"`
}

func (s *Server) archived(ctx context.Context, request Request, yield func(ArchivedLine) bool) error {
	if s.Archive == nil {
		return errHasNoArchive
	}
	filter := archive.ListFilter{Namespaces: request.Namespaces, Outcome: request.Outcome, Since: request.Since}
	if len(request.Kinds) > 0 {
		typed := request.Kinds[0]
		if _, err := s.Known.Find(typed); err != nil {
			yield(ArchivedLine{Warning: fmt.Sprintf("%q is not a known kind, so it is taken for the name of an entry in a "+
				"kind file; for one workload, write KIND/NAME", typed)})
		}
		filter.Kind = nameInArchive(s.Known, typed)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines, done := make(chan ArchivedLine), make(chan error)
	go func() {
		done <- s.listArchive(ctx, filter, lines)
	}()
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for isWanted := true; ; {
		var l ArchivedLine
		select {
		case l = <-lines:
		case <-beat.C:
		case err := <-done:
			if !isWanted {
				return nil
			}
			return err
		}
		if isWanted = isWanted && yield(l); !isWanted {
			cancel()
		}
	}
}

// listArchive reads the manifests of the failed workloads while the list goes on.
func (s *Server) listArchive(ctx context.Context, filter archive.ListFilter, lines chan<- ArchivedLine) error {
	var reads errgroup.Group
	reads.SetLimit(failuresAtOnce)
	visit := func(summary archive.Summary) {
		row := s.rowOf(summary)
		if summary.Outcome != archive.Failed {
			lines <- ArchivedLine{Row: row}
			return
		}
		reads.Go(func() error {
			failure, err := s.Archive.FailureOf(ctx, summary, s.Known)
			l := ArchivedLine{Row: row}
			if row.Failure = report.NewFailure(failure); err != nil && ctx.Err() == nil {
				l.Warning = err.Error()
			}
			lines <- l
			return nil
		})
	}
	err := s.Archive.List(ctx, filter, s.Known, visit, func(warning string) { lines <- ArchivedLine{Warning: warning} })
	return cmp.Or(err, reads.Wait())
}

func (s *Server) rowOf(w archive.Summary) *report.Archived {
	seconds := func(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
	return &report.Archived{
		Time: seconds(w.Time()), Namespace: w.Namespace, Kind: w.Kind, Name: w.Name, UID: w.UID,
		Outcome: string(w.Outcome), State: string(w.State), Archive: s.Archive.URL.Of(w.Folder()),
		CreatedAt: seconds(w.CreatedAt), FinishedAt: seconds(w.FinishedAt), ArchivedAt: seconds(w.ArchivedAt),
	}
}
