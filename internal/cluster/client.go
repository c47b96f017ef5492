// Package cluster is gleaner's client of the API server. It sends requests, and decides nothing.
package cluster

import (
	"context"
	"net/http"
	"path"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"gleaner/internal/cluster/clock"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// RequestTimeout bounds a request for one object, on both ends of the connection.
const RequestTimeout = 10 * time.Second

// Client is safe for concurrent use.
type Client struct {
	// Clientset speaks protobuf, which costs both ends a fraction of what JSON does.
	Clientset kubernetes.Interface
	// Host is the API server's address, for messages.
	Host string
	// Reader trims what the client reads. It must not be changed; see WithReader.
	Reader *object.Reader
	// Clock tells the API server's time, once any request has been answered.
	Clock    *clock.Cluster
	metadata metadata.Interface
	dynamic  dynamic.Interface
	// A worker lists while it holds a manifest, so the two must not compete for slots.
	pageSlots, manifestSlots *slots
	versions                 *versions
	discovery                *discovery
}

// New turns client-go's rate limiter off, so that --delete-rate is the only limit.
func New(config *rest.Config, reader *object.Reader) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	c := &Client{
		Host: config.Host, Reader: reader, Clock: clock.NewCluster(),
		pageSlots: newSlots(3, 2), manifestSlots: newSlots(3, 1),
		versions: &versions{highest: map[schema.GroupResource]uint64{}}, discovery: &discovery{answers: map[string]answer{}},
	}
	limitWindow(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateReader{next, c.Clock} })
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	if c.Clientset, err = kubernetes.NewForConfigAndClient(config, shared); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, shared); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfigAndClient(config, shared); err != nil {
		return nil, err
	}
	return c, nil
}

// WithReader returns a client that trims objects in another way, and shares all else with c.
func (c *Client) WithReader(reader *object.Reader) *Client {
	other := *c
	other.Reader = reader
	return &other
}

// scoped returns the namespace for a request's URL, which is none for a cluster-scoped object even if its Key has one.
func scoped(kind *kinds.Kind, namespace string) string {
	if kind.ClusterScoped {
		return ""
	}
	return namespace
}

func (c *Client) request(verb string, kind *kinds.Kind, namespace string) *rest.Request {
	prefix := "/api"
	if kind.Group != "" {
		prefix = "/apis"
	}
	namespace = scoped(kind, namespace)
	return c.Clientset.CoreV1().RESTClient().Verb(verb).AbsPath(path.Join(prefix, kind.APIVersion())).
		NamespaceIfScoped(namespace, namespace != "").Resource(kind.Resource)
}

// Get reads an object's metadata from the API server. It returns nil if the server says that there is none.
func (c *Client) Get(ctx context.Context, key object.Key) (*object.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	resource := c.metadata.Resource(key.Kind.GVR()).Namespace(scoped(key.Kind, key.Namespace))
	raw, err := resource.Get(ctx, key.Name, metav1.GetOptions{})
	if IsGone(err, key) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return c.Reader.Read(key.Kind, raw)
}
