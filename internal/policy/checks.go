package policy

import (
	"reflect"
	"time"

	"gleaner/internal/object"
)

// Check is a fact behind a verdict that a stale cache could have wrong. Package verify asks the API server for it.
type Check interface{ isCheck() }

// The checks.
type (
	// ParentAbsent requires that the link's target does not exist.
	ParentAbsent struct{ Link object.Link }
	// Unused requires that Use finds no user of Object. If Object is in the verdict's cascade, users in it do not count.
	Unused struct {
		Object   *object.Object
		AnyPhase bool
	}
	// PeersUnchanged requires that the workloads which keepLast or keepAtMost keeps in this one's place are as cached.
	PeersUnchanged struct{ Peers []*object.Object }
	// MembersUnchanged requires that some members of the cascade are as they are cached, or are gone.
	MembersUnchanged struct{ Members []*object.Object }
	// VolumeAbsent requires that the volume which a claim names, and which no cache holds, does not exist.
	VolumeAbsent struct{ Name string }
	// OwnerUnchanged requires that the owner of a Service is as it is cached.
	OwnerUnchanged struct{ Owner *object.Object }
	// AncestorsUnchanged requires that the objects above a Pod exist, and are as they are cached.
	AncestorsUnchanged struct{ Ancestors []*object.Object }
	// OwnerUnmarked requires that an allowed owner which no cache holds does not ask for its workloads to stay.
	OwnerUnmarked struct{ Owner object.Owner }
	// ApplicationOver requires that a driver Pod's SparkApplication has finished or is gone.
	ApplicationOver struct{ Application object.Key }
	// StillStuck requires that a Pod, or all Pods of a Job, are stuck.
	StillStuck struct{}
	// StillStalled requires that only sidecars keep a Job running, and that its work ended no later than EndedAt.
	StillStalled struct{ EndedAt time.Time }
	// ContentsUnmarked requires that Policy.KeptByContent finds nothing in a Namespace, among the objects of any kind.
	ContentsUnmarked struct{ Policy *Policy }
)

func (ParentAbsent) isCheck()       {}
func (Unused) isCheck()             {}
func (PeersUnchanged) isCheck()     {}
func (MembersUnchanged) isCheck()   {}
func (VolumeAbsent) isCheck()       {}
func (OwnerUnchanged) isCheck()     {}
func (AncestorsUnchanged) isCheck() {}
func (OwnerUnmarked) isCheck()      {}
func (ApplicationOver) isCheck()    {}
func (StillStuck) isCheck()         {}
func (StillStalled) isCheck()       {}
func (ContentsUnmarked) isCheck()   {}

// checking adds checks to a pending verdict.
func (v Verdict) checking(checks ...Check) Verdict {
	if v.Pending() {
		v.Checks = append(v.Checks, checks...)
	}
	return v
}

func (v Verdict) checkingAbsenceOf(parents ...object.Link) Verdict {
	for _, l := range parents {
		v = v.checking(ParentAbsent{l})
	}
	return v
}

// SameDeletion reports whether what was prepared and verified for one verdict is all that the other calls for.
func (v Verdict) SameDeletion(other Verdict) bool {
	return v.Action == other.Action && v.Reason == other.Reason && v.Timer == other.Timer && v.Archive == other.Archive &&
		v.Cascade.Covers(other.Cascade) && other.Cascade.Covers(v.Cascade) &&
		reflect.DeepEqual(v.Checks, other.Checks)
}
