package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/kinds"
)

// ServedVersions returns the versions at which the API server serves a custom resource. It returns none if the CRD is
// not installed. That answer rests only on replies that succeeded, because a gateway can answer any request with a 404.
func (c *Client) ServedVersions(ctx context.Context, kind *kinds.Kind) (versions []string, err error) {
	var groups metav1.APIGroupList
	if err := c.discover(ctx, "/apis", &groups); err != nil {
		return nil, err
	}
	if len(groups.Groups) == 0 {
		return nil, errors.New("discovery lists no API group at all")
	}
	for _, group := range groups.Groups {
		if group.Name != kind.Group {
			continue
		}
		for _, version := range group.Versions {
			var resources metav1.APIResourceList
			if err := c.discover(ctx, "/apis/"+version.GroupVersion, &resources); err != nil {
				return nil, err
			}
			if slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Name == kind.Resource }) {
				versions = append(versions, version.Version)
			}
		}
	}
	return versions, nil
}

func (c *Client) discover(ctx context.Context, path string, into runtime.Object) error {
	body, err := c.Clientset.CoreV1().RESTClient().Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).Timeout(RequestTimeout).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return fmt.Errorf("cannot read the discovery document %s: %w", path, err)
	}
	return nil
}
