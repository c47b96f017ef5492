package admin

import "context"

// LeaderAnswers reports whether a running leader holds a store. A command that reads the file locks it too.
func LeaderAnswers(ctx context.Context, storePath string) bool {
	leader, err := dial(ctx, socketPath(storePath))
	if err == nil {
		_ = leader.Close()
	}
	return err == nil
}
