package daemon

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/clock"
	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
)

// dropForbiddenDependents lets gleaner work with the permissions of a release that did not watch what workloads own.
func (d *daemon) dropForbiddenDependents(ctx context.Context) error {
	required := d.Permissions(false)
	optional := slices.DeleteFunc(d.Permissions(true), func(p cluster.Permission) bool {
		isOfView := slices.ContainsFunc(d.Rules.Dependents, func(view *kinds.Kind) bool { return view.GVR().GroupResource() == p.Resource })
		return !isOfView || (p.Verb != "list" && p.Verb != "watch") || slices.Contains(required, p)
	})
	missing, err := d.missingOf(ctx, optional)
	if len(missing) > 0 && len(d.Rules.Namespaces) > 1 {
		// A namespace in which gleaner cannot work at all must not cost the others this protection.
		var unusable []cluster.Permission
		unusable, err = d.missingOf(ctx, required)
		if len(unusable) < len(required) {
			missing = slices.DeleteFunc(missing, func(p cluster.Permission) bool {
				return slices.ContainsFunc(unusable, func(other cluster.Permission) bool { return other.Namespace == p.Namespace })
			})
		}
	}
	d.Rules.Dependents = d.Rules.Dependents.Where(func(view *kinds.Kind) bool {
		if slices.ContainsFunc(missing, func(p cluster.Permission) bool { return p.Resource == view.GVR().GroupResource() }) {
			d.unwatched = append(d.unwatched, view.Qualified())
			return false
		}
		return true
	})
	if len(d.unwatched) > 0 {
		d.Log.Warn("not allowed to list and watch some kinds that workloads may own, so gleaner/keep on their objects does not keep those workloads; grant that, and restart gleaner", "resources", d.unwatched)
	}
	return err
}

// missingOf waits for an answer. If gleaner may not ask, all permissions count as missing.
func (d *daemon) missingOf(ctx context.Context, permissions []cluster.Permission) ([]cluster.Permission, error) {
	for tries := 1; ; tries++ {
		missing, err := d.Client.Missing(ctx, permissions)
		switch {
		case err == nil || (d.Once != nil && tries == maxIdentifyTries):
			return missing, err
		case apierrors.IsForbidden(err) && !d.Client.Starting(ctx):
			return permissions, nil
		}
		d.Log.Warn("cannot check its own permissions, and keeps trying", "error", err)
		if err := (clock.Real{}).Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}
