package admin

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// NamespaceLabels reads one label of each of the named Namespaces.
func (s *Source) NamespaceLabels(ctx context.Context, names []string, key string) (map[string]string, error) {
	_, client, err := s.Connection.Connect(&object.Reader{})
	if err != nil || len(names) == 0 {
		return nil, err
	}
	values := map[string]string{}
	note := func(meta metav1.Object) { values[meta.GetName()] = meta.GetLabels()[key] }
	if client.ListMetadata(ctx, cluster.Query{Kind: kinds.Namespace}, note) == nil {
		return values, nil
	}
	// A Role can allow its own Namespace to be read, but not a list of all.
	for _, name := range names {
		namespace, err := client.GetOrFind(ctx, object.NamespaceKey(name))
		if err != nil {
			return nil, fmt.Errorf("--by-label cannot read the labels of the Namespace %s: %w", name, err)
		}
		if namespace != nil {
			values[name] = namespace.Labels()[key]
		}
	}
	return values, nil
}
