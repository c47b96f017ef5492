package main

import (
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// gcPercent is low because nearly all of the heap is long-lived caches. Go's default of letting the heap double would only waste memory.
const gcPercent = 25

// tuneGC leaves GOGC and GOMEMLIMIT alone if they are set.
func tuneGC(log *slog.Logger) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// Near the container's limit, Go then collects more often. The rest of the limit is for the executable and the store's pages.
	if limit, err := memlimit.Set(memlimit.WithRatio(0.9)); err != nil {
		log.Debug("cannot read the cgroup's memory limit", "error", err)
	} else {
		log.Debug("the heap has a soft limit", "bytes", limit)
	}
}
