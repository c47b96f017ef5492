package admin

import "context"

func (s *Server) status(ctx context.Context, yield func(Response) bool) error {
	if s.Daemon == nil {
		return errNoDaemon
	}
	status := s.Daemon.Status(ctx)
	status.BudgetSpent, status.StoreFailing = s.Store.Spent(), s.Store.Stats().Failing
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
	yield(Response{Status: &status})
	return nil
}
