package archiver

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// locks has a lock for each object. A fixed set of locks would let one Node that hangs hold up the Pods of others.
type locks struct{ held sync.Map }

func (l *locks) lock(ctx context.Context, uid types.UID) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		other, isHeld := l.held.LoadOrStore(uid, released)
		if !isHeld {
			return func() {
				l.held.Delete(uid)
				close(released)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
