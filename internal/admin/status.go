package admin

import (
	"context"

	"gleaner/internal/report"
)

// StatusLine is the reply to Status.
type StatusLine struct {
	ending
	Status report.Status `json:"Status"`
}

func (s *Server) status(ctx context.Context, _ Request, yield func(StatusLine) bool) error {
	if s.Daemon == nil {
		return errNoDaemon
	}
	status := s.Daemon.Status(ctx)
	status.BudgetSpent = s.Store.Spent()
	for r, err := range s.Store.Pending() {
		switch {
		case err != nil:
			return err
		case status.Now.Before(r.DeleteAt):
			status.Waiting++
		default:
			status.Due++
		}
	}
	yield(StatusLine{Status: status})
	return nil
}
