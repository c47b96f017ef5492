package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/kinds"
)

// DiscoveryAge is how long a deletion may rely on what the API server has said about the kinds that it serves.
const DiscoveryAge = 10 * time.Second

// discovery holds the last answer for each path, because gleaner asks about a dozen kinds at a time.
type discovery struct {
	// mu is held during a request, so that the other callers wait for its answer.
	mu      sync.Mutex
	answers map[string]answer
	// ownerKinds lets the reads of one kind be shared, because kinds are compared by pointer.
	ownerKinds sync.Map
}

type answer struct {
	at  time.Time
	err error
	// A document has either groups or resources.
	Groups    []metav1.APIGroup    `json:"groups"`
	Resources []metav1.APIResource `json:"resources"`
}

// ServedVersions returns the versions at which the API server serves a custom resource. It returns none if the CRD is
// not installed. That answer rests only on replies that succeeded, because a gateway can answer any request with a 404.
func (c *Client) ServedVersions(ctx context.Context, kind *kinds.Kind) ([]string, error) {
	return c.ServedVersionsWithin(ctx, kind, 0)
}

// ServedVersionsWithin is ServedVersions from answers of at most the given age.
func (c *Client) ServedVersionsWithin(ctx context.Context, kind *kinds.Kind, maxAge time.Duration) ([]string, error) {
	var versions []string
	err := c.eachResource(ctx, kind.Group, maxAge, func(version string, r metav1.APIResource) {
		if r.Name == kind.Resource {
			versions = append(versions, version)
		}
	})
	return versions, err
}

// KindOf describes the kind of an owner reference well enough to read an object's metadata.
// It returns nil if the API server does not serve the kind.
func (c *Client) KindOf(ctx context.Context, groupKind schema.GroupKind) (found *kinds.Kind, err error) {
	err = c.eachResource(ctx, groupKind.Group, DiscoveryAge, func(version string, r metav1.APIResource) {
		if found == nil && r.Kind == groupKind.Kind && !strings.Contains(r.Name, "/") {
			found = &kinds.Kind{Kind: r.Kind, Group: groupKind.Group, Version: version, Resource: r.Name}
			found.Name, found.ClusterScoped = strings.ToLower(r.Kind), !r.Namespaced
		}
	})
	if found == nil || err != nil {
		return nil, err
	}
	known, _ := c.discovery.ownerKinds.LoadOrStore(found.GVR(), found)
	return known.(*kinds.Kind), nil
}

func (c *Client) eachResource(
	ctx context.Context, group string, maxAge time.Duration, visit func(version string, r metav1.APIResource),
) error {
	prefix, versions := "/api/", []metav1.GroupVersionForDiscovery{{GroupVersion: "v1", Version: "v1"}}
	if group != "" {
		all := c.discover(ctx, "/apis", maxAge)
		if all.err == nil && len(all.Groups) == 0 {
			return errors.New("discovery lists no API group at all")
		}
		i := slices.IndexFunc(all.Groups, func(g metav1.APIGroup) bool { return g.Name == group })
		if i < 0 {
			return all.err
		}
		prefix, versions = "/apis/", all.Groups[i].Versions
	}
	for _, version := range versions {
		document := c.discover(ctx, prefix+version.GroupVersion, maxAge)
		if document.err != nil {
			return document.err
		}
		for _, resource := range document.Resources {
			visit(version.Version, resource)
		}
	}
	return nil
}

func (c *Client) discover(ctx context.Context, path string, maxAge time.Duration) answer {
	d := c.discovery
	d.mu.Lock()
	defer d.mu.Unlock()
	last, found := d.answers[path]
	if last.err != nil {
		maxAge = min(maxAge, time.Second)
	}
	if found && time.Since(last.at) < maxAge {
		return last
	}
	var a answer
	body, err := c.Clientset.CoreV1().RESTClient().Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).
		Timeout(RequestTimeout).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &a)
	}
	if err != nil {
		a = answer{err: fmt.Errorf("cannot read the discovery document %s: %w", path, err)}
	}
	a.at = time.Now()
	d.answers[path] = a
	return a
}
