package daemon

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/election"
)

// warnOfPausedReleases is for a run without a Lease, which no pause stops. It is only a courtesy, so it passes over any error.
func (d *daemon) warnOfPausedReleases(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	leases, err := d.Client.Clientset.CoordinationV1().Leases("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.namespace!=kube-node-lease", Limit: 5000})
	if err != nil {
		return
	}
	for _, lease := range leases.Items {
		if election.PauseKeys(&lease) != nil {
			d.Log.Warn("another gleaner in this cluster is paused, but that pause does not stop this run", "lease", lease.Namespace+"/"+lease.Name)
		}
	}
}
