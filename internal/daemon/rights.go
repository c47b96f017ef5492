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
	"gleaner/internal/controller"
	"gleaner/internal/duration"
	"gleaner/internal/kinds"
)

// Rights lists the permissions without which gleaner run does not start.
func (c Config) Rights() []cluster.Right {
	var rights []cluster.Right
	need := func(kind *kinds.Kind, verbs ...string) {
		namespaces := c.Rules.Namespaces
		if len(namespaces) == 0 || kind.ClusterScoped() {
			namespaces = []string{""}
		}
		for _, namespace := range namespaces {
			for _, verb := range verbs {
				if right := (cluster.Right{Verb: verb, Resource: kind.GVR().GroupResource(), Namespace: namespace}); !slices.Contains(rights, right) {
					rights = append(rights, right)
				}
			}
		}
	}
	for _, kind := range c.Rules.Cached() {
		if kind != kinds.Namespace || !c.rolesSuffice() {
			need(kind, "list", "watch")
		}
	}
	if c.rolesSuffice() {
		for _, name := range c.Rules.Namespaces {
			rights = append(rights, cluster.Right{Verb: "get", Resource: kinds.Namespace.GVR().GroupResource(), Namespace: name, Name: name})
		}
	}
	if c.EventsChosen && c.Events != controller.NoEvents && !c.DryRun {
		need(&kinds.Kind{Resource: "events"}, "create")
	}
	for _, kind := range c.Rules.Kinds {
		switch {
		case kind == kinds.Role:
			need(kinds.Job, "get")
			need(kinds.RoleBinding, "list")
		case kind == kinds.Service, kind.Rule == kinds.CompanionRule:
			need(kinds.Job, "get")
			need(kinds.Pod, "list")
		case kind == kinds.EndpointSlice, kind == kinds.Job && c.Rules.MissingServiceTTL != duration.Never:
			need(kinds.Service, "get")
		}
		if kind == kinds.Volume {
			need(kinds.Claim, "get")
		}
		if kind == kinds.Job && c.Client.Reader.Funnel {
			need(kinds.Job, "get")
		}
		if !c.DryRun {
			need(kind, "delete")
			if kind.WhyNotRestorable() == "" {
				need(kind, "get")
			}
		}
	}
	if c.Rules.Adopt && !c.DryRun {
		need(kinds.Service, "patch")
	}
	if e := c.Election; e != nil {
		leases := schema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}
		rights = append(rights,
			cluster.Right{Verb: "create", Resource: leases, Namespace: e.Namespace},
			cluster.Right{Verb: "get", Resource: leases, Namespace: e.Namespace, Name: e.Name},
			cluster.Right{Verb: "update", Resource: leases, Namespace: e.Namespace, Name: e.Name})
	}
	return rights
}

func (c Config) rolesSuffice() bool { return len(c.Rules.Namespaces) > 0 && !c.Rules.ByNamespaceLabels }

// mayWatchNamespaces is asked where Roles would do: a watch, if it is allowed, sees a new mark at once.
func (d *daemon) mayWatchNamespaces(ctx context.Context) bool {
	namespaces := kinds.Namespace.GVR().GroupResource()
	missing, err := d.Client.Missing(ctx, []cluster.Right{{Verb: "list", Resource: namespaces}, {Verb: "watch", Resource: namespaces}})
	return err == nil && len(missing) == 0
}

// checkRights waits for the API server, and fails if it refuses gleaner. An informer would retry a 403 for ever.
func (d *daemon) checkRights(ctx context.Context) error {
	// A binding made a moment ago may not have reached the authorizer, so one refusal is not final.
	const refusalsToFail = 3
	for wait, refusals := time.Second/2, 0; ; {
		missing, err := d.Client.Missing(ctx, d.Rights())
		if err == nil && len(missing) == 0 {
			return nil
		}
		if apierrors.IsForbidden(err) && !d.Client.Starting(ctx) {
			d.Log.Warn("not allowed to check its own permissions; any that is missing shows as a failing watch or DELETE", "error", err)
			return nil
		}
		refusal := d.refusal(missing, err)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case refusal == nil && d.Once != nil:
			return fmt.Errorf("cannot reach the API server: %w; check the network, --kubeconfig and --context", err)
		case refusal == nil:
			d.Log.Warn("cannot reach the API server, and keeps trying; check the network, --kubeconfig and --context", "server", d.Client.Host, "error", err)
			wait = min(2*wait, 5*time.Second)
		case !d.Client.Starting(ctx):
			if refusals++; refusals == refusalsToFail {
				return refusal
			}
			wait = time.Second / 2
		}
		if err := (controller.WallClock{}).Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// refusal returns what to tell the user, or nil if waiting may help.
func (d *daemon) refusal(missing []cluster.Right, err error) error {
	var untrusted *tls.CertificateVerificationError
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s does not accept gleaner's credentials: %w; check --kubeconfig and --context", d.Client.Host, err)
	case errors.As(err, &untrusted):
		return fmt.Errorf("%w; check the certificate authority in the kubeconfig", err)
	case len(missing) == 0:
		return nil
	}
	names, advice := make([]string, len(missing)), "grant that, or narrow the scope with --kinds and --namespace"
	for i, right := range missing {
		names[i] = right.String()
	}
	if !slices.ContainsFunc(missing, func(r cluster.Right) bool { return r.Verb != "delete" }) {
		advice = "grant that, or use --dry-run"
	}
	return fmt.Errorf("missing permission to %s; %s", strings.Join(names, ", "), advice)
}
