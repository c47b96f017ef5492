package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/cluster"
	"gleaner/internal/config"
	"gleaner/internal/controller/events"
	"gleaner/internal/controller/reports"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
)

var (
	leases     = schema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}
	namespaces = schema.GroupResource{Resource: "namespaces"}
)

// Permissions lists the permissions that gleaner run requires and, with optionalToo, those that it can do without.
func Permissions(c *config.Compiled, optionalToo bool) []cluster.Permission {
	var all []cluster.Permission
	added := map[cluster.Permission]bool{}
	add := func(resource schema.GroupResource, clusterWide bool, verbs ...string) {
		scope := c.Policy.Namespaces
		if len(scope) == 0 || clusterWide {
			scope = []string{""}
		}
		for _, namespace := range scope {
			for _, verb := range verbs {
				if p := (cluster.Permission{Verb: verb, Resource: resource, Namespace: namespace}); !added[p] {
					added[p], all = true, append(all, p)
				}
			}
		}
	}
	for _, kind := range c.Policy.Kinds {
		for _, need := range kind.Needs(c.Policy.Features()) {
			isBeyondRoles := need.Kind == kinds.PV && !c.Policy.Kinds.Has(kinds.PV) && rolesSuffice(c.Policy)
			if (optionalToo || !need.Optional) && !isBeyondRoles && (need.As != kinds.AsNamespace || !rolesSuffice(c.Policy)) {
				add(need.Kind.GVR().GroupResource(), need.Kind.ClusterScoped, need.Verbs(c.Run.DryRun)...)
			}
		}
	}
	if optionalToo && len(c.Policy.Namespaces) == 0 {
		// With this, gleaner can see another release that works in the same namespaces.
		add(leases, true, "list")
	}
	if rolesSuffice(c.Policy) {
		for _, name := range c.Policy.Namespaces {
			all = append(all, cluster.Permission{Verb: "get", Resource: namespaces, Namespace: name, Name: name})
		}
	}
	// A notice is not given without its Event. Any other Event is only a convenience.
	if (optionalToo || c.Policy.Features().Notice) && events.Level(c.Run.Events) != events.None && !c.Run.DryRun {
		add(schema.GroupResource{Resource: "events"}, false, "create")
	}
	// No deletion needs a report.
	if optionalToo && writesReports(&c.Run) {
		all = append(all, reports.Permissions(c.Policy)...)
	}
	if r := c.Run; r.LeaderElect {
		all = append(all,
			cluster.Permission{Verb: "create", Resource: leases, Namespace: r.LeaseNamespace},
			cluster.Permission{Verb: "get", Resource: leases, Namespace: r.LeaseNamespace, Name: r.LeaseName},
			cluster.Permission{Verb: "update", Resource: leases, Namespace: r.LeaseNamespace, Name: r.LeaseName})
	}
	return all
}

// rolesSuffice reports whether gleaner can do without a watch of Namespaces, which only a ClusterRole can grant.
func rolesSuffice(p *policy.Policy) bool {
	return len(p.Namespaces) > 0 && !p.ByNamespaceLabels
}

// mayWatchNamespaces is asked even if Roles would suffice, because a watch sees a new annotation at once.
func (d *daemon) mayWatchNamespaces(ctx context.Context) bool {
	needed := []cluster.Permission{{Verb: "list", Resource: namespaces}, {Verb: "watch", Resource: namespaces}}
	missing, err := d.client.Missing(ctx, needed)
	return err == nil && len(missing) == 0
}

// checkPermissions waits for the API server, and fails if gleaner lacks a permission.
// An informer would only retry a 403 for ever.
func (d *daemon) checkPermissions(ctx context.Context) error {
	// A binding that was created a moment ago may not have reached the authorizer, so one refusal is not final.
	const refusalsToFail, firstDelay, maxDelay = 3, time.Second / 2, 5 * time.Second
	delay, refusals, unsettled := firstDelay, 0, Permissions(&d.config, false)
	return retry(ctx, func() (time.Duration, error) {
		missing, err := d.client.Missing(ctx, unsettled)
		if err == nil {
			unsettled = missing
		}
		switch refusal := d.refusal(missing, err); {
		case err == nil && len(missing) == 0:
			return 0, nil
		case apierrors.IsForbidden(err) && !d.client.Starting(ctx):
			d.log.Warn("not allowed to check its own permissions; any that is missing shows as a failing watch or DELETE",
				"error", err)
			return 0, nil
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case refusal == nil && d.config.Run.Once:
			return 0, fmt.Errorf("cannot reach the API server: %w; check the network, --kubeconfig and --context", err)
		case refusal == nil:
			d.log.Warn("cannot reach the API server, and keeps trying; check the network, --kubeconfig and --context",
				"server", d.client.Host, "error", err)
			delay = min(2*delay, maxDelay)
		case d.client.Starting(ctx):
			// An API server that is starting refuses everything.
		case refusals+1 < refusalsToFail:
			delay, refusals = firstDelay, refusals+1
		case d.canServeSomeNamespace(missing):
			d.log.Warn("gleaner lacks permissions in some of its namespaces; it works in the others, and keeps trying",
				"error", refusal)
			return 0, nil
		default:
			return 0, refusal
		}
		return delay, nil
	})
}

// canServeSomeNamespace reports whether only some of --namespace lack
// permissions, as when a namespace has been deleted together with its Role.
func (d *daemon) canServeSomeNamespace(missing []cluster.Permission) bool {
	lacking := map[string]bool{}
	for _, permission := range missing {
		if !slices.Contains(d.config.Policy.Namespaces, permission.Namespace) || permission.Resource == leases {
			return false
		}
		lacking[permission.Namespace] = true
	}
	return len(lacking) > 0 && len(lacking) < len(d.config.Policy.Namespaces)
}

// refusal returns what to tell the user, or nil if waiting may help.
func (d *daemon) refusal(missing []cluster.Permission, err error) error {
	var untrusted *tls.CertificateVerificationError
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s does not accept gleaner's credentials: %w; "+
			"check --kubeconfig and --context", d.client.Host, err)
	case errors.As(err, &untrusted):
		return fmt.Errorf("%w; check the certificate authority in the kubeconfig", err)
	case len(missing) == 0:
		return nil
	}
	// With hundreds of namespaces, all of them would make a line that no log keeps.
	const maxNamed = 100
	var names []string
	for _, permission := range missing[:min(len(missing), maxNamed)] {
		names = append(names, permission.String())
	}
	if len(missing) > maxNamed {
		names = append(names, fmt.Sprintf("and %d more", len(missing)-maxNamed))
	}
	advice := "grant that, or narrow the scope with --kinds and --namespace"
	if !slices.ContainsFunc(missing, func(p cluster.Permission) bool { return p.Verb != "delete" }) {
		advice = "grant that, or use --dry-run"
	}
	return fmt.Errorf("missing permission to %s; %s", strings.Join(names, ", "), advice)
}
