package policy

// slice ignores managed markers, because a slice copies its Service's labels.
func (j judgement) slice() Verdict {
	if j.o.Foreign {
		return keep(Foreign, "It is not managed by Kubernetes' EndpointSlice controller.")
	}
	parents := j.parents()
	if service := j.existing(parents); service != nil {
		return Exists(service)
	}
	switch {
	case len(j.o.Owners()) > 0:
		return owned(j.o.Owners()[0])
	case len(parents) == 0:
		return keep(NoServiceLink, "It names no Service, by owner or by label.")
	}
	return j.orphan(ServiceGone, parents, "")
}
