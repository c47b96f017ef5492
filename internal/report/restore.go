package report

import (
	"encoding/json"
	"io"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Restore writes a stored manifest as one that kubectl apply takes. format is yaml or json.
func Restore(out io.Writer, manifest []byte, format string) error {
	restored, err := forApply(manifest)
	if err != nil {
		return err
	}
	return encode(out, restored, format)
}

func forApply(manifest []byte) (json.RawMessage, error) {
	old := &unstructured.Unstructured{}
	if err := old.UnmarshalJSON(manifest); err != nil {
		return nil, err
	}
	// The rest of the metadata is set by the API server, or names owners and controllers that would remove the object
	// again.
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
	if o.GetKind() == kinds.PV.Kind {
		// With the UID of the claim that is gone, the volume would stay Released. Without it, a new claim of that name
		// can bind it.
		unstructured.RemoveNestedField(o.Object, "spec", "claimRef", "uid")
		unstructured.RemoveNestedField(o.Object, "spec", "claimRef", "resourceVersion")
	}
	return json.Marshal(o.Object)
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

// Manifest prints an archived manifest as it is. format is yaml or json.
func Manifest(out io.Writer, manifest []byte, format string) error {
	return encode(out, json.RawMessage(manifest), format)
}
