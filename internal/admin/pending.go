package admin

import (
	"context"
	"errors"
	"log/slog"

	"gleaner/internal/report"
	"gleaner/store"
)

var errNoDaemon = errors.New(
	"no daemon runs with this store; to ask an installed gleaner, add --release NAMESPACE/NAME")

// PlanLine has one field set. A daemon starts its reply with its Status. The reply to Plan then has an Entry for each
// object. That to Pending has a Row for each pending deletion, and then an Entry for each follower.
type PlanLine struct {
	ending
	Status *report.Status  `json:"Status,omitempty"`
	Row    *store.Deletion `json:"Row,omitempty"`
	Entry  *report.Entry   `json:"Entry,omitempty"`
	// Warning is a line for standard error, such as about a kind that a plan may not list.
	Warning string `json:"Warning,omitempty"`
}

func (s *Server) plan(ctx context.Context, request Request, yield func(PlanLine) bool) error {
	if s.Daemon == nil {
		return errNoDaemon
	}
	if err := s.sendStatus(ctx, yield); err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(warnings(yield), nil))
	return s.Daemon.Plan(ctx, request.Namespaces, true, log, func(e report.Entry) {
		yield(PlanLine{Entry: new(e.WithLabel(request.Label))})
	})
}

func (s *Server) pending(ctx context.Context, request Request, yield func(PlanLine) bool) error {
	wanted, err := s.resolve(request.Kinds)
	if err == nil && s.Daemon != nil {
		err = s.sendStatus(ctx, yield)
	}
	if err != nil {
		return err
	}
	names := wanted.Names()
	for r, err := range s.Store.Pending() {
		isWanted := matches(names, r.Kind) && matches(request.Namespaces, r.Namespace)
		if err != nil || (isWanted && !yield(PlanLine{Row: &store.Deletion{Record: r}})) {
			return err
		}
	}
	if s.Daemon == nil {
		return nil
	}
	log := slog.New(slog.NewTextHandler(warnings(yield), nil))
	return s.Daemon.Plan(ctx, request.Namespaces, false, log, func(e report.Entry) {
		if matches(names, e.Kind) && e.Item.Follows != "" && !e.IsOnlyCounted() {
			yield(PlanLine{Entry: new(e)})
		}
	})
}

func (s *Server) sendStatus(ctx context.Context, yield func(PlanLine) bool) error {
	status := s.Daemon.Status(ctx)
	if !status.Ready {
		return errors.New("the daemon's caches have not synced yet, so it does not know what is pending; " +
			"try again, or see its log")
	}
	yield(PlanLine{Status: &status})
	return nil
}

// warnings sends each line of a log to the command that has asked.
type warnings func(PlanLine) bool

func (yield warnings) Write(line []byte) (int, error) {
	yield(PlanLine{Warning: string(line)})
	return len(line), nil
}
