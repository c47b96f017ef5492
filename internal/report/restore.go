package report

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"gleaner/internal/object"
)

// Restore turns a stored manifest into YAML that kubectl apply takes.
func Restore(manifest []byte) ([]byte, error) {
	old := &unstructured.Unstructured{}
	if err := old.UnmarshalJSON(manifest); err != nil {
		return nil, err
	}
	// The rest of the metadata is set by the API server, or names owners and controllers that would remove the object again.
	o := old.DeepCopy()
	delete(o.Object, "metadata")
	delete(o.Object, "status")
	o.SetName(old.GetName())
	o.SetNamespace(old.GetNamespace())
	o.SetLabels(old.GetLabels())
	o.SetAnnotations(old.GetAnnotations())
	if err := unstructured.SetNestedField(o.Object, "true", "metadata", "annotations", object.KeepMark); err != nil {
		return nil, err
	}
	if spec, ok := o.Object["spec"].(map[string]any); ok && o.GetKind() == "Service" {
		releaseAddresses(spec)
	}
	return yaml.Marshal(o.Object)
}

// releaseAddresses drops what the API server allocated to a Service, and may have given to another since.
func releaseAddresses(spec map[string]any) {
	if spec["clusterIP"] != corev1.ClusterIPNone {
		delete(spec, "clusterIP")
	}
	delete(spec, "clusterIPs")
	delete(spec, "healthCheckNodePort")
	ports, _ := spec["ports"].([]any)
	for _, port := range ports {
		if port, ok := port.(map[string]any); ok {
			delete(port, "nodePort")
		}
	}
}
