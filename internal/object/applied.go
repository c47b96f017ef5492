package object

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

// ServerSideApply is the marker of an object whose spec or data a program has applied on the server.
// It stands for the many tools that create such an object again, and that gleaner does not know by name.
const ServerSideApply = "server-side-apply"

// kubectlManagers are the field managers of kubectl apply --server-side, which runs only once.
var kubectlManagers = []string{"kubectl", "kubectl-last-applied"}

// adjustments are the fields that queues and other controllers set on an object that is not theirs.
// Whoever has applied only these cannot create the object again.
var adjustments = []string{
	"f:metadata", "f:status", "f:suspend", "f:shutdown", "f:parallelism", "f:activeDeadlineSeconds",
	"f:ttlSecondsAfterFinished", "f:nodeSelector", "f:tolerations", "f:schedulingGates",
}

// applier returns the first field manager that gives the object the marker ServerSideApply, or "".
func (r *Reader) applier(kind *kinds.Kind, meta metav1.Object) string {
	// A controller that applies what it owns is dealt with as an owner.
	if len(meta.GetOwnerReferences()) > 0 || (kind == kinds.Pod && isOfALauncherThatApplies(meta.GetLabels())) {
		return ""
	}
	for _, entry := range meta.GetManagedFields() {
		if entry.Operation != metav1.ManagedFieldsOperationApply || entry.Subresource != "" ||
			slices.Contains(kubectlManagers, entry.Manager) || r.exemptsManager(entry.Manager) {
			continue
		}
		// The keys of data are free, and a ServiceAccount has nothing but its metadata.
		fields := fieldsOf(entry)
		isContent := fields.has("f:data") || fields.has("f:binaryData") || kind == kinds.ServiceAccount
		if isContent || fields.holdsMoreThanAdjustments() { // guard: server-side-apply
			return bounded(entry.Manager)
		}
	}
	return ""
}

// isOfALauncherThatApplies knows the Pods of Airbyte and Kestra, which run each Pod once. It goes by their labels,
// because their field manager is that of a Java library, which many operators use too.
func isOfALauncherThatApplies(labels map[string]string) bool {
	return strings.HasPrefix(labels["airbyte"], "job-") || labels["kestra.io/taskrun-id"] != ""
}

// exemptsManager goes by the whole name, unless the exempt marker is a default one, which is the start of a name.
func (r *Reader) exemptsManager(name string) bool {
	return slices.ContainsFunc(r.ExemptMarkers, func(m Marker) bool {
		return m.Manager != "" && hasPrefixFold(name, m.Manager) &&
			(len(name) == len(m.Manager) || slices.ContainsFunc(DefaultMarkers(), func(known Marker) bool {
				return !known.OfOperator && known.Equal(m)
			}))
	})
}

// fieldSet is the tree of the fields that one manager owns. The key "." stands for the field that holds it.
type fieldSet map[string]fieldSet

// fieldsOf returns nil if the entry cannot be read.
func fieldsOf(entry metav1.ManagedFieldsEntry) (fields fieldSet) {
	if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
		return nil
	}
	return fields
}

func (s fieldSet) has(path ...string) bool {
	for _, key := range path {
		s = s[key]
	}
	return s != nil
}

func (s fieldSet) holdsMoreThanAdjustments() bool {
	for key, inner := range s {
		if key != "." && !slices.Contains(adjustments, key) && inner.holdsMoreThanAdjustments() {
			return true
		}
	}
	return len(s) == 0
}
