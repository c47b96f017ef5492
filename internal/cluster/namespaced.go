package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

// NamespacedKinds describes each resource that Kubernetes empties when it deletes a Namespace, well enough to read its
// metadata. It fails if any API group does not answer, and so would the deletion of a Namespace.
func (c *Client) NamespacedKinds(ctx context.Context) (found kinds.Set, err error) {
	all := c.discover(ctx, "/apis", DiscoveryAge)
	if all.err == nil && len(all.Groups) == 0 {
		return nil, errors.New("discovery lists no API group at all")
	} else if all.err != nil {
		return nil, all.err
	}
	for _, group := range slices.Concat([]metav1.APIGroup{{}}, all.Groups) {
		err := c.eachResource(ctx, group.Name, DiscoveryAge, func(version string, r metav1.APIResource) {
			k := &kinds.Kind{Name: strings.ToLower(r.Kind), Kind: r.Kind, Group: group.Name, Version: version, Resource: r.Name}
			isEmptied := r.Namespaced && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete")
			if isEmptied && !slices.ContainsFunc(found, k.SameResource) {
				found = append(found, k)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
