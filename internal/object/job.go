package object

import (
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/duration"
	"gleaner/internal/kinds"
)

func (o *Object) readJob(job *batchv1.Job) {
	for _, c := range job.Status.Conditions {
		if c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) {
			o.finish(c.LastTransitionTime.Time, c.Type == batchv1.JobFailed)
		}
	}
	o.HasOwnTTL = job.Spec.TTLSecondsAfterFinished != nil
	if o.Finish == nil {
		o.link(Link{Relation: Uses, Kind: kinds.Service, Name: job.Spec.Template.Spec.Subdomain})
	} else if ttl := job.Spec.TTLSecondsAfterFinished; ttl != nil {
		o.Finish.OwnTTL = ownTTL(int64(*ttl))
	}
}

// finish records an ending. A workload that reports two counts as failed, at the later time.
func (o *Object) finish(at time.Time, failed bool) {
	if first := o.Finish; first != nil {
		failed = failed || first.Failed
		if first.At.IsZero() || (!at.IsZero() && first.At.After(at)) {
			at = first.At
		}
	}
	o.Finish = &Finish{At: at, Failed: failed}
}

func ownTTL(seconds int64) TTL {
	switch {
	case seconds < 0:
		return TTL{Set: true, Problem: fmt.Sprintf("its own TTL is %d seconds", seconds)}
	case seconds >= int64(duration.Never/time.Second):
		return TTL{Set: true, Value: duration.Never}
	}
	return TTL{Set: true, Value: time.Duration(seconds) * time.Second}
}
