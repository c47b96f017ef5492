package policy

import (
	"slices"
	"strings"
	"time"
)

// Reason is the token that names a verdict's cause in logs, metrics, plan and the docs.
type Reason string

// Description explains a reason, in Markdown.
type Description struct {
	Reason  Reason
	Meaning string
	// Change says what would lead to another verdict.
	Change string
}

// Traits say how the rest of gleaner treats a verdict with a certain reason. Most reasons have none.
type Traits struct {
	// Warning is what the daemon logs when an object gets the reason. PlanWarning is what plan logs, once for all
	// objects whose verdicts have the same message.
	Warning, PlanWarning string
	// Event is the reason of a warning Event, which is written if the verdict still stands after EventDelay.
	Event      string
	EventDelay time.Duration
	// TimerIsTTL is whether the verdict's timer counts a TTL, and not the grace period of an orphan.
	TimerIsTTL bool
	// ignoredByOwnTTL is whether someone may rely on the reason to keep a workload, though it does not stop the
	// workload's own controller.
	ignoredByOwnTTL bool
}

var (
	descriptions []Description
	traits       = map[Reason]Traits{}
)

func newReason(r Reason, meaning, change string) Reason {
	descriptions = append(descriptions, Description{r, meaning, change})
	return r
}

func (r Reason) with(t Traits) Reason {
	traits[r] = t
	return r
}

// Reasons describes every reason, for the docs.
func Reasons() []Description { return slices.Clone(descriptions) }

// Traits returns the reason's traits.
func (r Reason) Traits() Traits { return traits[r] }

// Change says in plain text what would lead to another verdict.
func (r Reason) Change() string {
	i := slices.IndexFunc(descriptions, func(d Description) bool { return d.Reason == r })
	return strings.ReplaceAll(descriptions[i].Change, "`", "")
}

const keepIt = "Annotate it `gleaner/keep=true` to keep it"

