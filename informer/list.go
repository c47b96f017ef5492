package informer

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// List visits once what Start would cache. It needs no permission to watch.
func List(ctx context.Context, options Options, visit func(*object.Object)) error {
	for _, versions := range options.Kinds.InListOrder(options.Client.Reader.Features).ByResource() {
		if versions[0] == kinds.Namespace && len(options.Namespaces) > 0 {
			if err := getNamespaces(ctx, options, visit); err != nil {
				return err
			}
			continue
		}
		listed, err := listResource(ctx, options, versions, visit)
		if versions[0].StandsFor != nil && apierrors.IsForbidden(err) {
			options.Log.Warn("not allowed to list a kind that workloads may own, so its objects and their keep marks are left out", "resource", versions[0].Qualified())
			continue
		}
		if err != nil {
			return err
		}
		for _, kind := range versions {
			if kind != listed && options.Unserved != nil {
				options.Unserved(kind)
			}
		}
	}
	return nil
}

// listResource lists the first of the versions that the API server serves, and returns that version. It returns nil if there is none.
func listResource(ctx context.Context, options Options, versions kinds.Set, visit func(*object.Object)) (*kinds.Kind, error) {
	kind := versions[0]
	err := listKind(ctx, options, kind, visit)
	if !kind.CRD || !apierrors.IsNotFound(err) {
		return kind, err
	}
	served, discoveryErr := options.Client.ServedVersions(ctx, kind)
	switch usable := versions.Where(func(k *kinds.Kind) bool { return slices.Contains(served, k.Version) }); {
	case discoveryErr != nil:
		return nil, fmt.Errorf("%w, and %w", err, discoveryErr)
	case len(usable) > 0:
		return usable[0], listKind(ctx, options, usable[0], visit)
	case kind.StandsFor != nil:
		// Nobody asked for this kind, so that it is missing is no news.
	case len(served) > 0:
		options.Log.Warn("skipping a kind whose CRD does not serve the version that gleaner reads", "kind", kind.Name, "apiVersion", kind.APIVersion(), "served", served)
	default:
		options.Log.Warn("skipping a kind whose CRD is not installed", "kind", kind.Name, "apiVersion", kind.APIVersion())
	}
	return nil, nil
}

func listKind(ctx context.Context, options Options, kind *kinds.Kind, visit func(*object.Object)) error {
	for _, query := range options.queries(kind) {
		if _, err := options.Client.List(ctx, query, visit); err != nil {
			return fmt.Errorf("cannot list %s: %w", kind.Qualified(), err)
		}
	}
	return nil
}

// getNamespaces reads the Namespaces one by one, because a Role can grant only get. The chart's ClusterRole grants list instead.
func getNamespaces(ctx context.Context, options Options, visit func(*object.Object)) error {
	for _, name := range options.Namespaces {
		namespace, err := options.Client.GetOrFind(ctx, object.NamespaceKey(name))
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
