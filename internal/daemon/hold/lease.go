package hold

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These keys must not start with gleaner, because such a key on a Lease is a pause.
const (
	lastRunKey = "policy.gleaner/last-run"
	heldKey    = "policy.gleaner/held"
	sinceKey   = "policy.gleaner/held-since"
	untilKey   = "policy.gleaner/held-until"
)

// Read returns the record on a Lease. A time that cannot be read is zero, which starts the hold again.
func Read(lease *metav1.ObjectMeta) Record {
	r := Record{LastRun: lease.Annotations[lastRunKey], Held: lease.Annotations[heldKey]}
	r.Since, _ = time.Parse(time.RFC3339, lease.Annotations[sinceKey])
	r.Until, _ = time.Parse(time.RFC3339, lease.Annotations[untilKey])
	return r
}

// Write puts a record on a Lease.
func Write(lease *metav1.ObjectMeta, r Record) {
	for key, value := range Annotations(r) {
		if value == nil {
			delete(lease.Annotations, key)
		} else {
			metav1.SetMetaDataAnnotation(lease, key, *value)
		}
	}
}

// Annotations returns a record as a merge patch has it, with nil for each key that must go.
func Annotations(r Record) map[string]*string {
	values := map[string]*string{lastRunKey: nil, heldKey: nil, sinceKey: nil, untilKey: nil}
	if r.LastRun != "" {
		values[lastRunKey] = &r.LastRun
	}
	if r.Held != "" {
		values[heldKey], values[sinceKey] = &r.Held, new(r.Since.Format(time.RFC3339))
		values[untilKey] = new(r.Until.Format(time.RFC3339))
	}
	return values
}
