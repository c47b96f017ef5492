package object

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

// Tekton copies the labels and annotations of a Pipeline or Task to each run, and from there to the claims of the
// run's affinity assistant. The tool that installed the Pipeline creates none of those again.

// isCopiedByTekton reports whether every label and annotation with the key is such a copy.
func isCopiedByTekton(kind *kinds.Kind, meta metav1.Object, key string) bool {
	isClaim := kind == kinds.PVC && kinds.Tekton.OwnsInstanceLabel(meta.GetLabels())
	if !isClaim && kind.Group != kinds.TektonGroup {
		return false
	}
	for _, path := range pathsOfKey(meta, key) {
		hasWriter := false
		for _, entry := range meta.GetManagedFields() {
			fields := fieldsOf(entry)
			if !fields.has(path...) {
				continue
			}
			hasWriter = true
			// The StatefulSet controller creates an assistant's claim, with all its labels.
			isCopy := (isClaim && fields.has("f:spec", "f:accessModes")) || isTektonsController(meta, entry.Manager)
			if !isCopy || entry.Operation != metav1.ManagedFieldsOperationUpdate { // guard: marker-of-a-deployed-run
				return false
			}
		}
		if !hasWriter && !isClaim { // guard: marker-of-an-unknown-writer
			return false
		}
	}
	return true
}

// isTektonsController knows the controller as the manager that has written a run's status, but has not created the run.
// Its name would not do: that is "controller" in Tekton's own image, as it is for many programs that create runs.
func isTektonsController(run metav1.Object, manager string) bool {
	wrote := func(path ...string) bool {
		return slices.ContainsFunc(run.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == manager && fieldsOf(entry).has(path...)
		})
	}
	return wrote("f:status", "f:conditions") && !wrote("f:spec", ".")
}

// pathsOfKey returns the paths, in a fieldSet, of the labels and annotations that have the key in any letter case.
func pathsOfKey(meta metav1.Object, key string) (paths [][]string) {
	for field, pairs := range map[string]map[string]string{
		"f:labels": meta.GetLabels(), "f:annotations": meta.GetAnnotations(),
	} {
		for name := range pairs {
			if strings.EqualFold(name, key) {
				paths = append(paths, []string{"f:metadata", field, "f:" + name})
			}
		}
	}
	return paths
}
