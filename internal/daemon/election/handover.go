package election

import (
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A leader that cannot write its store deletes nothing, so it hands the Lease to a standby that could.
// The leader asks by an annotation on the Lease, and a standby whose disk works answers by another. Without
// an answer the leader keeps the Lease, because no other replica could do better.
const (
	askingKey    = "handover.gleaner/from"
	successorKey = "handover.gleaner/to"
)

// Disk says whether this replica could lead.
type Disk struct {
	// Failing reports whether the leader cannot write its store. Works reports whether a standby could write its own.
	Failing, Works func() bool
}

type handover struct {
	disk     Disk
	identity string
	// after is how long the store must have failed before the leader asks.
	after time.Duration
	// agreed receives the identity of the standby that has answered.
	agreed chan string

	mu           sync.Mutex
	failingSince time.Time
}

func holder(lease *coordinationv1.Lease) string {
	if lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

// ask sets or clears the annotations on a Lease that this replica is about to write.
func (h *handover) ask(lease *coordinationv1.Lease) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch failing := holder(lease) == h.identity && h.disk.Failing(); {
	case !failing:
		h.failingSince = time.Time{}
		delete(lease.Annotations, askingKey)
		delete(lease.Annotations, successorKey)
	case h.failingSince.IsZero():
		h.failingSince = time.Now()
	case time.Since(h.failingSince) >= h.after:
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, askingKey, h.identity)
	}
}

// offer returns the Lease with this standby's answer, or nil if it has none to give.
func (h *handover) offer(lease *coordinationv1.Lease) *coordinationv1.Lease {
	asking := lease.Annotations[askingKey]
	if asking == "" || asking == h.identity || asking != holder(lease) || lease.Annotations[successorKey] != "" {
		return nil
	}
	if !h.disk.Works() { // guard: successor-has-a-disk
		return nil
	}
	offer := lease.DeepCopy()
	offer.Annotations[successorKey] = h.identity
	return offer
}

func (h *handover) observe(lease *coordinationv1.Lease) {
	successor := lease.Annotations[successorKey]
	if successor != "" && lease.Annotations[askingKey] == h.identity && h.disk.Failing() {
		select {
		case h.agreed <- successor:
		default:
		}
	}
}
