package cluster

import (
	"cmp"
	"context"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

const (
	pageTimeout     = 30 * time.Second
	defaultPageSize = 500
)

// Query selects objects of one kind.
type Query struct {
	Kind *kinds.Kind
	// Namespace is empty for all.
	Namespace string
	// Labels and Fields are selectors.
	Labels, Fields string
	// Metadata asks for metadata alone, whatever the kind.
	Metadata bool
}

func (q Query) format() kinds.Format {
	if q.Metadata {
		return kinds.MetadataOnly
	}
	return q.Kind.Format
}

// Named selects one object's metadata. Unlike Client.Get, it needs only the permission to list, which a watch needs anyway.
func Named(key object.Key) Query {
	return Query{Kind: key.Kind, Namespace: key.Namespace, Metadata: true, Fields: fields.OneTermEqualSelector("metadata.name", key.Name).String()}
}

func (q Query) narrow(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector, options.FieldSelector = q.Labels, q.Fields
	return options
}

// Example returns an empty object of the type that q's lists and watches hold.
func (q Query) Example() (runtime.Object, error) {
	if q.format() == kinds.MetadataOnly {
		return &metav1.PartialObjectMetadata{}, nil
	}
	if q.format() == kinds.Unstructured {
		return &unstructured.Unstructured{}, nil
	}
	return scheme.Scheme.New(q.Kind.GVR().GroupVersion().WithKind(q.Kind.Kind))
}

func (c *Client) page(ctx context.Context, q Query, next string) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	// With no resourceVersion the list is consistent, and the server honours the limit.
	options := q.narrow(metav1.ListOptions{Limit: cmp.Or(q.Kind.PageSize, defaultPageSize), Continue: next})
	if q.format() == kinds.MetadataOnly {
		return c.metadata.Resource(q.Kind.GVR()).Namespace(scoped(q.Kind, q.Namespace)).List(ctx, options)
	}
	if q.format() == kinds.Unstructured {
		return c.dynamic.Resource(q.Kind.GVR()).Namespace(q.Namespace).List(ctx, options)
	}
	return c.request(http.MethodGet, q.Kind, q.Namespace).VersionedParams(&options, scheme.ParameterCodec).Do(ctx).Get()
}

// each visits the objects of a list, with one page in memory at a time. It returns the list's resourceVersion.
func (c *Client) each(ctx context.Context, q Query, visit func(runtime.Object) error) (string, error) {
	for next := ""; ; {
		page, err := c.page(ctx, q, next)
		if err != nil {
			return "", err
		}
		list, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		if err := meta.EachListItem(page, visit); err != nil {
			return "", err
		}
		if next = list.GetContinue(); next == "" {
			return list.GetResourceVersion(), nil
		}
	}
}

// List visits the trimmed objects of a consistent list, and returns its resourceVersion.
func (c *Client) List(ctx context.Context, q Query, visit func(*object.Object)) (string, error) {
	return c.each(ctx, q, func(raw runtime.Object) error {
		o, err := c.Reader.Read(q.Kind, raw)
		if err == nil {
			visit(o)
		}
		return err
	})
}

// ListLabels visits the name and labels of each object of a consistent list.
func (c *Client) ListLabels(ctx context.Context, q Query, visit func(name string, labels labels.Set)) error {
	q.Metadata = true
	_, err := c.each(ctx, q, func(raw runtime.Object) error {
		accessor, err := meta.Accessor(raw)
		if err == nil {
			visit(accessor.GetName(), accessor.GetLabels())
		}
		return err
	})
	return err
}

// Watch opens a watch. Its objects are of Example's type, not yet trimmed.
func (c *Client) Watch(ctx context.Context, q Query, options metav1.ListOptions) (watch.Interface, error) {
	options = q.narrow(options)
	options.Watch = true
	if q.format() == kinds.MetadataOnly {
		return c.metadata.Resource(q.Kind.GVR()).Namespace(scoped(q.Kind, q.Namespace)).Watch(ctx, options)
	}
	if q.format() == kinds.Unstructured {
		return c.dynamic.Resource(q.Kind.GVR()).Namespace(q.Namespace).Watch(ctx, options)
	}
	return c.request(http.MethodGet, q.Kind, q.Namespace).VersionedParams(&options, scheme.ParameterCodec).Watch(ctx)
}

// Find returns an object's metadata by listing its name, or nil if there is no such object.
func (c *Client) Find(ctx context.Context, key object.Key) (found *object.Object, err error) {
	_, err = c.List(ctx, Named(key), func(o *object.Object) { found = o })
	if key.Kind.CRD && apierrors.IsNotFound(err) {
		// The objects of a CRD are deleted with it.
		return nil, nil
	}
	return found, err
}
