package cluster

import (
	"context"
	"encoding/json"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/object"
)

// Delete deletes o only if it still has the UID and the resourceVersion that were evaluated.
func (c *Client) Delete(ctx context.Context, o *object.Object) error {
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions: &metav1.Preconditions{
			UID:             new(o.UID()),             // guard: uid-precondition
			ResourceVersion: new(o.ResourceVersion()), // guard: version-precondition
		},
		// By default a Job's Pods would be orphaned. Foreground deletion would let one finalizer hold the Job for ever.
		PropagationPolicy: new(metav1.DeletePropagationBackground), // guard: background-propagation
	})
	if err != nil {
		return err
	}
	return c.write(http.MethodDelete, o.Key, runtime.ContentTypeJSON, body).Do(ctx).Error()
}

// SetOwner makes owner the only owner of o, if o has not changed since it was evaluated.
func (c *Client) SetOwner(ctx context.Context, o, owner *object.Object) error {
	body, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {
		UID:             o.UID(),
		ResourceVersion: o.ResourceVersion(), // guard: adoption-precondition
		OwnerReferences: []metav1.OwnerReference{{APIVersion: owner.Kind.APIVersion(), Kind: owner.Kind.Kind, Name: owner.Name, UID: owner.UID()}},
	}})
	if err != nil {
		return err
	}
	return c.write(http.MethodPatch, o.Key, string(types.MergePatchType), body).Do(ctx).Error()
}

// Annotate sets an annotation, or removes it if value is empty, if o has not changed since it was evaluated.
func (c *Client) Annotate(ctx context.Context, o *object.Object, key, value string) error {
	// In a merge patch, null removes a key.
	annotations := map[string]*string{key: nil}
	if value != "" {
		annotations[key] = &value
	}
	body, err := json.Marshal(map[string]map[string]any{"metadata": {"uid": o.UID(), "resourceVersion": o.ResourceVersion(), "annotations": annotations}})
	if err != nil {
		return err
	}
	return c.write(http.MethodPatch, o.Key, string(types.MergePatchType), body).Do(ctx).Error()
}
