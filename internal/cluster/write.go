package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/object"
)

// acceptMetadata keeps an object's body, such as a Secret's data, out of the reply to a write.
const acceptMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

// write sends a request that client-go will not retry. By then, the live checks before the request would be stale.
func (c *Client) write(ctx context.Context, verb string, key object.Key, contentType string, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request := c.request(verb, key.Kind, key.Namespace).Name(key.Name).MaxRetries(0).Timeout(RequestTimeout)
	request.SetHeader("Accept", acceptMetadata) // guard: no-secret-in-reply
	return request.SetHeader("Content-Type", contentType).Body(data).Do(ctx).Error()
}

func (c *Client) patchMetadata(ctx context.Context, key object.Key, metadata any) error {
	return c.write(ctx, http.MethodPatch, key, string(types.MergePatchType), map[string]any{"metadata": metadata})
}

// Delete deletes o only if it still has the UID and the resourceVersion that were evaluated.
func (c *Client) Delete(ctx context.Context, o *object.Object) error {
	return c.write(ctx, http.MethodDelete, o.Key, runtime.ContentTypeJSON, metav1.DeleteOptions{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions: &metav1.Preconditions{
			UID:             new(o.UID()),             // guard: uid-precondition
			ResourceVersion: new(o.ResourceVersion()), // guard: version-precondition
		},
		// By default a Job's Pods would be orphaned. Foreground deletion would let one finalizer hold the Job for ever.
		PropagationPolicy: new(metav1.DeletePropagationBackground), // guard: background-propagation
	})
}

// SetOwner makes owner the only owner of o, if o has not changed since it was evaluated.
func (c *Client) SetOwner(ctx context.Context, o, owner *object.Object) error {
	return c.patchMetadata(ctx, o.Key, metav1.ObjectMeta{
		UID:             o.UID(),
		ResourceVersion: o.ResourceVersion(), // guard: adoption-precondition
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: owner.Kind.APIVersion(), Kind: owner.Kind.Kind, Name: owner.Name, UID: owner.UID()},
		},
	})
}

// Annotate sets an annotation, or removes it if value is empty, if o has not changed since it was evaluated.
func (c *Client) Annotate(ctx context.Context, o *object.Object, key, value string) error {
	// In a merge patch, null removes a key.
	annotations := map[string]*string{key: nil}
	if value != "" {
		annotations[key] = &value
	}
	metadata := map[string]any{"uid": o.UID(), "resourceVersion": o.ResourceVersion(), "annotations": annotations}
	return c.patchMetadata(ctx, o.Key, metadata)
}

// Event is a Kubernetes Event on one object.
type Event struct {
	object.Key
	UID             string
	Warning         bool
	Reason, Message string
}

// Emit creates an Event. Its name is a hash of its content, so that a restart does not repeat one that is still there.
func (c *Client) Emit(ctx context.Context, e Event) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	now, uid, sum := metav1.Now(), types.UID(e.UID), sha256.Sum256([]byte(e.UID+e.Message))
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("gleaner.%x", sum[:12])},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: e.Kind.APIVersion(), Kind: e.Kind.Kind, Namespace: e.Namespace, Name: e.Name, UID: uid,
		},
		Type: corev1.EventTypeNormal, Reason: e.Reason, Message: e.Message,
		Source: corev1.EventSource{Component: "gleaner"}, ReportingController: "gleaner",
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	if e.Warning {
		event.Type = corev1.EventTypeWarning
	}
	_, err := c.Clientset.CoreV1().Events(e.Namespace).Create(ctx, event, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
