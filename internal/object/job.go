package object

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/duration"
	"gleaner/internal/kinds"
)

func (r *Reader) readJob(o *Object, job *batchv1.Job) {
	// A Job that another controller manages may run in another cluster.
	atWork := !value(job.Spec.Suspend) && cmp.Or(value(job.Spec.ManagedBy), batchv1.JobControllerName) == batchv1.JobControllerName
	for _, c := range job.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			continue
		}
		if c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed {
			o.finish(c.LastTransitionTime.Time, c.Type == batchv1.JobFailed)
		}
		atWork = atWork && c.Type != batchv1.JobSuccessCriteriaMet && c.Type != batchv1.JobFailureTarget
	}
	if r.Funnel {
		o.linkFunnelWorker(job.Labels)
	}
	o.HasOwnTTL = job.Spec.TTLSecondsAfterFinished != nil
	if o.Finish != nil {
		if o.HasOwnTTL {
			o.Finish.OwnTTL = ownTTL(int64(*job.Spec.TTLSecondsAfterFinished))
		}
		return
	}
	pod := &job.Spec.Template.Spec
	o.use(kinds.Service, pod.Subdomain)
	o.NeedsService = atWork && pod.Subdomain != "" && value(job.Spec.CompletionMode) == batchv1.IndexedCompletion
	if slices.ContainsFunc(r.Kinds, func(k *kinds.Kind) bool { return k.Rule == kinds.CompanionRule }) {
		o.readUses(pod)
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
