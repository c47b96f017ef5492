package admin

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/object"
)

// namespacesAtOnce is how many Namespaces are read at once.
const namespacesAtOnce = 8

// NamespaceLabels reads one label of each of the named Namespaces. It only warns of those that it may not read.
func (s *Source) NamespaceLabels(ctx context.Context, names []string, key string) (map[string]string, error) {
	_, client, err := s.Connection.Connect(&object.Reader{})
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	var refused []string
	var mu sync.Mutex
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(namespacesAtOnce)
	for _, name := range names {
		reads.Go(func() error {
			namespace, err := client.GetOrFind(ctx, object.NamespaceKey(name))
			mu.Lock()
			defer mu.Unlock()
			switch {
			case apierrors.IsForbidden(err):
				refused = append(refused, name)
			case err != nil:
				return fmt.Errorf("--by-label cannot read the labels of the Namespace %s: %w", name, err)
			case namespace != nil:
				values[name] = namespace.Labels()[key]
			}
			return nil
		})
	}
	if err = reads.Wait(); len(refused) > 0 {
		s.Log.Warn("you may not get some Namespaces, so their objects are grouped by their own labels alone",
			"namespaces", len(refused), "first", slices.Min(refused))
	}
	return values, err
}
