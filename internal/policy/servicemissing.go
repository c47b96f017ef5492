package policy

import (
	"fmt"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// serviceMissing evaluates an unfinished Indexed Job whose Pods get no DNS names.
// With --missing-service-ttl it deletes the Job even while it runs.
func (e evaluation) serviceMissing() (v Verdict, applies bool) {
	if !e.o.NeedsService() || len(e.o.Owners()) > 0 || !e.facts.Synced(kinds.Service, e.o.Namespace) {
		return Verdict{}, false
	}
	for _, l := range e.o.Links {
		if l.Relation != object.Subdomain || e.facts.Get(e.o.Target(l)) != nil {
			continue
		}
		state := fmt.Sprintf("It has no DNS, since no Service has its subdomain's name %q", l.Name)
		if marks := e.marks(); marks.Managed != "" || marks.TTL.Problem != "" || marks.TTL.Value == duration.Never {
			return keep(ServiceMissing, "%s. Its marks keep gleaner from stopping it.", state), true
		}
		v = e.afterGrace(ServiceMissing, e.MissingServiceTTL, state, e.source("missing-service-ttl"), "")
		return v.checkingAbsenceOf(l), true
	}
	return Verdict{}, false
}
