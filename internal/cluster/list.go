package cluster

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

const (
	pageTimeout     = 30 * time.Second
	defaultPageSize = 500
	maxPageBytes    = 4 << 20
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
	// mayStopEarly keeps the next page from being requested early, because the caller often wants only the first.
	mayStopEarly bool
}

func (q Query) format() kinds.Format {
	if q.Metadata {
		return kinds.MetadataOnly
	}
	return q.Kind.Format
}

// Named selects one object's metadata. Unlike Client.Get, it needs only the right to list, which a watch needs anyway.
func Named(key object.Key) Query {
	byName := fields.OneTermEqualSelector("metadata.name", key.Name)
	return Query{Kind: key.Kind, Namespace: key.Namespace, Metadata: true, Fields: byName.String()}
}

func (q Query) narrow(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector, options.FieldSelector = q.Labels, q.Fields
	return options
}

// Example returns an empty object of the type that q's lists and watches hold.
func (q Query) Example() (runtime.Object, error) {
	switch q.format() {
	case kinds.MetadataOnly:
		return &metav1.PartialObjectMetadata{}, nil
	case kinds.Typed:
		return scheme.Scheme.New(q.Kind.GVR().GroupVersion().WithKind(q.Kind.Kind))
	default:
		return &unstructured.Unstructured{}, nil
	}
}

func (c *Client) listRequest(q Query, options metav1.ListOptions) *rest.Request {
	return c.request(http.MethodGet, q.Kind, q.Namespace).VersionedParams(new(q.narrow(options)), scheme.ParameterCodec)
}

// pageRequest is a request for one page, which runs by itself until its reply has been read.
type pageRequest struct {
	query   Query
	options metav1.ListOptions
	listed  func(version string)
	// close ends the request, and gives up the reply. It may be called more than once.
	close func()

	done chan struct{}
	body []byte
	err  error
}

// requestPage starts a request, which the caller must visit or close. expected is the likely size in bytes, or 0.
func (c *Client) requestPage(ctx context.Context, q Query, options metav1.ListOptions, expected int64) *pageRequest {
	limit := int64(maxPageBytes)
	if options.Limit == 1 {
		limit = anySize
	}
	request := c.listRequest(q, options).SetHeader("Accept", encodings[q.format()].accept)
	if q.Metadata {
		// The check of a Namespace lists every resource, and so some deprecated ones.
		request.WarningHandler(rest.NoWarnings{})
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	p := &pageRequest{query: q, options: options, listed: c.BeginList(q.Kind), done: make(chan struct{})}
	var release func()
	go func() {
		defer close(p.done)
		p.body, release, p.err = c.pageSlots.read(ctx, q.Namespace, request, replySize{limit, min(expected, limit)})
	}()
	p.close = sync.OnceFunc(func() {
		cancel()
		<-p.done
		release()
	})
	return p
}

// visit waits for the reply, decodes it with Query.decodePage, and closes the request.
func (p *pageRequest) visit(
	beforeObjects func(metav1.ListMeta), visit func(runtime.Object) error,
) (metav1.ListMeta, error) {
	defer p.close()
	if <-p.done; p.err != nil {
		return metav1.ListMeta{}, p.err
	}
	page, err := p.query.decodePage(p.body, beforeObjects, visit)
	if err == nil && p.options.Continue == "" {
		p.listed(page.ResourceVersion)
	}
	return page, err
}

// each visits the objects of a list. While it decodes a page of protobuf, it already asks for the next.
// The API server limits a page only by its number of objects, so that number follows the size of the objects.
//
// If the list outlives its continue token, it goes on with the newer token that the API server offers.
// It then still shows every object that existed throughout.
// It returns its first resourceVersion, so that a watch from there misses no change.
func (c *Client) each(ctx context.Context, q Query, visit func(runtime.Object) error) (version string, err error) {
	most := cmp.Or(q.Kind.PageSize, defaultPageSize)
	// With no resourceVersion the list is consistent, and the server honours the limit.
	next := c.requestPage(ctx, q, metav1.ListOptions{Limit: most}, 0)
	defer func() { next.close() }()
	for {
		this, options := next, next.options
		requestNext := func(page metav1.ListMeta) {
			size := int64(len(this.body))
			options.Limit, options.Continue = min(max(options.Limit*(maxPageBytes*3/4)/size, 1), most), page.Continue
			next = c.requestPage(ctx, q, options, size+size/16)
		}
		page, err := this.visit(func(page metav1.ListMeta) {
			if page.Continue != "" && !q.mayStopEarly {
				requestNext(page)
			}
		}, visit)
		version = cmp.Or(version, page.ResourceVersion)
		switch token := offeredToken(this.err); {
		case errors.Is(this.err, errTooLarge):
			options.Limit = max(options.Limit/16, 1)
			next = c.requestPage(ctx, q, options, 0)
		case token != "" && token != options.Continue:
			options.Continue = token
			next = c.requestPage(ctx, q, options, 0)
		case err != nil:
			return "", err
		case page.Continue == "":
			return version, nil
		case next == this:
			requestNext(page)
		}
	}
}

func offeredToken(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsResourceExpired(err) {
		return status.ErrStatus.Continue
	}
	return ""
}

// Any reports whether at least one object matches the query, and returns the resourceVersion of that answer.
func (c *Client) Any(ctx context.Context, q Query) (found bool, version string, err error) {
	q.Metadata = true
	for options := (metav1.ListOptions{Limit: 1}); ; {
		page, err := c.requestPage(ctx, q, options, 0).visit(func(metav1.ListMeta) {}, func(runtime.Object) error {
			found = true
			return nil
		})
		if err != nil || found || page.Continue == "" {
			return found, page.ResourceVersion, err
		}
		options.Continue = page.Continue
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

// ListMetadata visits the metadata of each object of a consistent list.
func (c *Client) ListMetadata(ctx context.Context, q Query, visit func(metav1.Object)) error {
	q.Metadata = true
	_, err := c.each(ctx, q, func(raw runtime.Object) error {
		accessor, err := meta.Accessor(raw)
		if err == nil {
			visit(accessor)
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
	return c.listRequest(q, options).Watch(ctx)
}

// Find returns an object's metadata by listing its name, or nil if there is no such object.
func (c *Client) Find(ctx context.Context, key object.Key) (found *object.Object, err error) {
	_, err = c.List(ctx, Named(key), func(o *object.Object) { found = o })
	if key.Kind.CRD && apierrors.IsNotFound(err) {
		// The objects of a CRD are deleted with it.
		if served, discoveryErr := c.ServedVersions(ctx, key.Kind); discoveryErr == nil && len(served) == 0 {
			return nil, nil
		}
	}
	return found, err
}

// GetOrFind is Get that falls back on Find, for a caller that may have the permission for only one of the two.
func (c *Client) GetOrFind(ctx context.Context, key object.Key) (*object.Object, error) {
	o, err := c.Get(ctx, key)
	if apierrors.IsForbidden(err) {
		if listed, listErr := c.Find(ctx, key); listErr == nil {
			return listed, nil
		}
	}
	return o, err
}
