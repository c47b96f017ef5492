package informer

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// List visits once what the informers would cache, and notes in known what it has listed. It needs no right to watch.
func List(ctx context.Context, options Options, known *index.Index, visit func(*object.Object)) error {
	for _, versions := range options.Kinds.InListOrder(options.Client.Reader.Features).ByResource() {
		listed, err := (&lister{options, versions, known, visit}).resource(ctx)
		if err != nil {
			return err
		}
		for _, kind := range versions {
			known.MarkSynced(kind, "")
			known.SetServed(kind, "", kind == listed)
		}
	}
	return nil
}

// lister lists one resource.
type lister struct {
	Options
	versions kinds.Set
	known    *index.Index
	visit    func(*object.Object)
}

func (l *lister) isGuard() bool { return l.areGuards(l.versions) }

// resource lists the first of the versions that the API server serves, and returns it, or nil if there is none.
func (l *lister) resource(ctx context.Context) (*kinds.Kind, error) {
	kind, maxAge := l.versions[0], cluster.DiscoveryAge
	if kind == kinds.Namespace && len(l.Namespaces) > 0 {
		return kind, l.getNamespaces(ctx)
	}
	if !kind.CRD || !l.isGuard() {
		if err := l.version(ctx, kind); !kind.CRD || !apierrors.IsNotFound(err) {
			return kind, err
		}
		maxAge = 0
	}
	served, err := l.Client.ServedVersionsWithin(ctx, kind, maxAge)
	switch usable := l.versions.AtVersions(served); {
	case err != nil:
		return nil, fmt.Errorf("cannot list %s: %w", kind.Qualified(), err)
	case len(usable) > 0:
		return usable[0], l.version(ctx, usable[0])
	case len(served) > 0:
		l.Log.Warn("skipping a kind whose CRD does not serve the version that gleaner reads",
			"kind", kind.Name, "apiVersion", kind.APIVersion(), "served", served)
	case !l.isGuard():
		l.Log.Warn("skipping a kind whose CRD is not installed", "kind", kind.Name, "apiVersion", kind.APIVersion())
	}
	return nil, nil
}

func (l *lister) version(ctx context.Context, kind *kinds.Kind) error {
	for _, query := range l.queries(kind) {
		_, err := l.Client.List(ctx, query, func(o *object.Object) {
			if l.Client.Reader.IsNeeded(o) {
				l.visit(o)
			}
		})
		if l.isGuard() && apierrors.IsForbidden(err) {
			l.known.SetForbidden(kind, query.Namespace, true)
			missing := cluster.Permission{Verb: "list", Resource: kind.GVR().GroupResource(), Namespace: query.Namespace}
			l.Log.Warn("a permission is missing, so whatever needs it is shown as kept", "permission", missing.String())
		} else if err != nil {
			return fmt.Errorf("cannot list %s: %w", kind.Qualified(), err)
		}
	}
	return nil
}

// getNamespaces reads the Namespaces one by one, because a Role can grant only get.
// The chart's ClusterRole grants list instead.
func (l *lister) getNamespaces(ctx context.Context) error {
	for _, name := range l.Namespaces {
		namespace, err := l.Client.GetOrFind(ctx, object.NamespaceKey(name))
		if err != nil {
			return fmt.Errorf("cannot get the Namespace, whose annotations may keep its objects: %w", err)
		}
		if namespace == nil {
			l.Log.Warn("there is no such namespace", "namespace", name)
		} else {
			l.visit(namespace)
		}
	}
	return nil
}
