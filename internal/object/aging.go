package object

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
)

// The annotations by which a CI runner shows that it still counts on a Pod.
const (
	gitLabTimeout  = "job.runner.gitlab.com/timeout"
	jenkinsRefresh = "kubernetes.jenkins.io/last-refresh"
)

// Aging says from when an object's age counts.
type Aging struct {
	// Start is the object's creation or, for a workload, its start or its last renewal.
	// It is zero for a workload that waits in a queue, or for a node.
	Start time.Time
	// Deadline is the time until which an unfinished Pod or Job says that it may run, or zero.
	Deadline time.Time
	// Problem says why a deadline or a renewal cannot be read.
	Problem string
	// Foreseen is what the kind of an unfinished custom workload would say about keeping it, if it ended now.
	Foreseen Retention
}

// Aging is known of a workload only if it may expire, has gleaner/max-age, or is a Job's Pod with a deadline.
func (o *Object) Aging() Aging {
	if !o.Kind.IsWorkload() {
		return Aging{Start: o.Created()}
	}
	return orZero(o.rare().aging)
}

// Reaches returns when the object is older than maxAge and past its deadline. It is zero if that is not known.
func (a Aging) Reaches(maxAge time.Duration) time.Time {
	if a.Start.IsZero() || a.Problem != "" || maxAge == duration.Never { // guard: age-counts-from-start
		return time.Time{}
	}
	at := a.Start.Add(maxAge)
	if a.Deadline.After(at) { // guard: age-waits-for-deadline
		at = a.Deadline
	}
	return at.UTC()
}

// mayExpire is true of an object of an enabled kind that has a mark to expire, or that a rule with a maxAge may match.
func (r *Reader) mayExpire(o *Object) bool {
	may := o.Marks().Expire
	for i, rule := range r.Rules {
		may = may || (rule.HasMaxAge && o.Matches.Has(i) && len(o.Owners()) == 0)
	}
	return may && r.Kinds.Has(o.Kind)
}

func (r *Reader) readAging(o *Object, raw runtime.Object) {
	mayExpire := r.mayExpire(o)
	if mayExpire {
		o.OnlyEvidence = false
	}
	isWanted := mayExpire || o.Marks().Expire
	var a Aging
	switch raw := raw.(type) {
	case *corev1.Pod:
		a.Start = orZero(raw.Status.StartTime).Time
		if o.Finish == nil {
			a.readLimits(raw.Spec.ActiveDeadlineSeconds, raw.Annotations)
		}
		// Such a Pod also puts off the expiry of its Job.
		hasLimits := a != Aging{Start: orZero(raw.Status.StartTime).Time}
		isWanted = isWanted || (hasLimits && o.ownerOfKind(kinds.Job) != nil)
	case *batchv1.Job:
		a.Start = jobStart(raw, o.Marks().Expire)
		if o.Finish == nil {
			a.readLimits(raw.Spec.ActiveDeadlineSeconds, nil)
		}
	case *unstructured.Unstructured:
		if isWanted && o.Kind.Workload != nil {
			a.Start, a.Foreseen = content(raw.Object).start(o.Created()), o.foreseenRetention(raw.Object)
		}
	}
	if isWanted && a != (Aging{}) {
		o.setRare().aging = new(a)
	}
}

// readLimits reads the deadlines, which count from the start, and then the renewal, which takes the start's place.
func (a *Aging) readLimits(deadlineSeconds *int64, annotations map[string]string) {
	if a.Start.IsZero() {
		return
	}
	limit := secondsTTL(orZero(deadlineSeconds), "activeDeadlineSeconds").Value
	if text, found := annotations[gitLabTimeout]; found {
		timeout, err := duration.Parse(text)
		if limit = max(limit, timeout); err != nil {
			a.Problem = fmt.Sprintf("%s is %.40q: %v", gitLabTimeout, text, err)
		}
	}
	if limit > 0 {
		a.Deadline = a.Start.Add(limit)
	}
	if text, found := annotations[jenkinsRefresh]; found {
		milliseconds, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil || milliseconds > farFuture.UnixMilli() {
			a.Problem = fmt.Sprintf("%s is %.40q, not a time in milliseconds", jenkinsRefresh, text)
		} else if renewed := time.UnixMilli(milliseconds); renewed.After(a.Start) { // guard: age-counts-from-renewal
			a.Start = renewed
		}
	}
}

// jobStart is zero until the Job controller has seen a resumed Job, because only then does it set the start anew.
func jobStart(job *batchv1.Job, isMarked bool) time.Time {
	isSuspended := orZero(job.Spec.Suspend)
	for _, c := range job.Status.Conditions {
		isSuspended = isSuspended || (c.Type == batchv1.JobSuspended && c.Status == corev1.ConditionTrue)
	}
	switch {
	case isSuspended: // guard: suspended-job-has-no-age
		return time.Time{}
	case job.Status.StartTime == nil && isMarked && job.Generation <= 1 && job.Spec.ManagedBy == nil:
		// It has never been in a queue, so it starts as it is created, and its author has asked for this limit.
		return job.CreationTimestamp.Time
	}
	return orZero(job.Status.StartTime).Time
}

// start returns the latest sign of a custom workload's start. Operators name these fields much as a Job does.
func (c content) start(created time.Time) time.Time {
	isSuspended, resumedAt := c.condition("Suspended")
	for _, path := range []kinds.Path{{"spec", "suspend"}, {"spec", "runPolicy", "suspend"}} {
		isSuspended = isSuspended || c.field(path) == true
	}
	// Tekton's runs wait with a status of PipelineRunPending or TaskRunPending.
	if isSuspended || strings.HasSuffix(Text(c, kinds.Path{"spec", "status"}), "Pending") {
		return time.Time{}
	}
	start := created
	for _, at := range []time.Time{
		resumedAt, parseTime(c.field(kinds.Path{"status", "startTime"})), parseTime(c.field(kinds.Path{"status", "startedAt"})),
	} {
		if at.After(start) {
			start = at
		}
	}
	return start
}

// foreseenRetention passes over the expressions that fail, because they may well read what only a finished object has.
func (o *Object) foreseenRetention(c content) (r Retention) {
	if o.Finish != nil {
		return r
	}
	for _, hold := range o.Kind.Workload.Holds {
		if holds, _ := hold.CEL.Bool(c); holds && r.Hold == "" {
			r.Hold = hold.Message
		}
	}
	for _, source := range o.Kind.Workload.MinTTLs {
		ttl, _ := c.ttl(source, "minTTL")
		r.MinTTL = longer(r.MinTTL, ttl)
	}
	if o.more().willKeepPods {
		r.MinTTL = TTL{Set: true, Value: duration.Never}
	}
	return r
}
