package election

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"gleaner/internal/object"
)

// PauseMark is the annotation on the Lease that stops all deletes.
const PauseMark = "gleaner/paused"

// Paused reports whether the Lease had PauseMark when it was last read.
func (e *Election) Paused() bool { return e.paused.Load() }

// pauseObserver wraps the elector's Lease client and looks for PauseMark in the responses, so pausing needs
// no extra requests. Annotating the Lease makes the next renewal conflict, and the elector then reads the Lease.
type pauseObserver struct {
	typed.LeaseInterface
	election *Election
}

func (l pauseObserver) Leases(string) typed.LeaseInterface { return l }

func (l pauseObserver) Get(ctx context.Context, name string, options metav1.GetOptions) (*coordinationv1.Lease, error) {
	return l.observe(l.LeaseInterface.Get(ctx, name, options))
}

func (l pauseObserver) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return l.observe(l.LeaseInterface.Create(ctx, lease, options))
}

func (l pauseObserver) observe(lease *coordinationv1.Lease, err error) (*coordinationv1.Lease, error) {
	if err != nil {
		return lease, err
	}
	paused := object.IsOn(lease, PauseMark)
	wasPaused := l.election.paused.Swap(paused)
	switch {
	case paused == wasPaused:
		// Only a change is logged.
	case paused:
		l.election.log.Warn("paused: nothing is deleted until " + PauseMark + " is removed from the Lease")
	default:
		l.election.log.Info("resumed")
	}
	return lease, nil
}
