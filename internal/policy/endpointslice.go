package policy

// endpointSlice ignores managed markers, because an EndpointSlice copies its Service's labels.
func (e evaluation) endpointSlice() Verdict {
	if e.o.Foreign { // guard: foreign-slice
		return keep(Foreign, "It is not managed by Kubernetes' EndpointSlice controller.")
	}
	parents := e.parents()
	if service := e.existing(parents...); service != nil {
		return Exists(service)
	}
	switch {
	case len(e.o.Owners()) > 0:
		return owned(e.o.Owners()[0])
	case len(parents) == 0:
		return keep(NoServiceLink, "It names no Service, by owner or by label.")
	}
	return e.orphan(ServiceGone, parents, "")
}
