package object

import (
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/kinds"
)

// This file reads what shows that only sidecars keep a Job running.

// DefaultSidecars are the proxies and agents that have nothing left to do once the work is done. An uploader has.
// A name that ends in an asterisk is a prefix.
func DefaultSidecars() []string { return slices.Clone(defaultSidecars) }

var defaultSidecars = []string{
	"istio-proxy", "linkerd-proxy", "linkerd-debug", "consul-dataplane", "kuma-sidecar", "daprd", "vault-agent",
	"cloud-sql-proxy", "cloudsql-proxy", "csql-*",
}

func (r *Reader) isSidecar(container string) bool {
	fits := func(name string) bool { return GlobMatches(name, container) }
	return slices.ContainsFunc(defaultSidecars, fits) || slices.ContainsFunc(r.Sidecars, fits)
}

// Work says how the work of a Pod ended, if only sidecars keep that Pod running.
type Work struct {
	EndedAt time.Time
	// Index is the Pod's completion index in an Indexed Job.
	Index int
}

// EndedWork is nil unless the object is a Job's Pod that only sidecars keep running.
func (o *Object) EndedWork() *Work { return o.rare().work }

func (r *Reader) readWork(o *Object, pod *corev1.Pod) {
	job := o.ownerOfKind(kinds.Job)
	if job == nil || pod.Status.Phase != corev1.PodRunning || o.Terminating || isDisrupted(pod) {
		return
	}
	endedAt := r.endOfWork(pod)
	if endedAt.IsZero() {
		return
	}
	index, err := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
	if err != nil {
		index = -1
	}
	o.setRare().work = &Work{EndedAt: endedAt, Index: index}
	o.link(Link{Relation: Stalls, Kind: kinds.Job, Name: job.Name})
}

// endOfWork is zero unless some sidecar is still there, and all other containers have exited with 0 for good.
func (r *Reader) endOfWork(pod *corev1.Pod) (endedAt time.Time) {
	states := map[string]corev1.ContainerState{}
	for _, c := range allContainers(&pod.Status) {
		states[c.Name] = c.State
	}
	// Somebody may be at work in a container of kubectl debug.
	for _, c := range pod.Spec.EphemeralContainers {
		if states[c.Name].Terminated == nil { // guard: sidecar-debugger
			return time.Time{}
		}
	}
	var hasWorked, isStalled bool
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		end, isInit := states[c.Name].Terminated, i < len(pod.Spec.InitContainers)
		if r.isSidecar(c.Name) {
			// The kubelet itself stops a sidecar that is an init container.
			isStalled = isStalled || (end == nil && !isInit)
			continue
		}
		mayRestart := orZero(c.RestartPolicy) == corev1.ContainerRestartPolicyAlways || len(c.RestartPolicyRules) > 0
		hasSucceeded := end != nil && end.ExitCode == 0 && end.FinishedAt.Unix() > 0 && !mayRestart
		if !hasSucceeded { // guard: sidecar-all-exited
			return time.Time{}
		}
		if hasWorked = hasWorked || !isInit; orZero(end).FinishedAt.After(endedAt) {
			endedAt = end.FinishedAt.Time
		}
	}
	if !hasWorked || !isStalled { // guard: sidecar-real-work
		return time.Time{}
	}
	return endedAt
}

// Progress is how far a running Job has come.
type Progress struct {
	// Missing is how many more Pods must succeed, and Active is how many Pods the Job controller counts as running.
	Missing, Active int
	// OwnTTL is the Job's ttlSecondsAfterFinished.
	OwnTTL    TTL
	isIndexed bool
	// completedIndexes is written as in 1,3-5.
	completedIndexes string
}

// Progress is nil unless the object is a Job that is running in this cluster.
func (o *Object) Progress() *Progress { return o.rare().progress }

func (o *Object) readProgress(job *batchv1.Job) {
	// Without completions, a Job is over once one Pod has succeeded and all have ended.
	completions := max(orZero(job.Spec.Completions), 1)
	p := &Progress{
		Missing: int(completions - job.Status.Succeeded), Active: int(job.Status.Active),
		isIndexed:        orZero(job.Spec.CompletionMode) == batchv1.IndexedCompletion,
		completedIndexes: job.Status.CompletedIndexes,
	}
	if o.HasOwnTTL {
		p.OwnTTL = secondsTTL(int64(*job.Spec.TTLSecondsAfterFinished), "own TTL")
	}
	o.setRare().progress = p
}

// IsCoveredBy reports whether the Job would be complete if these Pods had succeeded, and whether it counts no others.
func (p *Progress) IsCoveredBy(ended []*Work) bool {
	if !p.isIndexed {
		return len(ended) >= max(p.Missing, p.Active)
	}
	// Two Pods can have the same index, and then make one completion.
	var indexes []int
	for _, work := range ended {
		if work.Index >= 0 {
			indexes = append(indexes, work.Index)
		}
	}
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	return len(indexes)-p.countCompleted(indexes) >= p.Missing && len(ended) >= p.Active
}

// countCompleted takes sorted indexes.
func (p *Progress) countCompleted(indexes []int) (count int) {
	for interval := range strings.SplitSeq(p.completedIndexes, ",") {
		from, to, _ := strings.Cut(interval, "-")
		first, err := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		if err == nil {
			start, _ := slices.BinarySearch(indexes, first)
			end, _ := slices.BinarySearch(indexes, max(first, last)+1)
			count += end - start
		}
	}
	return count
}
