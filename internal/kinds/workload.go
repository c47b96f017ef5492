package kinds

import (
	"slices"
	"strings"
	"time"

	"gleaner/internal/kinds/expression"
)

// Workload says how to read the status of a custom resource that runs to an end.
type Workload struct {
	Succeeded, Failed Test
	// FinishTime, if it is not set, is the lastTransitionTime of the condition that is true.
	FinishTime Source
	// OwnTTL is the TTL after which the workload's own controller deletes it.
	OwnTTL Source
	// MinTTLs say how long the object's author wants it to stay. The longest applies.
	MinTTLs []Source
	Holds   []Hold
	// CleanPodPolicy holds the fields with such a policy.
	// Any of them can keep the Pods, but only the first can have Services deleted.
	CleanPodPolicy []Path
}

// Path leads to a field, as in status.state.phase. It is nil if the entry names no such field.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

func (p Path) isInAnObject() bool {
	return slices.Contains([]string{"metadata", "spec", "status"}, strings.ToLower(p[0]))
}

// Source says where a value comes from. At most one of its fields is set.
type Source struct {
	Field    Path
	CEL      *expression.Expression
	Constant *time.Duration
}

// IsSet reports whether the entry gives the value at all.
func (s Source) IsSet() bool { return s.Field != nil || s.CEL != nil || s.Constant != nil }

// Test has exactly one of three forms. It passes if Condition is True, if Field has one of Values, or if CEL is true.
type Test struct {
	Condition string
	Field     Path
	Values    []string
	CEL       *expression.Expression
	// OnlyIf is a second test of success. A workload that passes only the first test has failed.
	OnlyIf *Test
}

// Hold keeps a finished workload for as long as CEL is true. Message says why.
type Hold struct {
	CEL     *expression.Expression
	Message string
	// Alone is set if the hold only keeps the workload from going without its owner.
	Alone bool
}

// Tests returns every test of whether the workload has succeeded or failed.
func (w *Workload) Tests() []Test {
	if w.Succeeded.OnlyIf != nil {
		return []Test{w.Succeeded, *w.Succeeded.OnlyIf, w.Failed}
	}
	return []Test{w.Succeeded, w.Failed}
}

func (w *Workload) expressions() []*expression.Expression {
	if w == nil {
		return nil
	}
	var all []*expression.Expression
	for _, test := range w.Tests() {
		all = append(all, test.CEL)
	}
	for _, source := range append([]Source{w.FinishTime, w.OwnTTL}, w.MinTTLs...) {
		all = append(all, source.CEL)
	}
	for _, hold := range w.Holds {
		all = append(all, hold.CEL)
	}
	return slices.DeleteFunc(all, func(e *expression.Expression) bool { return e == nil })
}

// Pods says which Pods are a workload's. Those that it owns, directly or through Jobs and other Pods, always are.
type Pods struct {
	// Labels find the Pods that the workload owns through other kinds.
	Labels []PodLabel
}

// PodLabel stands for the Pods whose label Key has the value of one of the workload's fields.
type PodLabel struct {
	Key   string
	Value Path
}
