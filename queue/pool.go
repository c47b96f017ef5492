package queue

import (
	"context"
	"sync"

	"gleaner/internal/object"
)

// Pool is a Queue together with the workers that process its keys.
type Pool struct {
	Name    string
	Queue   *Queue
	Workers int
	Process func(context.Context, object.Key)
}

// Run processes keys until ctx ends, and returns when every worker has stopped. A worker calls afterKey after each key.
func (p Pool) Run(ctx context.Context, afterKey func()) {
	var running sync.WaitGroup
	process := func(key object.Key) { p.Process(ctx, key) }
	for range p.Workers {
		running.Go(func() {
			for ctx.Err() == nil && p.Queue.Next(process) {
				afterKey()
			}
		})
	}
	p.Queue.Run(ctx)
	running.Wait()
}
