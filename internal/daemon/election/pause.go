package election

import (
	"log/slog"
	"slices"
	"strings"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/object"
)

// Paused reports whether the Lease asked for a pause when it was last read.
func (e *Election) Paused() bool {
	e.pause.mu.Lock()
	defer e.pause.mu.Unlock()
	return e.pause.keys != nil
}

// pause follows the marks on the Lease. Only removing a mark from the Lease that has it ends a pause.
type pause struct {
	log *slog.Logger

	mu sync.Mutex
	// keys are the marks that ask for the pause, and lease is the UID of the Lease that has them.
	// keys is nil if there is no pause.
	keys  []string
	lease types.UID
}

// PauseKeys counts any key that looks like gleaner's, such as gleaner/pause.
// Whoever set one on the Lease meant to stop gleaner.
func PauseKeys(lease *coordinationv1.Lease) (keys []string) {
	for _, key := range slices.Compact(object.AddressedToGleaner(lease)) {
		if object.IsOn(lease, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (p *pause) observe(lease *coordinationv1.Lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	keys := PauseKeys(lease)
	if keys == nil && p.keys != nil && lease.UID != p.lease { // guard: pause-outlives-lease
		return
	}
	switch marks := strings.Join(keys, " and "); {
	case slices.Equal(keys, p.keys):
		// Only a change is logged.
	case keys == nil:
		p.log.Info("resumed")
	case strings.EqualFold(marks, object.PauseMark):
		p.log.Warn("paused: nothing is deleted until " + marks + " is removed from the Lease")
	default:
		p.log.Warn("paused: the Lease has a key that looks like "+object.PauseMark+
			"; nothing is deleted until it is removed from the Lease", "keys", marks)
	}
	p.keys, p.lease = keys, lease.UID
}

// carryOver marks a Lease that has replaced one which was deleted during a pause.
func (p *pause) carryOver(lease *coordinationv1.Lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.keys != nil && lease.UID != p.lease && PauseKeys(lease) == nil {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, object.PauseMark, "true")
		p.log.Warn("paused: the Lease was deleted during a pause, so the new one is paused too; " +
			"to resume, remove " + object.PauseMark + " from it")
	}
}
