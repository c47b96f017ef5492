package election

import (
	"context"

	v1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typed "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"gleaner/internal/daemon/hold"
)

// leases wraps the elector's Lease client, and reads and writes the Lease's annotations along with the elector's own
// requests. A new annotation makes the leader's next renewal conflict, and the elector then reads the Lease.
type leases struct {
	typed.LeaseInterface
	pause    *pause
	handover *handover
	release  Release
	hold     *hold.Hold
}

func (l leases) Leases(string) typed.LeaseInterface { return l }

func (l leases) Get(ctx context.Context, name string, options metav1.GetOptions) (*v1.Lease, error) {
	lease, err := l.observe(l.LeaseInterface.Get(ctx, name, options))
	if err != nil {
		return lease, err
	}
	l.hold.Saw(hold.Read(&lease.ObjectMeta))
	if offer := l.handover.offer(lease); offer != nil {
		// If the offer conflicts with a renewal, it is made again after the next read.
		_, _ = l.LeaseInterface.Update(ctx, offer, metav1.UpdateOptions{})
	}
	return lease, nil
}

func (l leases) Create(ctx context.Context, lease *v1.Lease, options metav1.CreateOptions) (*v1.Lease, error) {
	return l.written(l.LeaseInterface.Create(ctx, l.annotate(lease), options))
}

func (l leases) Update(ctx context.Context, lease *v1.Lease, options metav1.UpdateOptions) (*v1.Lease, error) {
	return l.written(l.LeaseInterface.Update(ctx, l.annotate(lease), options))
}

func (l leases) annotate(lease *v1.Lease) *v1.Lease {
	lease = lease.DeepCopy()
	l.pause.carryOver(lease)
	l.handover.ask(lease)
	l.release.publish(&lease.ObjectMeta)
	hold.Write(&lease.ObjectMeta, l.hold.Next(hold.Read(&lease.ObjectMeta), PauseKeys(lease) != nil))
	return lease
}

func (l leases) written(lease *v1.Lease, err error) (*v1.Lease, error) {
	// The pause comes first, so that no DELETE can slip in between the two.
	if lease, err = l.observe(lease, err); err == nil {
		l.hold.Wrote(hold.Read(&lease.ObjectMeta))
	}
	return lease, err
}

func (l leases) observe(lease *v1.Lease, err error) (*v1.Lease, error) {
	if err == nil {
		l.pause.observe(lease)
		l.handover.observe(lease)
	}
	return lease, err
}
