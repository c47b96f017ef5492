package cluster

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/object"
)

// Manifest returns o as JSON, without its status and managed fields. It asks the API server unless the cache
// holds the manifest. It returns nil if the object is gone, or has changed since it was cached.
func (c *Client) Manifest(ctx context.Context, o *object.Object) ([]byte, error) {
	if cached, err := o.Manifest(); cached != nil || err != nil {
		return cached, err
	}
	result := c.request(http.MethodGet, o.Kind, o.Namespace).Name(o.Name).SetHeader("Accept", runtime.ContentTypeJSON).Timeout(RequestTimeout).Do(ctx)
	if IsGone(result.Error()) {
		return nil, nil
	}
	data, err := result.Raw()
	whole := &unstructured.Unstructured{}
	if err == nil {
		err = whole.UnmarshalJSON(data)
	}
	if err != nil || whole.GetUID() != o.UID || whole.GetResourceVersion() != o.ResourceVersion {
		return nil, err
	}
	whole.SetManagedFields(nil)
	delete(whole.Object, "status")
	// This annotation repeats the whole object.
	unstructured.RemoveNestedField(whole.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
	return whole.MarshalJSON()
}
