package cluster

import (
	"context"
	"net/http"
	"time"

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
	pageTimeout = 30 * time.Second

	// UnfinishedPods is the field selector of Pods that may still use something.
	UnfinishedPods = "status.phase!=Succeeded,status.phase!=Failed"
	// FinishedPods selects the others: a field selector has no "or".
	FinishedPods = "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown"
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

// metadataOnly holds for every kind of which the rules read no more. So no Secret's data is ever requested.
func (q Query) metadataOnly() bool {
	return q.Metadata || kinds.Set{kinds.Namespace, kinds.ConfigMap, kinds.Secret, kinds.ServiceAccount, kinds.Role, kinds.Claim}.Has(q.Kind)
}

// pageSize is larger for the kinds that are small and leak by the ten thousand. For each page the
// API server's cache walks all that is left of the list, so its work grows with the number of pages.
func (q Query) pageSize() int64 {
	switch q.Kind {
	case kinds.Service:
		return 2500
	case kinds.EndpointSlice:
		// A live one holds up to 100 endpoints, and a page is decoded whole.
		return 1000
	}
	return 500
}

// Named selects one object's metadata. Unlike Get, it needs no right that watching does not need already.
func Named(key object.Key) Query {
	return Query{Kind: key.Kind, Namespace: key.Namespace, Metadata: true, Fields: fields.OneTermEqualSelector("metadata.name", key.Name).String()}
}

func (q Query) narrow(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector, options.FieldSelector = q.Labels, q.Fields
	return options
}

// Example returns an empty object of the type that q's lists and watches hold.
func (q Query) Example() (runtime.Object, error) {
	if q.metadataOnly() {
		return &metav1.PartialObjectMetadata{}, nil
	}
	if q.Kind.Custom != nil {
		return &unstructured.Unstructured{}, nil
	}
	return scheme.Scheme.New(q.Kind.GVR().GroupVersion().WithKind(q.Kind.Kind))
}

func (c *Client) page(ctx context.Context, q Query, next string) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	// With no resourceVersion the list is consistent, and the server honours the limit.
	options := q.narrow(metav1.ListOptions{Limit: q.pageSize(), Continue: next})
	if q.metadataOnly() {
		return c.metadata.Resource(q.Kind.GVR()).Namespace(scoped(q.Kind, q.Namespace)).List(ctx, options)
	}
	if q.Kind.Custom != nil {
		return c.dynamic.Resource(q.Kind.GVR()).Namespace(q.Namespace).List(ctx, options)
	}
	return c.request(http.MethodGet, q.Kind, q.Namespace).VersionedParams(&options, scheme.ParameterCodec).Do(ctx).Get()
}

// each holds one page in memory at a time, and returns the list's resourceVersion.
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
	if q.metadataOnly() {
		return c.metadata.Resource(q.Kind.GVR()).Namespace(scoped(q.Kind, q.Namespace)).Watch(ctx, options)
	}
	if q.Kind.Custom != nil {
		return c.dynamic.Resource(q.Kind.GVR()).Namespace(q.Namespace).Watch(ctx, options)
	}
	return c.request(http.MethodGet, q.Kind, q.Namespace).VersionedParams(&options, scheme.ParameterCodec).Watch(ctx)
}
