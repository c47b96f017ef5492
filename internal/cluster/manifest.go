package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"gleaner/internal/object"
)

// Manifest returns o as JSON, without its status and managed fields. It asks the API server unless the cache
// holds the manifest. It returns nil if the object is gone, or has changed since it was cached.
//
// Only a few large manifests are handed out at a time.
// The caller must call release, even after an error, when it is done with this one.
func (c *Client) Manifest(ctx context.Context, o *object.Object) (manifest []byte, release func(), err error) {
	if cached, err := o.Manifest(); cached != nil || err != nil {
		return cached, func() {}, err
	}
	body, release, err := c.readJSON(ctx, o.Namespace, c.request(http.MethodGet, o.Kind, o.Namespace).Name(o.Name))
	if apierrors.IsForbidden(err) {
		release()
		body, release, err = c.readJSON(ctx, o.Namespace, c.listRequest(Named(o.Key), metav1.ListOptions{}))
	}
	if IsGone(err, o.Key) {
		return nil, release, nil
	}
	if err == nil {
		manifest, err = trimManifest(body, o)
	}
	return manifest, release, err
}

// Whole returns an object with its status but without its managed fields, or nil if the server says that there is none.
func (c *Client) Whole(ctx context.Context, key object.Key) (*unstructured.Unstructured, error) {
	request := c.request(http.MethodGet, key.Kind, key.Namespace).Name(key.Name)
	body, release, err := c.readJSON(ctx, key.Namespace, request)
	defer release()
	if IsGone(err, key) {
		return nil, nil
	}
	whole := &unstructured.Unstructured{}
	if err == nil {
		err = whole.UnmarshalJSON(body)
	}
	whole.SetManagedFields(nil)
	return whole, err
}

func (c *Client) readJSON(ctx context.Context, namespace string, request *rest.Request) ([]byte, func(), error) {
	request.SetHeader("Accept", runtime.ContentTypeJSON).Timeout(RequestTimeout)
	return c.manifestSlots.read(ctx, namespace, request, replySize{limit: anySize})
}

// trimManifest takes the object, or a list that may hold it.
func trimManifest(body []byte, o *object.Object) ([]byte, error) {
	decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, body)
	whole, _ := decoded.(*unstructured.Unstructured)
	if list, isList := decoded.(*unstructured.UnstructuredList); isList && len(list.Items) == 1 {
		whole = &list.Items[0]
	}
	if err != nil || whole == nil || whole.GetUID() != o.UID() || whole.GetResourceVersion() != o.ResourceVersion() {
		return nil, err
	}
	whole.SetManagedFields(nil)
	delete(whole.Object, "status")
	// This annotation repeats the whole object.
	unstructured.RemoveNestedField(whole.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	var manifest bytes.Buffer
	encoder := json.NewEncoder(&manifest)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(whole.Object)
	return manifest.Bytes(), err
}
