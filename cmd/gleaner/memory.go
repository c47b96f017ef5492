package main

import (
	"os"
	"runtime/debug"
)

// gcPercent is low because nearly all of the heap is long-lived caches. Go's default of letting the heap double would only waste memory.
const gcPercent = 25

func tuneGC() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}
