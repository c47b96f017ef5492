package admin

import (
	"time"
)

func (s *Server) status(yield func(Response) bool) error {
	if s.Daemon == nil {
		return errNoDaemon
	}
	status, now := s.Daemon.Status(), time.Now()
	status.BudgetSpent, status.StoreFailing = s.Store.Spent(), s.Store.Stats().Failing
	for r, err := range s.Store.Pending() {
		switch {
		case err != nil:
			return err
		case now.Before(r.DeleteAt):
			status.Waiting++
		default:
			status.Due++
		}
	}
	yield(Response{Status: &status})
	return nil
}
