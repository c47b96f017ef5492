package object

import (
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

// ScheduledAt returns the time for which a CronJob scheduled a finished Job. It is known only with a supersededTTL.
func (o *Object) ScheduledAt() time.Time { return o.rare().scheduledAt }

// readScheduledRun links a finished Job to its CronJob, unless somebody has started it by hand.
func (o *Object) readScheduledRun(job *batchv1.Job) {
	cronJob := o.ownerOfKind(kinds.CronJob)
	// kubectl create job --from sets this annotation. A copy of a scheduled Job differs only in who has created it.
	_, isByHand := job.Annotations["cronjob.kubernetes.io/instantiate"]
	isByHand = isByHand || slices.ContainsFunc(job.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, "kubectl") && wroteContainers(entry)
	})
	if cronJob == nil || o.Finish.At.IsZero() {
		return
	}
	at := scheduledTime(job, cronJob.Name)
	if isByHand || at.IsZero() { // guard: superseded-by-hand
		return
	}
	run := Link{Relation: SucceededRunOf, Kind: kinds.CronJob, Name: string(cronJob.UID)}
	if o.Finish.Failed {
		run.Relation = FailedRunOf
	}
	o.setRare().scheduledAt = at
	o.link(run)
}

// scheduledTime falls back on the minutes since the Unix epoch, which end the name of every scheduled Job.
// Before Kubernetes 1.28 there was no annotation.
func scheduledTime(job *batchv1.Job, cronJob string) time.Time {
	if at, err := time.Parse(time.RFC3339, job.Annotations[batchv1.CronJobScheduledTimestampAnnotation]); err == nil {
		return at
	}
	const digits = 8
	suffix, isNamedSo := strings.CutPrefix(job.Name, cronJob+"-")
	if minutes, err := strconv.ParseUint(suffix, 10, 32); err == nil && isNamedSo && len(suffix) == digits {
		return time.Unix(int64(minutes)*60, 0)
	}
	return time.Time{}
}
