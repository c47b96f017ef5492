package controlplane

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"gleaner/test/fixture"
)

// Resource returns a dynamic client for o's kind and namespace.
func (c *ControlPlane) Resource(o fixture.Object) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(fixture.TypeOf(o))
	return c.Dynamic.Resource(resource).Namespace(o.GetNamespace())
}

// Create creates o, writes its status if it has one, and copies the new UID into o.
func (c *ControlPlane) Create(ctx context.Context, o fixture.Object) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		return err
	}
	wanted := (&unstructured.Unstructured{Object: content}).DeepCopy()
	wanted.SetGroupVersionKind(fixture.TypeOf(o))
	wanted.SetUID("")
	created, err := c.Resource(o).Create(ctx, wanted, metav1.CreateOptions{})
	// A kind without a status subresource, such as Argo's Workflow, has stored its status already.
	_, isCustom := o.(*unstructured.Unstructured)
	if err == nil && hasStatus(o) && (!isCustom || !reflect.DeepEqual(created.Object["status"], content["status"])) {
		created.Object["status"] = content["status"]
		_, err = c.Resource(o).UpdateStatus(ctx, created, metav1.UpdateOptions{})
		// Later versions require the SuccessCriteriaMet condition before Complete, but Kubernetes 1.30
		// rejects it. Retry without it.
		conditions, _, _ := unstructured.NestedSlice(created.Object, "status", "conditions")
		if err != nil && strings.Contains(err.Error(), "cannot set SuccessCriteriaMet") {
			_ = unstructured.SetNestedSlice(created.Object, conditions[1:], "status", "conditions")
			_, err = c.Resource(o).UpdateStatus(ctx, created, metav1.UpdateOptions{})
		}
	}
	if err != nil {
		return fmt.Errorf("creating %s: %w", fixture.Describe(o), err)
	}
	o.SetUID(created.GetUID())
	return nil
}

func hasStatus(o fixture.Object) bool {
	if custom, ok := o.(*unstructured.Unstructured); ok {
		return custom.Object["status"] != nil
	}
	status := reflect.ValueOf(o).Elem().FieldByName("Status")
	return status.IsValid() && !status.IsZero()
}

// Get reads o from the API server. It returns nil if no object has o's name and UID.
func (c *ControlPlane) Get(ctx context.Context, o fixture.Object) (*unstructured.Unstructured, error) {
	live, err := c.Resource(o).Get(ctx, o.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && live.GetUID() != o.GetUID()) {
		return nil, nil
	}
	return live, err
}

// Delete deletes o with background propagation.
func (c *ControlPlane) Delete(ctx context.Context, o fixture.Object) error {
	return c.Resource(o).Delete(ctx, o.GetName(), metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
}

// Patch applies a JSON merge patch.
func (c *ControlPlane) Patch(ctx context.Context, o fixture.Object, patch string, subresource ...string) error {
	_, err := c.Resource(o).Patch(ctx, o.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{},
		subresource...)
	return err
}
