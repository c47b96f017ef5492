package object

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

func (r *Reader) readCompanion(o *Object, labels map[string]string) {
	o.OnlyEvidence = !r.hasParentLabel(o.Kind, labels)
	o.linkJobLabel(labels)
	if r.Funnel {
		o.linkFunnelTask(labels)
	}
}

func (o *Object) readBinding(binding *rbacv1.RoleBinding) {
	if binding.RoleRef.Kind == kinds.Role.Kind {
		o.use(kinds.Role, binding.RoleRef.Name)
	}
	for _, subject := range binding.Subjects {
		switch {
		case len(o.Links) > maxSubjects:
			o.setMore().bindsOthers = true
		case subject.Kind == rbacv1.ServiceAccountKind && cmp.Or(subject.Namespace, o.Namespace) == o.Namespace:
			o.link(Link{Relation: Backs, Kind: kinds.ServiceAccount, Name: subject.Name})
		// Users and groups such as system:serviceaccounts:NAMESPACE stand for ServiceAccounts too.
		case subject.Kind == rbacv1.ServiceAccountKind || strings.HasPrefix(subject.Name, "system:"):
			o.setMore().bindsOthers = true
		}
	}
}

// readPersistentVolume treats a PV as part of its PVC's namespace, where its Job is too.
func (o *Object) readPersistentVolume(volume *corev1.PersistentVolume) {
	o.setMore().notRetained = volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain
	claim := orZero(volume.Spec.ClaimRef)
	// The API server does not validate a claimRef.
	if !isNamespaceName(claim.Namespace) || !isName(claim.Name) {
		o.Links = nil
		return
	}
	o.Namespace = intern(claim.Namespace)
	o.link(Link{Relation: BelongsTo, Kind: kinds.PVC, Name: claim.Name})
	o.link(Link{Relation: Backs, Kind: kinds.PVC, Name: claim.Name})
}

// readVolumeSecrets links the Secrets without which a PersistentVolume cannot be attached, mounted, resized or erased.
func (o *Object) readVolumeSecrets(spec *corev1.PersistentVolumeSpec) {
	csi, azure := orZero(spec.CSI), orZero(spec.AzureFile)
	for _, secret := range []*corev1.SecretReference{
		csi.ControllerPublishSecretRef, csi.ControllerExpandSecretRef, csi.NodeStageSecretRef, csi.NodePublishSecretRef,
		csi.NodeExpandSecretRef, orZero(spec.CephFS).SecretRef, orZero(spec.Cinder).SecretRef,
		orZero(spec.FlexVolume).SecretRef, orZero(spec.ISCSI).SecretRef, orZero(spec.RBD).SecretRef,
		orZero(spec.ScaleIO).SecretRef, {Name: azure.SecretName, Namespace: orZero(azure.SecretNamespace)},
		{Name: csi.VolumeAttributes["secretName"], Namespace: csi.VolumeAttributes["secretNamespace"]},
	} {
		o.useElsewhere(kinds.Secret, orZero(secret).Namespace, orZero(secret).Name) // guard: volume-secrets
	}
}

func (o *Object) useElsewhere(kind *kinds.Kind, namespace, name string) {
	if name != "" {
		o.link(Link{Relation: UsesElsewhere, Kind: kind, Name: bounded(cmp.Or(namespace, o.Namespace)) + "/" + bounded(name)})
	}
}

func (o *Object) readClaim(claim *corev1.PersistentVolumeClaim) {
	o.setMore().storage = max(claim.Status.Capacity.Storage().Value(), claim.Spec.Resources.Requests.Storage().Value())
	if name := bounded(claim.Spec.VolumeName); name != "" {
		o.setMore().volume = name
		o.link(Link{Relation: BoundTo, Kind: kinds.PV, Name: "/" + name})
	}
	if claim.Status.Phase != corev1.ClaimBound { // guard: clone-source
		o.readDataSource(&claim.Spec)
	}
}

// readDataSource links the claim that a new claim is to be a clone of.
func (o *Object) readDataSource(spec *corev1.PersistentVolumeClaimSpec) {
	if source := orZero(spec.DataSource); source.Kind == kinds.PVC.Kind {
		o.use(kinds.PVC, source.Name)
	}
	switch source := orZero(spec.DataSourceRef); {
	case source.Kind != kinds.PVC.Kind:
	case source.Namespace == nil:
		o.use(kinds.PVC, source.Name)
	default:
		o.useElsewhere(kinds.PVC, *source.Namespace, source.Name)
	}
}

func (o *Object) readServiceAccount(account *corev1.ServiceAccount) {
	for _, secret := range account.ImagePullSecrets {
		o.use(kinds.Secret, secret.Name)
	}
	for _, secret := range account.Secrets {
		o.use(kinds.Secret, secret.Name)
	}
}

func (o *Object) readIngress(ingress *networkingv1.Ingress) {
	const maxBackends = 64
	route := func(backend *networkingv1.IngressBackend) {
		if backend.Service == nil || len(o.Links) >= maxBackends {
			o.AlwaysInUse = true
			return
		}
		o.link(Link{Relation: RoutesTo, Kind: kinds.Service, Name: backend.Service.Name})
	}
	if ingress.Spec.DefaultBackend != nil {
		route(ingress.Spec.DefaultBackend)
	}
	for _, rule := range ingress.Spec.Rules {
		for _, path := range orZero(rule.HTTP).Paths {
			route(&path.Backend)
		}
	}
	for _, tls := range ingress.Spec.TLS {
		o.use(kinds.Secret, tls.SecretName)
	}
}

// readPodSelector reads the selector of a NetworkPolicy or a PodDisruptionBudget. nil selects no Pod.
func (o *Object) readPodSelector(selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	// A selector that only leaves Pods out applies to the whole namespace, and not to one workload.
	picksPods, terms := len(selector.MatchLabels) > 0, len(selector.MatchLabels)
	for _, term := range selector.MatchExpressions {
		picksPods = picksPods || term.Operator == metav1.LabelSelectorOpIn || term.Operator == metav1.LabelSelectorOpExists
		terms += 1 + len(term.Values)
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if !picksPods || terms > maxSelectorTerms || err != nil { // guard: selects-everything
		o.AlwaysInUse = true
		return
	}
	o.setMore().podSelector = parsed
	o.setShape(selector.MatchLabels, "")
}
