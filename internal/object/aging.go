package object

import (
	"fmt"
	"regexp"
	"slices"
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
	// Start is the object's creation or, for a workload, its start. It is zero for one that waits in a queue.
	Start time.Time
	// IsSuspended is whether a custom workload that may expire is suspended, or waits in a queue.
	IsSuspended bool
	// Renewed is when a Pod's runner last showed that it counts on the Pod, or zero.
	Renewed time.Time
	// Deadline is the time until which a workload says that it may run, or zero.
	Deadline time.Time
	// Problem says why a deadline or a renewal cannot be read.
	Problem string
	// Foreseen is what the kind of an unfinished custom workload would say about keeping it, if it ended now.
	Foreseen Retention
}

// Aging is known of a workload only if it may expire, or could put off the expiry of something above it.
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
	return a.NotBefore(a.Start.Add(maxAge), maxAge)
}

// NotBefore puts a time off until maxAge after the last renewal, and until the deadline.
func (a Aging) NotBefore(at time.Time, maxAge time.Duration) time.Time {
	if renewed := a.Renewed.Add(maxAge); renewed.After(at) { // guard: age-counts-from-renewal
		at = renewed
	}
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

// mayBeEnded is true of an unfinished workload that would go along if its owner or its Namespace expired.
func (r *Reader) mayBeEnded(o *Object) bool {
	return o.Finish == nil && (len(o.Owners()) > 0 || r.Kinds.Has(kinds.Namespace))
}

func (r *Reader) readAging(o *Object, raw runtime.Object) {
	mayExpire := r.mayExpire(o)
	// A Pod that has lost its mark still needs a verdict, to have its notice withdrawn.
	if mayExpire || (o.Kind == kinds.Pod && o.more().announcement != nil) {
		o.OnlyEvidence = false
	}
	hasAge := mayExpire || o.Marks().Expire
	if !hasAge && !r.mayBeEnded(o) {
		return
	}
	var a Aging
	switch raw := raw.(type) {
	case *corev1.Pod:
		a.Start = orZero(raw.Status.StartTime).Time
		a.readLimits(raw.Spec.ActiveDeadlineSeconds, raw.Annotations)
	case *batchv1.Job:
		a.Start = jobStart(raw, o.Marks().Expire)
		a.readLimits(raw.Spec.ActiveDeadlineSeconds, nil)
	case *unstructured.Unstructured:
		if o.Kind.Workload != nil {
			a.Start, a.Foreseen = content(raw.Object).start(o.Created()), o.foreseenRetention(raw.Object)
			a.IsSuspended = mayExpire && o.Finish == nil && a.Start.IsZero()
			a.readLimits(new(content(raw.Object).deadlineSeconds()), nil) // guard: custom-deadline
		}
	}
	// Most running Pods show no more than a start, which only their own expiry would need.
	if a != (Aging{Start: a.Start}) || (hasAge && !a.Start.IsZero()) {
		o.setRare().aging = new(a)
	}
}

// readLimits reads the deadlines, which count from the start, and the renewal.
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
		} else {
			a.Renewed = time.UnixMilli(milliseconds)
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

// deadlineSeconds looks where RayJobs, Argo and Kubeflow have activeDeadlineSeconds.
func (c content) deadlineSeconds() (longest int64) {
	for _, path := range []kinds.Path{{"spec"}, {"spec", "runPolicy"}, {"status", "storedWorkflowTemplateSpec"}} {
		seconds, _ := c.field(append(path, "activeDeadlineSeconds")).(int64)
		longest = max(longest, seconds)
	}
	return longest
}

// waitingState matches how Tekton, Argo, Volcano, KubeRay and Spark's operator show a run that waits.
// Volcano can resume an aborted one.
var waitingState = regexp.MustCompile(`(?i)pending$|^(aborted|suspended|resuming)$`)

var statePaths = []kinds.Path{
	{"spec", "status"}, {"status", "phase"}, {"status", "state", "phase"}, {"status", "jobDeploymentStatus"},
	{"status", "applicationState", "state"},
}

// start returns the latest sign of a custom workload's start. Operators name these fields much as a Job does.
func (c content) start(created time.Time) time.Time {
	isSuspended, resumedAt := c.condition("Suspended")
	for _, path := range []kinds.Path{{"spec", "suspend"}, {"spec", "runPolicy", "suspend"}} {
		isSuspended = isSuspended || c.field(path) == true
	}
	for _, path := range statePaths {
		isSuspended = isSuspended || waitingState.MatchString(Text(c, path))
	}
	// A Workflow is Running while one of its steps waits for an approval.
	steps, _ := c.field(kinds.Path{"status", "nodes"}).(map[string]any)
	for _, step := range steps {
		step, _ := step.(map[string]any)
		isSuspended = isSuspended || (step["type"] == "Suspend" && step["phase"] == "Running")
	}
	if isSuspended { // guard: queued-workload-has-no-age
		return time.Time{}
	}
	signs := []time.Time{created, resumedAt}
	for _, path := range []kinds.Path{
		{"startTime"}, {"startedAt"}, {"state", "lastTransitionTime"}, {"lastSubmissionAttemptTime"},
	} {
		signs = append(signs, parseTime(c.field(append(kinds.Path{"status"}, path...))))
	}
	return slices.MaxFunc(signs, time.Time.Compare)
}

// foreseenRetention passes over the expressions that fail, because they may well read what only a finished object has.
func (o *Object) foreseenRetention(c content) (r Retention) {
	if o.Finish != nil {
		return r
	}
	for _, hold := range o.Kind.Workload.Holds {
		if holds, _ := hold.CEL.Bool(c); holds && (r.Hold == "" || r.Alone) {
			r.Hold, r.Alone = hold.Message, hold.Alone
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
