package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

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
	whole, release, err := c.readWhole(ctx, o.Key)
	if err != nil || whole == nil || whole.GetUID() != o.UID() || whole.GetResourceVersion() != o.ResourceVersion() {
		return nil, release, err
	}
	delete(whole.Object, "status")
	// This annotation repeats the whole object.
	unstructured.RemoveNestedField(whole.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(whole.Object)
	return encoded.Bytes(), release, err
}

// Whole returns an object with its status but without its managed fields, or nil if the server says that there is none.
func (c *Client) Whole(ctx context.Context, key object.Key) (*unstructured.Unstructured, error) {
	whole, release, err := c.readWhole(ctx, key)
	release()
	return whole, err
}

func (c *Client) readWhole(ctx context.Context, key object.Key) (*unstructured.Unstructured, func(), error) {
	// The request's own time-out binds only the server. A large manifest takes two requests.
	ctx, cancel := context.WithTimeout(ctx, 2*RequestTimeout)
	defer cancel()
	request := c.request(http.MethodGet, key.Kind, key.Namespace).Name(key.Name)
	request.SetHeader("Accept", runtime.ContentTypeJSON).Timeout(RequestTimeout)
	body, release, err := c.manifestSlots.read(ctx, key.Namespace, request, replySize{limit: anySize})
	if IsGone(err, key) {
		return nil, release, nil
	}
	whole := &unstructured.Unstructured{}
	if err == nil {
		err = whole.UnmarshalJSON(body)
	}
	whole.SetManagedFields(nil)
	return whole, release, err
}
