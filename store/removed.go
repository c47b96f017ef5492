package store

// kindPod is the Kind in the Ref of a Pod.
const kindPod = "pod"

// Removed sums up entries of the history.
type Removed struct {
	// Objects counts the entries. Pods counts those that are Pods, and the Pods that went with any of them.
	Objects, Pods int
	FreedBytes    int64
}

// Add adds other to r.
func (r *Removed) Add(other Removed) {
	r.Objects, r.Pods, r.FreedBytes = r.Objects+other.Objects, r.Pods+other.Pods, r.FreedBytes+other.FreedBytes
}

// Removed sums up an entry or, for an intent, all the entries that it becomes.
func (d Deletion) Removed() Removed {
	r := Removed{Objects: 1, FreedBytes: d.FreedBytes}
	if d.Pods != nil {
		r.Pods = *d.Pods
	}
	if d.Kind == kindPod {
		r.Pods++
	}
	for _, member := range d.Cascade {
		r.Add(member.Removed())
	}
	return r
}
