package informer

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// List visits once what Start would cache. It needs no permission to watch.
func List(ctx context.Context, options Options, visit func(*object.Object)) error {
	for _, kind := range options.Kinds.InListOrder() {
		if kind == kinds.Namespace && len(options.Namespaces) > 0 {
			if err := getNamespaces(ctx, options, visit); err != nil {
				return err
			}
			continue
		}
		for _, query := range options.queries(kind) {
			_, err := options.Client.List(ctx, query, visit)
			if kind.CRD && apierrors.IsNotFound(err) {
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

// getNamespaces reads the Namespaces one by one, because a Role can grant only get. The chart's ClusterRole grants list instead.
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
			return fmt.Errorf("cannot get the Namespace, whose annotations may keep its objects: %w", err)
		}
		if namespace == nil {
			options.Log.Warn("there is no such namespace", "namespace", name)
			continue
		}
		visit(namespace)
	}
	return nil
}