// The table of reasons, in the order of the docs.
var (
	Terminating = newReason("terminating",
		"The object is already being deleted.",
		"It goes when its finalizers are removed. gleaner never removes a finalizer.")
	OrphanFinalizer = newReason("orphan-finalizer",
		"The object has the `orphan` finalizer, which gleaner's DELETE would strip.",
		"Remove the finalizer.")
	KeepMark = newReason("keep-mark",
		"The object, its Namespace or its allowed owner is annotated or labelled `gleaner/keep`.",
		"Remove the annotation or label, or set it to `false`.").with(Traits{ignoredByOwnTTL: true})
	BadMark = newReason("bad-mark",
		"The object, or its Namespace, has a label or annotation that looks like gleaner's but has no meaning there.",
		"Correct or remove that key. The message names the likely one.").with(Traits{
		Warning:     "keeping an object because of a label or annotation that gleaner cannot follow",
		PlanWarning: "keeping the objects that have a label or annotation which gleaner cannot follow",
		Event:       "BadMark", ignoredByOwnTTL: true,
	})
	KeepRule = newReason("keep-rule",
		"A rule of the config file with `keep: true` matches the object, or gleaner cannot tell which rule does.",
		"Change the rule, or the labels that it matches.").with(Traits{ignoredByOwnTTL: true})
	DependentKept = newReason("dependent-kept",
		"Kubernetes would delete another object with this one, and that object is marked, is kept by a rule, "+
			"asks to stay longer, or is unfinished or held.",
		"Remove what keeps that object, or remove its owner reference. The message names it.",
	).with(Traits{ignoredByOwnTTL: true})
	DependentInUse = newReason("dependent-in-use",
		"Kubernetes would delete another object with this one, and something that would stay uses that object.",
		"It goes once nothing uses that object, or if you remove that object's owner reference.",
	).with(Traits{ignoredByOwnTTL: true})
	OwnsClaim = newReason("owns-claim",
		"It owns a claim, whose data Kubernetes may erase with it. It is a Job, a Pod that `--pod-ttl` would delete, "+
			"or an object such as a StatefulSet that has reached its rule's `maxAge`.",
		"Remove the claim's owner reference, or set `gleaner/expires` on the owner. A finished Job also goes with "+
			"`gleaner/ttl`, or with `persistentvolumeclaim` in `--kinds`. A Pod goes with its workload.")
	Protected = newReason("protected",
		"The Namespace is `default`, starts with `kube-`, or holds a gleaner.",
		"Nothing: such a Namespace never expires.")
	Awaited = newReason("awaited",
		"An init container of a Deployment, StatefulSet, DaemonSet or CronJob waits for the Job.",
		"It goes once no Pod template waits for it.").with(Traits{ignoredByOwnTTL: true})
	Recreated = newReason("recreated",
		"A Job, or an object that expires, has come back twice within ten minutes of gleaner deleting it.",
		"Remove it from whatever creates it. A Job with `gleaner/ttl` is deleted all the same.").with(Traits{
		Warning: "keeping an object that keeps coming back after gleaner has deleted it", Event: "Recreated",
	})
	MissingPermission = newReason("missing-permission",
		"gleaner may not read a kind that could keep the object.",
		"Grant the permission that the message names.")
	WithOwner = newReason("with-owner",
		"Only in the history: Kubernetes deleted this object, because gleaner deleted what owned it.",
		"Mark such an object `gleaner/keep` to keep its owner too.")
	Unfinished = newReason("unfinished",
		"The workload has not ended.",
		"Its TTL starts when it succeeds or fails.")
	Owned = newReason("owned",
		"The object has an owner, and Kubernetes deletes it with that owner.",
		"Delete the owner or, for a workload, name the owner's kind in `--allow-owner`.")
	Managed = newReason("managed",
		"A label, an annotation or a field manager shows that a deployment tool or an operator may create the object "+
			"again.",
		"Set `gleaner/ttl` on a workload, or have gleaner ignore the marker with `--managed-marker MARKER-`.",
	).with(Traits{ignoredByOwnTTL: true})
	Held = newReason("held",
		"One of the `holds` of the workload's kind is true, it is part of unfinished work, a Spark driver's "+
			"application may still need it, it must be archived and its kind has no `pods`, or not all of a Namespace "+
			"can be listed. The message says which.",
		"Its TTL applies as soon as nothing holds it.")
	BadExpression = newReason("bad-expression",
		"A CEL expression of the workload's kind failed on this object, or ran over its cost limit.",
		"Correct the expression in the kind file, or the field that it reads.").with(Traits{
		// The kind file is the operator's to correct, so the tenant gets no Event.
		Warning:     "keeping an object on which a CEL expression of its kind fails",
		PlanWarning: "keeping the objects on which a CEL expression fails",
	})
	NoFinishTime = newReason("no-finish-time",
		"The workload has ended but does not say when, or gives a time before 1970 or from the year 9000 on.",
		"Delete it by hand.")
	BadTTL = newReason("bad-ttl",
		"A TTL or an expiry that applies to the object cannot be read.",
		"Correct the value to one like `12h`, `7d` or `never`, or an expiry to one like `2030-01-31`.").with(Traits{
		Warning: "keeping an object whose TTL cannot be read", Event: "BadTTL", ignoredByOwnTTL: true,
	})
	TTLMark = newReason("ttl-mark",
		"`gleaner/ttl` sets the workload's TTL, or a mark for expiry says `never` or `forever`.",
		keepIt+", or change `gleaner/ttl`.").with(Traits{ignoredByOwnTTL: true})
	OwnTTL = newReason("own-ttl",
		"The workload has a TTL field of its own. gleaner deletes it five minutes after that TTL, "+
			"if its own controller has not.",
		"Change or remove that field. No annotation of gleaner's stops the workload's own controller.")
	Succeeded = newReason("succeeded",
		"The workload succeeded. `--succeeded-ttl` or its Namespace's TTL applies, or its `minTTL` if that is longer.",
		keepIt+", or set `gleaner/ttl`.")
	Failed = newReason("failed",
		"The workload failed. `--failed-ttl` or its Namespace's TTL applies, or its `minTTL` if that is longer.",
		keepIt+", or set `gleaner/ttl`.")
	KeepLast = newReason("keep-last",
		"The workload is among the last of its group to finish, which `--keep-last` keeps.",
		"Its TTL applies once enough newer workloads of its group have finished.")
	OverLimit = newReason("over-limit",
		"The workload's group has more newer workloads of the same outcome than `--keep-at-most` allows.",
		keepIt+", or set `gleaner/ttl`.")
	MaxTTL = newReason("max-ttl",
		"`--max-ttl` ends the workload's stay before a mark, its own TTL or `--keep-last` would.",
		keepIt+".")
	Expired = newReason("expired",
		"`gleaner/expires`, `gleaner/max-age`, a mark for kube-janitor or a rule's `maxAge` says when the object goes, "+
			"finished or not.",
		keepIt+", or set a later `gleaner/expires`.").with(Traits{ignoredByOwnTTL: true})
	NoExpiry = newReason("no-expiry",
		"The object is of a kind that goes only by expiry, and nothing gives it a time.",
		"Set `gleaner/expires` or `gleaner/max-age`, or match it by a rule with a `maxAge`.")
	Sidecar = newReason("sidecar",
		"The Job's work has ended, and only sidecars keep it running. `--sidecar-ttl` applies.",
		keepIt+", or set `gleaner/ttl`.")
	Superseded = newReason("superseded",
		"The Job failed, and a later scheduled run of its CronJob has succeeded. `--superseded-ttl` applies.",
		keepIt+".").with(Traits{TimerIsTTL: true})
	NoJobLink = newReason("no-job-link",
		"Nothing ties the object to a Job.",
		"Label it `gleaner/job=NAME`, or use `--link`, to have it deleted after its parent.")
	JobExists = newReason("job-exists",
		"A Job that the object belongs to exists.",
		"The grace period starts when that Job is gone.")
	InUse = newReason("in-use",
		"The object's parent is gone, or the object is to expire, but something uses it.",
		"The grace period starts, or its expiry applies, when nothing uses it.")
	JobGone = newReason("job-gone",
		"Every Job that the object belongs to is gone.",
		keepIt+". Creating the Job keeps it too.")
	ParentExists = newReason("parent-exists",
		"A parent that `--link` or a convention gives the object exists, and is not a Job.",
		"The grace period starts when every parent is gone.")
	ParentGone = newReason("parent-gone",
		"Every parent of the object is gone, and at least one of them was not a Job.",
		keepIt+".")
	ParentUnknown = newReason("parent-unknown",
		"gleaner cannot tell whether the object's parent is gone. The message says why.",
		"Correct the label, or delete the object by hand.")
	Foreign = newReason("foreign",
		"The EndpointSlice is not managed by Kubernetes' EndpointSlice controller.",
		"Nothing: gleaner leaves it to whatever created it.")
	NoServiceLink = newReason("no-service-link",
		"The EndpointSlice names no Service, by owner or by label.",
		"Delete it by hand.")
	ServiceExists = newReason("service-exists",
		"The EndpointSlice's Service exists.",
		"The grace period starts when that Service is gone.")
	ServiceGone = newReason("service-gone",
		"The EndpointSlice's Service is gone.",
		keepIt+".")
	KeepPods = newReason("keep-pods",
		"A Kubeflow job's `cleanPodPolicy` is `None`, which asks that its Pods stay.",
		"Set `gleaner/ttl`, or the job's own TTL field.")
	PodsGone = newReason("pods-gone",
		"A finished Kubeflow job owns the Service, and asked for its Services to be deleted. "+
			"The Service goes if it selects no Pod.",
		keepIt+".")
	ClaimExists = newReason("claim-exists",
		"The PersistentVolume's PVC exists.",
		"The grace period starts when the PVC is gone.")
	NotRetained = newReason("not-retained",
		"The PersistentVolume's reclaim policy is not `Retain`.",
		"Nothing: Kubernetes deletes it with its PVC.")
	Evicted = newReason("evicted",
		"The Pod has finished, and a ReplicaSet controls it. `--evicted-pod-ttl` applies.",
		keepIt+".").with(Traits{TimerIsTTL: true})
	PodTTL = newReason("pod-ttl",
		"The Pod has finished, and so has its workload, which stays. `--pod-ttl` applies.",
		keepIt+", or set `gleaner/ttl` on it or on its workload.")
	Stuck = newReason("stuck",
		"The Pod, or every Pod of the Job, cannot start because of an image or its configuration. `--stuck-ttl` applies.",
		keepIt+", or correct what keeps it from starting.").with(Traits{TimerIsTTL: true})
	WorkerGone = newReason("worker-gone",
		"The Job is a Funnel executor, and its worker Job is gone.",
		keepIt+".")
	ServiceMissing = newReason("service-missing",
		"An Indexed Job is running, but no Service has the name of its `subdomain`.",
		"Create the Service. `--missing-service-ttl` says whether the Job is deleted.").with(Traits{
		// The delay gives a launcher time to create the Service of a Job that it has just created.
		Event: "ServiceMissing", EventDelay: 5 * time.Second, TimerIsTTL: true,
	})
)
