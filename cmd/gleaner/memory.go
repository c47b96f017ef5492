package main

import (
	"os"
	"runtime/debug"
)

// gcPercent is low because nearly all of the heap is caches that stay. Go's default of letting it double would only waste memory.
const gcPercent = 25

func tuneGC() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
