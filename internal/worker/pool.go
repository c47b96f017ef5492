// Package worker runs the goroutines that take keys from a workqueue.
package worker

import (
	"context"
	"sync"

	"gleaner/internal/object"
	"gleaner/queue"
)

// Pool is a workqueue together with the function that processes its keys.
type Pool struct {
	Name    string
	Queue   *queue.Queue[object.Key]
	Workers int
	Process func(context.Context, object.Key)
}

// Run processes keys until ctx ends, and returns when every worker has stopped. Each worker calls afterKey between two keys.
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
