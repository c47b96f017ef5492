// Package admin answers the commands that ask about deletions, such as explain, history and logs. A running
// daemon answers over HTTP, on a Unix socket beside its store and, for --release, on a loopback port. Without a daemon, the store's file is read.
package admin

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"time"

	"gleaner/internal/archive"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/report"
	"gleaner/store"
)

// Topic is what a Request is about.
type Topic string

// The topics.
const (
	Pending Topic = "pending"
	History Topic = "history"
	// Object is what the store holds about one object.
	Object Topic = "object"
	// Verdict is Object together with the daemon's verdict, if a daemon answers.
	Verdict Topic = "verdict"
	// Only a daemon answers these two.
	Plan   Topic = "plan"
	Status Topic = "status"
	// These two are answered from the archive.
	Logs     Topic = "logs"
	Manifest Topic = "manifest"
)

// Request holds kinds as they were typed, because only the daemon knows the kinds of its --kind-file.
type Request struct {
	Topic      Topic
	Kinds      []string
	Namespaces []string
	// Since narrows History.
	Since time.Time
	// Name is set for Object, Verdict, Logs and Manifest, which need exactly one kind and one namespace.
	Name string
	// UID, which may be empty, narrows Logs and Manifest.
	UID    string
	Filter archive.LogFilter
}

// Response is one line of a reply. A list has one Response with a Row or an Entry for each object. A request about one object has a single Response.
// A daemon starts its reply to Pending and Plan with its Status, and ends that to Pending with an Entry for each follower.
// The reply to History starts with HistorySince.
type Response struct {
	Row    *store.Deletion `json:",omitempty"`
	Entry  *report.Entry   `json:",omitempty"`
	Status *report.Status  `json:",omitempty"`

	// Data is the next piece of a log, or a whole manifest.
	Data []byte `json:",omitempty"`
	// Warning is a line for standard error, such as about a kind that a plan may not list.
	Warning string `json:",omitempty"`

	// Kind is the kind as --kinds spells it.
	Kind         string              `json:",omitempty"`
	Pending      *store.Record       `json:",omitempty"`
	Note         *store.Note         `json:",omitempty"`
	Deleted      *store.Deletion     `json:",omitempty"`
	HistorySince time.Time           `json:",omitzero"`
	Explanation  *report.Explanation `json:",omitempty"`
}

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
	// Status leaves out what the store knows.
	Status(ctx context.Context) report.Status
	// Plan sends no request to the API server unless live is set.
	Plan(ctx context.Context, namespaces []string, live bool, log *slog.Logger, visit func(report.Entry)) error
}

func (s *Server) respond(ctx context.Context, request Request, yield func(Response) bool) error {
	if request.Topic == Logs || request.Topic == Manifest {
		return FromArchive(ctx, s.Archive, s.Known, request, yield)
	}
	wanted, err := s.resolve(request.Kinds)
	if err != nil {
		return err
	}
	switch request.Topic {
	case Pending, Plan:
		return s.future(ctx, request, wanted.Names(), yield)
	case Status:
		return s.status(ctx, yield)
	case History:
		start, err := s.historyStart(wanted.Names())
		if err != nil || !yield(Response{HistorySince: start}) {
			return err
		}
		rows, err := s.history(wanted.Names(), request.Since)
		if err != nil {
			return err
		}
		return yieldRows(rows, wanted.Names(), request.Namespaces, yield)
	case Object, Verdict:
		response, err := s.object(ctx, request, wanted)
		if err == nil {
			yield(response)
		}
		return err
	default:
		return fmt.Errorf("this gleaner does not know the request %q", request.Topic)
	}
}

func yieldRows(rows iter.Seq2[store.Deletion, error], names, namespaces []string, yield func(Response) bool) error {
	for row, err := range rows {
		if err != nil {
			return err
		}
		if matches(names, row.Kind) && matches(namespaces, row.Namespace) && !yield(Response{Row: &row}) {
			break
		}
	}
	return nil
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
