package election

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"gleaner/internal/object"
)

// PauseMark on the Lease stops all deletes.
const PauseMark = "gleaner/paused"

// Paused reports whether the Lease carried PauseMark when it was last seen.
func (e *Election) Paused() bool { return e.paused.Load() }

// leases reads the mark off the elector's own requests, so that a pause costs none. Annotating
// the Lease makes the next renewal conflict, and the elector then reads it.
type leases struct {
	typed.LeaseInterface
	election *Election
}

func (l leases) Leases(string) typed.LeaseInterface { return l }

func (l leases) Get(ctx context.Context, name string, options metav1.GetOptions) (*coordinationv1.Lease, error) {
	return l.observe(l.LeaseInterface.Get(ctx, name, options))
}

func (l leases) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return l.observe(l.LeaseInterface.Create(ctx, lease, options))
}

func (l leases) observe(lease *coordinationv1.Lease, err error) (*coordinationv1.Lease, error) {
	if err != nil {
		return lease, err
	}
	switch paused := object.IsOn(lease, PauseMark); {
	case l.election.paused.Swap(paused) == paused:
	case paused:
		l.election.log.Warn("paused: nothing is deleted until " + PauseMark + " is taken off the Lease")
	default:
		l.election.log.Info("resumed")
	}
	return lease, nil
}
