package object

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/kinds"
)

func (o *Object) readPod(pod *corev1.Pod) {
	if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
		o.readUses(&pod.Spec)
		return
	}
	var at time.Time
	// A container that was lost reports the epoch.
	consider := func(t time.Time) {
		if t.Unix() > 0 && t.After(at) {
			at = t
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		if ended := status.State.Terminated; ended != nil {
			consider(ended.FinishedAt.Time)
		}
	}
	// An init container's finish is not the Pod's if a later container was lost with no time.
	timed := func(s corev1.ContainerStatus) bool {
		return s.State.Terminated != nil && s.State.Terminated.FinishedAt.Unix() > 0
	}
	if statuses := pod.Status.ContainerStatuses; at.IsZero() || slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return s.State.Waiting == nil && !timed(s) }) {
		for _, condition := range pod.Status.Conditions {
			consider(condition.LastTransitionTime.Time)
		}
	}
	o.finish(at, pod.Status.Phase == corev1.PodFailed)
}

func (o *Object) use(kind *kinds.Kind, name string) {
	o.link(Link{Relation: Uses, Kind: kind, Name: name})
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
		from := value(variable.ValueFrom)
		o.use(kinds.ConfigMap, value(from.ConfigMapKeyRef).Name)
		o.use(kinds.Secret, value(from.SecretKeyRef).Name)
	}
	for _, source := range sources {
		o.use(kinds.ConfigMap, value(source.ConfigMapRef).Name)
		o.use(kinds.Secret, value(source.SecretRef).Name)
	}
}

func (o *Object) readVolume(v *corev1.VolumeSource) {
	o.use(kinds.ConfigMap, value(v.ConfigMap).Name)
	o.use(kinds.Claim, value(v.PersistentVolumeClaim).ClaimName)
	o.use(kinds.Secret, value(v.Secret).SecretName)
	o.use(kinds.Secret, value(v.AzureFile).SecretName)
	for _, source := range value(v.Projected).Sources {
		o.use(kinds.ConfigMap, value(source.ConfigMap).Name)
		o.use(kinds.Secret, value(source.Secret).Name)
	}
	for _, secret := range []*corev1.LocalObjectReference{
		value(v.CSI).NodePublishSecretRef, value(v.CephFS).SecretRef, value(v.Cinder).SecretRef, value(v.FlexVolume).SecretRef,
		value(v.ISCSI).SecretRef, value(v.RBD).SecretRef, value(v.ScaleIO).SecretRef, value(v.StorageOS).SecretRef,
	} {
		o.use(kinds.Secret, value(secret).Name)
	}
	// An ephemeral volume can be a clone of a claim.
	claim := value(value(v.Ephemeral).VolumeClaimTemplate).Spec
	if source := value(claim.DataSource); source.Kind == kinds.Claim.Kind {
		o.use(kinds.Claim, source.Name)
	}
	if source := value(claim.DataSourceRef); source.Kind == kinds.Claim.Kind {
		o.use(kinds.Claim, source.Name)
	}
}

// value reads an optional field as its zero value, whose empty name links nothing.
func value[T any](optional *T) (v T) {
	if optional != nil {
		v = *optional
	}
	return v
}
