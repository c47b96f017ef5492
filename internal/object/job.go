package object

import (
	"cmp"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/kinds"
)

func (r *Reader) readJob(o *Object, job *batchv1.Job) {
	// A Job that another controller manages may run in another cluster.
	manager := cmp.Or(orZero(job.Spec.ManagedBy), batchv1.JobControllerName)
	running := !orZero(job.Spec.Suspend) && manager == batchv1.JobControllerName
	for _, c := range job.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			continue
		}
		if c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed {
			o.finish(c.LastTransitionTime.Time, c.Type == batchv1.JobFailed)
		}
		running = running && c.Type != batchv1.JobSuccessCriteriaMet && c.Type != batchv1.JobFailureTarget
	}
	r.readTemplateMarks(o, job)
	// TESK runs a task as a Job, whose steps are Jobs without an owner.
	o.link(Link{Relation: StepOf, Kind: kinds.Job, Name: job.Labels["taskmaster-name"]})
	if r.Funnel {
		o.linkFunnelWorker(job.Labels)
	}
	o.HasOwnTTL = job.Spec.TTLSecondsAfterFinished != nil
	if o.Finish != nil {
		if o.HasOwnTTL {
			o.Finish.OwnTTL = secondsTTL(int64(*job.Spec.TTLSecondsAfterFinished), "own TTL")
		}
		if r.SupersededTTL {
			o.readScheduledRun(job)
		}
		return
	}
	if running {
		o.readProgress(job)
	}
	pod := &job.Spec.Template.Spec
	o.link(Link{Relation: Subdomain, Kind: kinds.Service, Name: bounded(pod.Subdomain)}) // guard: subdomain
	isIndexed := orZero(job.Spec.CompletionMode) == batchv1.IndexedCompletion
	o.setMore().needsService = running && pod.Subdomain != "" && isIndexed
	uncounted := orZero(job.Status.UncountedTerminatedPods)
	o.setMore().noPodHasEnded = running && job.Status.Succeeded == 0 && job.Status.Failed == 0 &&
		len(uncounted.Succeeded)+len(uncounted.Failed) == 0
	r.readTemplate(o, &job.Spec.Template)
}

// farFuture leaves room for the longest TTL before the year 9999, which is the last that RFC 3339 can express.
var farFuture = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)

// finish records that the workload has ended. If it reports both outcomes, it counts as failed, at the later time.
func (o *Object) finish(at time.Time, failed bool) {
	// Controllers write the Unix epoch, or the end of the calendar, to mean that a time is not set.
	if at.Unix() <= 0 || at.Unix() >= farFuture.Unix() { // guard: implausible-finish-time
		at = time.Time{}
	}
	if first := o.Finish; first != nil {
		failed = failed || first.Failed
		if first.At.IsZero() || (!at.IsZero() && first.At.After(at)) {
			at = first.At
		}
	}
	o.Finish = &Finish{At: at, Failed: failed}
}
