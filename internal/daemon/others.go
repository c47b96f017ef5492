package daemon

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"gleaner/internal/daemon/election"
)

// This file holds what a daemon learns of the other gleaners in its cluster.

// overlapCheck is how often the log is told of an overlap. The release that starts second says so at once.
const overlapCheck = 30 * time.Minute

func (d *daemon) overlaps(ctx context.Context) []string {
	own, namespaces := election.NewRelease(d.config.Policy.Scope, d.config.Run.DryRun), d.config.Policy.Namespaces
	if r := d.config.Run; r.LeaderElect {
		own.Lease, namespaces = r.LeaseNamespace+"/"+r.LeaseName, append([]string{r.LeaseNamespace}, namespaces...)
	}
	return own.Overlaps(election.Releases(ctx, d.client.Clientset, d.client.Clock.Now(), namespaces...))
}

// warnOfOverlaps runs until ctx ends.
func (d *daemon) warnOfOverlaps(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, overlap := range d.overlaps(ctx) {
			d.log.Warn(election.OverlapWarning, "overlap", overlap)
		}
	}, overlapCheck)
}

// warnOfPausedReleases is for a run without a Lease, which no pause stops.
// It is only a courtesy, so it passes over any error.
func (d *daemon) warnOfPausedReleases(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	options := metav1.ListOptions{FieldSelector: "metadata.namespace!=kube-node-lease", Limit: 5000}
	leases, err := d.client.Clientset.CoordinationV1().Leases("").List(ctx, options)
	if err != nil {
		return
	}
	for _, lease := range leases.Items {
		if election.PauseKeys(&lease) != nil {
			d.log.Warn("another gleaner in this cluster is paused, but that pause does not stop this run",
				"lease", lease.Namespace+"/"+lease.Name)
		}
	}
}
