package admin

import (
	"context"
	"errors"
	"log/slog"

	"gleaner/internal/report"
	"gleaner/store"
)

var errNoDaemon = errors.New("no daemon runs with this store; to ask an installed gleaner, add --release NAMESPACE/NAME")

// warnings sends each line of a log to the command that has asked.
type warnings func(Response) bool

func (yield warnings) Write(line []byte) (int, error) {
	yield(Response{Warning: string(line)})
	return len(line), nil
}

// future answers Pending and Plan.
func (s *Server) future(ctx context.Context, request Request, names []string, yield func(Response) bool) error {
	if s.Daemon != nil {
		status := s.Daemon.Status(ctx)
		if !status.Ready {
			return errors.New("the daemon's caches have not synced yet, so it does not know what is pending; try again, or see its log")
		}
		yield(Response{Status: &status})
	}
	if request.Topic == Pending {
		rows := func(yield func(store.Deletion, error) bool) {
			s.Store.Pending()(func(r store.Record, err error) bool { return yield(store.Deletion{Record: r}, err) })
		}
		if err := yieldRows(rows, names, request.Namespaces, yield); err != nil || s.Daemon == nil {
			return err
		}
	}
	if s.Daemon == nil {
		return errNoDaemon
	}
	return s.Daemon.Plan(ctx, request.Namespaces, request.Topic == Plan, slog.New(slog.NewTextHandler(warnings(yield), nil)), func(e report.Entry) {
		if matches(names, e.Kind) && (request.Topic == Plan || (e.Item.Follows != "" && !e.IsOnlyCounted())) {
			yield(Response{Entry: &e})
		}
	})
}
