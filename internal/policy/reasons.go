package policy

// Reason is the token that names a verdict's cause in logs, metrics, plan and the docs.
type Reason string

// The reasons.
const (
	Terminating     Reason = "terminating"
	OrphanFinalizer Reason = "orphan-finalizer"
	KeepMark        Reason = "keep-mark"
	DependentKept   Reason = "dependent-kept"
	WithOwner       Reason = "with-owner"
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
	Held            Reason = "held"
	BadExpression   Reason = "bad-expression"
	BadMark         Reason = "bad-mark"
	ParentExists    Reason = "parent-exists"
	ParentGone      Reason = "parent-gone"
	ParentUnknown   Reason = "parent-unknown"
	Evicted         Reason = "evicted"
	Stuck           Reason = "stuck"
	KeepRule        Reason = "keep-rule"
	OverLimit       Reason = "over-limit"
	MaxTTL          Reason = "max-ttl"

	DependentInUse    Reason = "dependent-in-use"
	OwnsClaim         Reason = "owns-claim"
	Awaited           Reason = "awaited"
	Recreated         Reason = "recreated"
	MissingPermission Reason = "missing-permission"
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
	const keepIt = "Annotate it `gleaner/keep=true` to keep it"
	return []Description{
		{Terminating, "The object is already being deleted.", "It goes when its finalizers are removed. gleaner never removes a finalizer."},
		{OrphanFinalizer, "The object has the `orphan` finalizer, which gleaner's DELETE would strip.", "Remove the finalizer."},
		{KeepMark, "The object, its Namespace or its allowed owner is annotated or labelled `gleaner/keep`.", "Remove the annotation or label, or set it to `false`."},
		{BadMark, "The object, or its Namespace, has a label or annotation that looks like gleaner's but has no meaning there.", "Correct or remove that key. The message names the likely one."},
		{KeepRule, "A rule of the config file with `keep: true` matches the object, or gleaner cannot tell which rule does.", "Change the rule, or the labels that it matches."},
		{DependentKept, "Kubernetes would delete another object with this one, and that object is marked, is kept by a rule, asks to stay longer, or is unfinished or held.", "Remove what keeps that object, or remove its owner reference. The message names it."},
		{DependentInUse, "Kubernetes would delete another object with this one, and something that would stay uses that object.", "It goes once nothing uses that object, or if you remove that object's owner reference."},
		{OwnsClaim, "A Job owns a claim, whose data Kubernetes may erase with the Job.", "Set `gleaner/ttl` on the Job, add `persistentvolumeclaim` to `--kinds`, or remove the claim's owner reference."},
		{Awaited, "An init container of a Deployment, StatefulSet, DaemonSet or CronJob waits for the Job.", "It goes once no Pod template waits for it."},
		{Recreated, "A Job of this name has come back twice within ten minutes of gleaner deleting it.", "Set `gleaner/ttl` to have it deleted all the same."},
		{MissingPermission, "gleaner may not read a kind that could keep the object.", "Grant the permission that the message names."},
		{WithOwner, "Only in the history: Kubernetes deleted this object, because gleaner deleted what owned it.", "Mark such an object `gleaner/keep` to keep its owner too."},
		{Unfinished, "The workload has not ended.", "Its TTL starts when it succeeds or fails."},
		{Owned, "The object has an owner, and Kubernetes deletes it with that owner.", "Delete the owner or, for a workload, name the owner's kind in `--allow-owner`."},
		{Managed, "A label, an annotation or a field manager shows that a deployment tool or an operator may create the object again.", "Set `gleaner/ttl` on a workload, or have gleaner ignore the marker with `--managed-marker MARKER-`."},
		{Held, "One of the `holds` of the workload's kind is true, it is part of unfinished work, a Spark driver's application may still need it, or it must be archived and its kind has no `pods`. The message says which.", "Its TTL applies as soon as nothing holds it."},
		{BadExpression, "A CEL expression of the workload's kind failed on this object, or ran over its cost limit.", "Correct the expression in the kind file, or the field that it reads."},
		{NoFinishTime, "The workload has ended but does not say when, or gives a time before 1970 or from the year 9000 on.", "Delete it by hand."},
		{BadTTL, "A TTL or an expiry that applies to the object cannot be read.", "Correct the value to one like `12h`, `7d` or `never`."},
		{TTLMark, "`gleaner/ttl` sets the workload's TTL, or `janitor/ttl` is `forever`.", keepIt + ", or change `gleaner/ttl`."},
		{OwnTTL, "The workload has a TTL field of its own. gleaner deletes it five minutes after that TTL, if its own controller has not.", "Change or remove that field. No annotation of gleaner's stops the workload's own controller."},
		{Succeeded, "The workload succeeded. `--succeeded-ttl` or its Namespace's TTL applies, or its `minTTL` if that is longer.", keepIt + ", or set `gleaner/ttl`."},
		{Failed, "The workload failed. `--failed-ttl` or its Namespace's TTL applies, or its `minTTL` if that is longer.", keepIt + ", or set `gleaner/ttl`."},
		{KeepLast, "The workload is among the last of its group to finish, which `--keep-last` keeps.", "Its TTL applies once enough newer workloads of its group have finished."},
		{OverLimit, "The workload's group has more newer workloads of the same outcome than `--keep-at-most` allows.", keepIt + ", or set `gleaner/ttl`."},
		{MaxTTL, "`--max-ttl` ends the workload's stay before a mark, its own TTL or `--keep-last` would.", keepIt + "."},
		{NoJobLink, "Nothing ties the object to a Job.", "Label it `gleaner/job=NAME`, or use `--link`, to have it deleted after its parent."},
		{JobExists, "A Job that the object belongs to exists.", "The grace period starts when that Job is gone."},
		{InUse, "The object's parent is gone, but something else uses the object.", "The grace period starts when nothing uses it."},
		{JobGone, "Every Job that the object belongs to is gone.", keepIt + ". Creating the Job keeps it too."},
		{ParentExists, "A parent that `--link` or a convention gives the object exists, and is not a Job.", "The grace period starts when every parent is gone."},
		{ParentGone, "Every parent of the object is gone, and at least one of them was not a Job.", keepIt + "."},
		{ParentUnknown, "gleaner cannot tell whether the object's parent is gone. The message says why.", "Correct the label, or delete the object by hand."},
		{Foreign, "The EndpointSlice is not managed by Kubernetes' EndpointSlice controller.", "Nothing: gleaner leaves it to whatever created it."},
		{NoServiceLink, "The EndpointSlice names no Service, by owner or by label.", "Delete it by hand."},
		{ServiceExists, "The EndpointSlice's Service exists.", "The grace period starts when that Service is gone."},
		{ServiceGone, "The EndpointSlice's Service is gone.", keepIt + "."},
		{KeepPods, "A Kubeflow job's `cleanPodPolicy` is `None`, which asks that its Pods stay.", "Set `gleaner/ttl`, or the job's own TTL field."},
		{PodsGone, "A finished Kubeflow job owns the Service, and asked for its Services to be deleted. The Service goes if it selects no Pod.", keepIt + "."},
		{ClaimExists, "The PersistentVolume's PVC exists.", "The grace period starts when the PVC is gone."},
		{NotRetained, "The PersistentVolume's reclaim policy is not `Retain`.", "Nothing: Kubernetes deletes it with its PVC."},
		{Evicted, "The Pod has finished, and a ReplicaSet controls it. `--evicted-pod-ttl` applies.", keepIt + "."},
		{Stuck, "The Pod, or every Pod of the Job, cannot start because of an image or its configuration. `--stuck-ttl` applies.", keepIt + ", or correct what keeps it from starting."},
		{WorkerGone, "The Job is a Funnel executor, and its worker Job is gone.", keepIt + "."},
		{ServiceMissing, "An Indexed Job is running, but no Service has the name of its `subdomain`.", "Create the Service. `--missing-service-ttl` says whether the Job is deleted."},
	}
}
