package daemon

import (
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Nearly all of the heap is long-lived caches, so Go's default of letting it double between two collections would only
// waste memory. It may grow by minGCPercent instead. So that a small heap is not collected all the time, it may always
// grow by minHeadroom.
const (
	minGCPercent = 6
	minHeadroom  = 16 << 20
)

// followHeap sets the collector's target for the present heap, and does so again after the next collection.
func followHeap(last int) {
	// Go's smallest target is 4 MiB for each 100 percent.
	const smallestHeap = 4 << 20
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	live := max(int64(sample[0].Value.Uint64()), smallestHeap)
	percent := max(minGCPercent, int(100*minHeadroom/live))
	if percent != last {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), followHeap, percent)
}

// tuneGC leaves GOGC and GOMEMLIMIT alone if they are set.
func tuneGC(log *slog.Logger) {
	if os.Getenv("GOGC") == "" {
		followHeap(0)
	}
	// Near the container's limit, Go then collects more often. The rest of the limit is for the executable and the
	// store's pages.
	if limit, err := memlimit.Set(memlimit.WithRatio(0.9)); err != nil {
		log.Debug("cannot read the cgroup's memory limit", "error", err)
	} else {
		log.Debug("the heap has a soft limit", "bytes", limit)
	}
}
