package object

import (
	"cmp"
	"fmt"
	"time"

	"gleaner/internal/config/duration"
)

// TTL is a time to live that an object may or may not state.
type TTL struct {
	Set   bool
	Value time.Duration
	// Problem says why a TTL that is stated cannot be read.
	Problem string
}

// secondsTTL reads a field such as ttlSecondsAfterFinished, which messages call by the given name.
func secondsTTL(seconds int64, name string) TTL {
	switch {
	case seconds < 0:
		return TTL{Set: true, Problem: fmt.Sprintf("its %s is %d seconds", name, seconds)}
	case seconds >= int64(duration.Never/time.Second):
		return TTL{Set: true, Value: duration.Never}
	}
	return TTL{Set: true, Value: time.Duration(seconds) * time.Second}
}

// longer combines two TTLs that both apply. If either cannot be read, neither can the result.
func longer(a, b TTL) TTL {
	return TTL{Set: a.Set || b.Set, Value: max(a.Value, b.Value), Problem: cmp.Or(a.Problem, b.Problem)}
}
