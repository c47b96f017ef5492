// Package probe is what the command guards compiles into gleaner and its tests. No source file calls it.
package probe

import (
	"os"
	"runtime/debug"
	"slices"
	"strings"
)

// Variable is the environment variable that names the guard to switch off.
const Variable = "GUARD_SWITCHED_OFF"

// Each failure that a test reports starts with one of these tags.
const (
	Assertion = "[assertion]"
	SetUp     = "[set-up]"
)

var switchedOff = os.Getenv(Variable)

// Off reports whether the guard is switched off.
func Off(guard string) bool { return guard == switchedOff }

// OrZero returns the value of a field, or the zero value if the guard is off.
func OrZero[T any](guard string, value T) (zero T) {
	if Off(guard) {
		return zero
	}
	return value
}

// Without returns the list, which lacks its item i if the guard is off.
func Without[S ~[]E, E any](guard string, i int, list S) S {
	if Off(guard) {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// Tag puts a tag in front of the arguments of Error or Fatal. An error that is
// passed on alone says that the test could not go on, and not what it found.
func Tag(args ...any) []any {
	if _, isError := args[0].(error); isError && len(args) == 1 {
		return []any{SetUp, args[0]}
	}
	return append([]any{tagOfCaller()}, args...)
}

// TagFormat puts a tag in front of the format of Errorf or Fatalf.
func TagFormat(format string) string { return tagOfCaller() + " " + format }

func tagOfCaller() string {
	if strings.Contains(string(debug.Stack()), ".must(") {
		return SetUp
	}
	return Assertion
}
