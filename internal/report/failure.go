package report

import (
	"fmt"
	"strconv"
	"strings"

	"gleaner/internal/controller/record"
	"gleaner/internal/object"
	"gleaner/store"
)

// Failure says why a workload failed. Programs rely on its JSON field names.
type Failure struct {
	// FailureReason is what the workload's own status gives as the cause.
	FailureReason string `json:"failureReason,omitempty"`
	// Exit is nil if no failed Pod is known.
	Exit *store.Exit `json:"exit,omitempty"`
}

// NewFailure converts what the caches or the archive know.
func NewFailure(f object.Failure) Failure { return Failure{f.Reason, record.Exit(f)} }

// Brief is for a table. It is empty if nothing is known.
func (f Failure) Brief() string { return f.describe(false) }

// Sentence is for a workload that is known to have failed.
func (f Failure) Sentence() string {
	switch {
	case f.Exit != nil:
		return f.describe(true) + "."
	case f.FailureReason == "":
		return "It gives no reason, and no failed Pod of it is known."
	}
	return strings.TrimSuffix(f.FailureReason, ".") + ". No failed Pod of it is known, so neither is the container."
}

func (f Failure) describe(withPod bool) string {
	if f.Exit == nil {
		return f.FailureReason
	}
	e := *f.Exit
	var parts []string
	// A Pod's own reason is that of its container, unless something ended the whole Pod.
	if f.FailureReason != "" && f.FailureReason != e.Reason {
		parts = append(parts, f.FailureReason)
	}
	if e.PodReason != "" && e.PodReason != f.FailureReason {
		parts = append(parts, "Pod "+e.PodReason)
	}
	if e.Container != "" {
		text := fmt.Sprintf("container %s exited with %d", e.Container, e.ExitCode)
		parts = append(parts, text+either(e.Reason == "", "", " ("+e.Reason+")"))
	}
	return strings.Join(parts, ": ") + either(withPod && e.Pod != "", ", in pod/"+e.Pod, "")
}

// exitHeader names the cells of exitCells.
var exitHeader = []string{"pod", "podReason", "container", "exitCode", "exitReason"}

func (f Failure) exitCells() []string {
	if f.Exit == nil {
		return make([]string, len(exitHeader))
	}
	e := f.Exit
	code := either(e.Container == "", "", strconv.Itoa(int(e.ExitCode)))
	return []string{e.Pod, e.PodReason, e.Container, code, e.Reason}
}
