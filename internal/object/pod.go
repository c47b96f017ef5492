package object

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

// endedPod is shared by the succeeded Pods whose end no rule reads, which are most of a cluster's objects.
var endedPod = &Finish{}

func (r *Reader) readPod(o *Object, pod *corev1.Pod) {
	isEnabled := r.Kinds.Has(kinds.Pod)
	if isEnabled || r.PodTTL {
		o.readLauncher(pod.Labels)
	}
	if r.Archive {
		o.readRuns(pod)
	}
	if r.Stuck {
		o.readStuck(pod)
	}
	running := pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
	// The Service of a Kubeflow job stays for as long as it selects any Pod.
	if running || slices.ContainsFunc(r.Kinds, (*kinds.Kind).HasCleanPodPolicy) {
		r.readPodLabels(o, pod.Labels)
	}
	switch {
	case running:
		o.OnlyEvidence = !r.Stuck && !r.IsParent(kinds.Pod)
		o.readUses(&pod.Spec)
		r.readWork(o, pod)
	case pod.Status.Phase == corev1.PodSucceeded && !isEnabled && !r.PodTTL && !r.Archive && !r.SidecarTTL &&
		!o.Marks().TTL.Set && !o.Marks().AsksForTime():
		o.Finish = endedPod
	default:
		o.finish(podFinishTime(&pod.Status), pod.Status.Phase == corev1.PodFailed || isDisrupted(pod))
	}
}

// isDisrupted is true of a Pod that is evicted or preempted. It may exit with 0, although its work was cut short.
func isDisrupted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	})
}

func allContainers(status *corev1.PodStatus) []corev1.ContainerStatus {
	return slices.Concat(status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses)
}

// podFinishTime is when the Pod's last container ended or, if that is not known, the latest time that its status shows.
func podFinishTime(status *corev1.PodStatus) (latest time.Time) {
	consider := func(t metav1.Time) {
		if t.After(latest) {
			latest = t.Time
		}
	}
	containers := allContainers(status)
	for _, container := range containers {
		consider(orZero(container.State.Terminated).FinishedAt)
	}
	// A container that the kubelet lost has no finish time, or no status. An init container's time would be too early.
	hasNoEnd := func(c corev1.ContainerStatus) bool { return orZero(c.State.Terminated).FinishedAt.Unix() <= 0 }
	if len(status.ContainerStatuses) == 0 || slices.ContainsFunc(containers, hasNoEnd) { // guard: lost-container
		for _, condition := range status.Conditions {
			consider(condition.LastTransitionTime)
		}
	}
	// A start can put the time off, but does not by itself say when the Pod ended.
	if latest.Unix() <= 0 {
		return latest
	}
	for _, container := range containers {
		consider(orZero(container.State.Running).StartedAt)
		consider(orZero(container.State.Terminated).StartedAt)
		consider(orZero(container.LastTerminationState.Terminated).FinishedAt)
	}
	return latest
}

// readUses links everything that a Pod needs in order to start or to go on running.
func (o *Object) readUses(spec *corev1.PodSpec) {
	o.use(kinds.ServiceAccount, cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default"))
	for _, secret := range spec.ImagePullSecrets {
		o.use(kinds.Secret, secret.Name)
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		o.readEnvironment(c.Env, c.EnvFrom)
	}
	for _, c := range spec.EphemeralContainers {
		o.readEnvironment(c.Env, c.EnvFrom)
	}
	for i := range spec.Volumes {
		o.readVolume(&spec.Volumes[i].VolumeSource)
	}
}

func (o *Object) readEnvironment(variables []corev1.EnvVar, sources []corev1.EnvFromSource) {
	for _, variable := range variables {
		from := orZero(variable.ValueFrom)
		o.use(kinds.ConfigMap, orZero(from.ConfigMapKeyRef).Name)
		o.use(kinds.Secret, orZero(from.SecretKeyRef).Name)
	}
	for _, source := range sources {
		o.use(kinds.ConfigMap, orZero(source.ConfigMapRef).Name)
		o.use(kinds.Secret, orZero(source.SecretRef).Name)
	}
}

func (o *Object) readVolume(v *corev1.VolumeSource) {
	o.use(kinds.ConfigMap, orZero(v.ConfigMap).Name)
	o.use(kinds.PVC, orZero(v.PersistentVolumeClaim).ClaimName)
	o.use(kinds.Secret, orZero(v.Secret).SecretName)
	o.use(kinds.Secret, orZero(v.AzureFile).SecretName)
	for _, source := range orZero(v.Projected).Sources {
		o.use(kinds.ConfigMap, orZero(source.ConfigMap).Name)
		o.use(kinds.Secret, orZero(source.Secret).Name)
	}
	for _, secret := range []*corev1.LocalObjectReference{
		orZero(v.CSI).NodePublishSecretRef, orZero(v.CephFS).SecretRef, orZero(v.Cinder).SecretRef,
		orZero(v.FlexVolume).SecretRef, orZero(v.ISCSI).SecretRef, orZero(v.RBD).SecretRef,
		orZero(v.ScaleIO).SecretRef, orZero(v.StorageOS).SecretRef,
	} {
		o.use(kinds.Secret, orZero(secret).Name)
	}
	o.readDataSource(new(orZero(orZero(v.Ephemeral).VolumeClaimTemplate).Spec))
}
