package object

import "time"

// Finish says how a workload ended.
type Finish struct {
	// At is zero if the workload does not say when it ended.
	At     time.Time
	Failed bool
	Pods   PodPolicy
	OwnTTL TTL
	// Group is nil if the workload is in no group, or if nothing counts workloads.
	Group *Group
	// retention is nil unless the workload's kind has holds or a minTTL that apply to it.
	retention *Retention
}

// Retention is what a finished workload's kind says about keeping it.
type Retention struct {
	// Hold is the message of the first hold that is true, or empty.
	Hold string
	// Alone is set if that hold, and any other, only keeps the workload from going without its owner.
	Alone  bool
	MinTTL TTL
}

// Retention returns what the workload's kind says about keeping it.
func (f *Finish) Retention() Retention { return orZero(f.retention) }

// Group places a workload among the workloads that keepLast and keepAtMost choose from.
type Group struct {
	// Labels are those of Reader.GroupBy that the workload has. Which of them counts depends on the workload's rule.
	Labels []Label
	// Name is the group by the workload's owner or generateName, or empty.
	Name    string
	Created time.Time
}
