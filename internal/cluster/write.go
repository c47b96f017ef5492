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

// Delete deletes o only if it is still the very object, and the very version, that was judged.
func (c *Client) Delete(ctx context.Context, o *object.Object) error {
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:      metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions: &metav1.Preconditions{UID: &o.UID, ResourceVersion: &o.ResourceVersion},
		// Left unsaid, a Job's Pods are orphaned. Foreground would let one finalizer hold the Job for ever.
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil {
		return err
	}
	return c.write(http.MethodDelete, o.Key, runtime.ContentTypeJSON, body).Do(ctx).Error()
}

// SetOwner makes owner the only owner of o, if o is still the version that was judged.
func (c *Client) SetOwner(ctx context.Context, o, owner *object.Object) error {
	body, err := json.Marshal(map[string]metav1.ObjectMeta{"metadata": {
		UID: o.UID, ResourceVersion: o.ResourceVersion,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: owner.Kind.APIVersion(), Kind: owner.Kind.Kind, Name: owner.Name, UID: owner.UID}},
	}})
	if err != nil {
		return err
	}
	return c.write(http.MethodPatch, o.Key, string(types.MergePatchType), body).Do(ctx).Error()
}
