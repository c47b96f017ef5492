package policy

// Reason is the token that names a verdict's cause in logs, metrics, plan and the docs.
type Reason string

// The reasons.
const (
	Terminating     Reason = "terminating"
	OrphanFinalizer Reason = "orphan-finalizer"
	KeepMark        Reason = "keep-mark"
	Unfinished      Reason = "unfinished"
	Owned           Reason = "owned"
	Managed         Reason = "managed"
	NoFinishTime    Reason = "no-finish-time"
	BadTTL          Reason = "bad-ttl"
	TTLMark         Reason = "ttl-mark"
	OwnTTL          Reason = "own-ttl"
	Succeeded       Reason = "succeeded"
	Failed          Reason = "failed"
	NoJobLink       Reason = "no-job-link"
	JobExists       Reason = "job-exists"
	InUse           Reason = "in-use"
	JobGone         Reason = "job-gone"
	Foreign         Reason = "foreign"
	NoServiceLink   Reason = "no-service-link"
	ServiceExists   Reason = "service-exists"
	ServiceGone     Reason = "service-gone"
	KeepLast        Reason = "keep-last"
	KeepPods        Reason = "keep-pods"
	PodsGone        Reason = "pods-gone"
	ClaimExists     Reason = "claim-exists"
	NotRetained     Reason = "not-retained"
	WorkerGone      Reason = "worker-gone"
	ServiceMissing  Reason = "service-missing"
)

// Description explains a reason.
type Description struct {
	Reason  Reason
	Meaning string
	// Change says what would lead to another verdict.
	Change string
}

// Reasons describes every reason, for the docs and for gleaner explain.
func Reasons() []Description {
	const spare = "Annotate it `gleaner/keep=true` to keep it"
	return []Description{
		{Terminating, "It is already being deleted.", "It goes when its finalizers are removed, which gleaner never does."},
		{OrphanFinalizer, "It has the `orphan` finalizer, which gleaner's DELETE would strip.", "Remove the finalizer."},
		{KeepMark, "It, or its Namespace, is marked `gleaner/keep`.", "Remove the mark, or set it to `false`."},
		{Unfinished, "The workload has not ended.", "Its TTL starts when it succeeds or fails."},
		{Owned, "It has an owner, and goes when the owner goes.", "Delete the owner or, for a workload, name the owner's kind in `--allow-owner`."},
		{Managed, "It has a managed marker, so a deployment tool would create it again.", "Set `gleaner/ttl` on a workload, or drop the marker with `--managed-marker KEY-`."},
		{NoFinishTime, "The workload has ended but does not say when.", "Delete it by hand."},
		{BadTTL, "A TTL that applies to it cannot be read.", "Correct the value to one like `12h`, `7d` or `never`."},
		{TTLMark, "`gleaner/ttl` sets its TTL.", spare + ", or change `gleaner/ttl`."},
		{OwnTTL, "It has a TTL field of its own. gleaner acts five minutes after that runs out, as a backstop.", "Change or remove that field. No mark stops its own controller."},
		{Succeeded, "The workload succeeded, and `--succeeded-ttl` or its Namespace's TTL applies.", spare + ", or set `gleaner/ttl`."},
		{Failed, "The workload failed, and `--failed-ttl` or its Namespace's TTL applies.", spare + ", or set `gleaner/ttl`."},
		{KeepLast, "It is among the last of its group to finish, which `--keep-last` spares.", "Its TTL applies once enough others of its group have finished."},
		{NoJobLink, "Nothing ties it to a Job.", "Label it `gleaner/job=NAME` to have it follow that Job."},
		{JobExists, "A Job that it belongs to exists.", "The grace starts when that Job is gone."},
		{InUse, "Its Job is gone, but something else uses it.", "The grace starts when nothing uses it."},
		{JobGone, "Every Job that it belongs to is gone.", spare + ". Creating the Job keeps it too."},
		{Foreign, "The slice is not managed by Kubernetes' EndpointSlice controller.", "Nothing: it is left to whatever made it."},
		{NoServiceLink, "The slice names no Service, by owner or by label.", "Delete it by hand."},
		{ServiceExists, "The slice's Service exists.", "The grace starts when that Service is gone."},
		{ServiceGone, "The slice's Service is gone.", spare + "."},
		{KeepPods, "A Kubeflow job's `cleanPodPolicy` is `None`, which asks that its Pods stay.", "Set `gleaner/ttl`, or its own TTL."},
		{PodsGone, "The Service is a finished Kubeflow job's, which asked for a clean-up. It goes if it selects no Pod.", spare + "."},
		{ClaimExists, "The volume's claim exists.", "The grace starts when the claim is gone."},
		{NotRetained, "The volume's reclaim policy is not `Retain`.", "Nothing: Kubernetes removes it with its claim."},
		{WorkerGone, "The worker Job of this Funnel executor is gone.", spare + "."},
		{ServiceMissing, "An Indexed Job is at work, but no Service has its `subdomain`'s name.", "Create the Service. `--missing-service-ttl` says whether the Job is deleted."},
	}
}
