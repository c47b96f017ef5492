package informer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// List visits once what Start would cache. It needs no right to watch.
func List(ctx context.Context, options Options, visit func(*object.Object)) error {
	// What an object belongs to is listed after it, so that a pair made meanwhile never looks like an orphan.
	rank := map[*kinds.Kind]int{kinds.Service: 1, kinds.Claim: 1, kinds.RoleBinding: 1, kinds.Job: 2}
	for _, kind := range slices.SortedStableFunc(slices.Values(options.Kinds), func(a, b *kinds.Kind) int { return cmp.Compare(rank[a], rank[b]) }) {
		if kind == kinds.Namespace && len(options.Namespaces) > 0 {
			if err := getNamespaces(ctx, options, visit); err != nil {
				return err
			}
			continue
		}
		for _, query := range options.queries(kind) {
			_, err := options.Client.List(ctx, query, visit)
			if kind.Custom != nil && apierrors.IsNotFound(err) {
				options.Log.Warn("skipping a kind whose CRD is not installed", "kind", kind.Name, "apiVersion", kind.APIVersion())
				break
			}
			if err != nil {
				return fmt.Errorf("cannot list %s: %w", kind.Qualified(), err)
			}
		}
	}
	return nil
}

// getNamespaces reads them one by one, which is all that a Role can grant. The chart's ClusterRole grants list instead.
func getNamespaces(ctx context.Context, options Options, visit func(*object.Object)) error {
	for _, name := range options.Namespaces {
		key := object.NamespaceKey(name)
		namespace, err := options.Client.Get(ctx, key)
		if apierrors.IsForbidden(err) {
			if _, listErr := options.Client.List(ctx, cluster.Named(key), func(o *object.Object) { namespace = o }); listErr == nil {
				err = nil
			}
		}
		if err != nil {
			return fmt.Errorf("cannot get the Namespace, whose marks count: %w", err)
		}
		if namespace == nil {
			options.Log.Warn("there is no such namespace", "namespace", name)
			continue
		}
		visit(namespace)
	}
	return nil
}
