package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// The heap may grow by this much between collections, or by leastGCPercent if that is more.
	heapHeadroom   = 16 << 20
	leastGCPercent = 15
)

// tuneGC collects more eagerly as the heap grows. Nearly all of a large heap is caches that
// stay, so Go's default of letting it double would only waste memory. GOGC overrides this.
func tuneGC() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(max(100*heapHeadroom/(live[0].Value.Uint64()+1), leastGCPercent), 100)))
	// Nothing refers to this pointer, so the next collection calls tuneGC again.
	runtime.AddCleanup(new(*int), func(struct{}) { tuneGC() }, struct{}{})
}
