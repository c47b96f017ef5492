package daemon

import (
	"fmt"
	"os"

	"gleaner/internal/config"
	"gleaner/internal/controller/reports"
)

// writesReports is false in a dry run, which writes nothing to a tenant's namespace.
func writesReports(r *config.Run) bool { return r.TenantReports && !r.DryRun }

// reportsConfig returns nil if no report is to be written.
func (d *daemon) reportsConfig() *reports.Config {
	if !writesReports(&d.config.Run) {
		if d.config.Run.TenantReports {
			d.log.Info("a dry run writes no reports for tenants; they start when the dry run ends")
		}
		return nil
	}
	return &reports.Config{
		Client: d.client.Clientset.CoreV1(), Release: d.reportsOwner(), Selector: d.config.Selector,
		Retention:  d.config.Run.HistoryRetention,
		Standstill: func() reports.Standstill { return reports.Standstill{Paused: d.isPaused(), HeldUntil: d.hold.Until()} },
	}
}

// reportsOwner leaves out the policy and the scope, so that a release still knows its reports after those have changed.
func (d *daemon) reportsOwner() string {
	r := d.config.Run
	if r.LeaderElect {
		return fmt.Sprintf("lease %s/%s", r.LeaseNamespace, r.LeaseName)
	}
	var home string
	if os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		// The chart gives every release the same path for its store. The connection works, so this cannot fail.
		home, _ = d.process.Connection.Namespace()
	}
	return fmt.Sprintf("store %s/%s", home, r.Store)
}
