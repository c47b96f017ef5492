package archiver

import (
	"fmt"

	"gleaner/internal/object"
)

// Held returns how many workloads stay because their archive has failed, and describes the failure of one of them.
// It may be called on nil.
func (a *Archiver) Held() (count int, example string) {
	if a == nil {
		return 0, ""
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for key, p := range a.requested {
		if p.failure != "" {
			return a.held, key.Kind.Name + " " + key.Path() + ": " + p.failure
		}
	}
	return 0, ""
}

// Obstacle says why a workload waits for its archive. It is empty if the workload does not. It may be called on nil.
func (a *Archiver) Obstacle(key object.Key) string {
	if a == nil {
		return ""
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch p := a.requested[key]; {
	case p != nil && p.failure != "":
		return "its archive is not whole, and will be tried again: " + p.failure
	case p != nil && p.versions >= manyVersions && a.env.Clock.Now().Sub(p.requestedAt) < settledAfter:
		return fmt.Sprintf("it keeps changing, and only a version that has been archived is deleted; "+
			"%d have been so far", p.versions)
	case p == nil || p.archived != nil:
		return ""
	case a.turns.IsParked(key.Namespace):
		return "its archive has yet to be written; archives in its namespace keep failing, " +
			"and are tried only slowly; the log has the errors"
	}
	return "its archive has yet to be written"
}
