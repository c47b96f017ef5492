package object

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/kinds"
)

func (r *Reader) readCompanion(o *Object, labels map[string]string) {
	o.WatchNumber = r.watchNumber(o.Kind, labels)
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
	o.NotRetained = volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain
	claim := orZero(volume.Spec.ClaimRef)
	// The API server does not validate a claimRef.
	if len(validation.IsDNS1123Label(claim.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(claim.Name)) > 0 {
		o.Links = nil
		return
	}
	o.Namespace = intern(claim.Namespace)
	o.link(Link{Relation: BelongsTo, Kind: kinds.PVC, Name: claim.Name})
	o.link(Link{Relation: Backs, Kind: kinds.PVC, Name: claim.Name})
}

func (o *Object) readServiceAccount(account *corev1.ServiceAccount) {
	for _, secret := range account.ImagePullSecrets {
		o.use(kinds.Secret, secret.Name)
	}
	for _, secret := range account.Secrets {
		o.use(kinds.Secret, secret.Name)
	}
}
