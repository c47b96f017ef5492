package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"time"

	"gleaner/internal/archive/audit"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/object"
	"gleaner/internal/plan"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

// The methods in this file implement admin.Daemon.

func (d *daemon) Explain(ctx context.Context, key object.Key) (report.Explanation, error) {
	c := d.controller.Load()
	if c == nil {
		return report.Explanation{State: report.Unknown, Note: "the daemon has not reached the API server yet"}, nil
	}
	assessment, synced := c.Tracker.Assess(key)
	if !synced {
		return report.Explanation{}, errors.New("the daemon's caches have not synced yet; try again, or see its log")
	}
	explanation, err := d.walker(c.Tracker).Explain(ctx, key, func() policy.Assessment {
		assessment, _ = c.Tracker.Assess(key)
		return assessment
	})
	if assessment.Verdict.Pending() {
		obstacle := c.Deleter.Obstacle(assessment.Object.Key, assessment.Verdict)
		if until := d.hold.Until(); !until.IsZero() && !d.isPaused() {
			obstacle = "the policy is new, and deletes nothing until " + policy.FormatDeadline(until)
		}
		if obstacle != "" {
			explanation.Facts = append(explanation.Facts, policy.Fact{Name: "Held up", Value: obstacle})
		}
	}
	return explanation, err
}

// Plan must be called only once Status has reported the daemon as ready.
func (d *daemon) Plan(
	ctx context.Context, namespaces []string, live bool, log *slog.Logger, visit func(report.Entry),
) error {
	walker := d.walker(d.controller.Load().Tracker)
	walker.Log, walker.Namespaces = log, namespaces
	if live {
		// These were logged at the start, where gleaner plan --strict cannot see them.
		d.config.LogWarnings(log)
		walker.WarnOfUnmatched()
	} else {
		walker.Client = nil
	}
	return walker.Walk(ctx, visit)
}

func (d *daemon) walker(t *tracker.Tracker) plan.Walker {
	return plan.Walker{Policy: d.config.Policy, Read: t.Read, PutFull: t.PutFull, Client: d.client, Log: d.log}
}

func zeroIfUnlimited(limit float64) float64 {
	if math.IsInf(limit, 1) {
		return 0
	}
	return limit
}

func (d *daemon) Status(ctx context.Context) report.Status {
	status := report.Status{
		Version: d.process.Version, DryRun: d.config.Run.DryRun, Paused: d.isPaused(),
		Rate: zeroIfUnlimited(d.config.DeleteRate), Budget: zeroIfUnlimited(d.config.DeleteBudget),
		Kinds:    d.config.Policy.Kinds.Names(),
		Overlaps: d.overlaps(ctx), Now: d.client.Clock.Now().UTC(),
		StoreFailing: d.storeStats().Failing, Archive: d.archiveStatus(ctx), Hold: d.holdStatus(),
	}
	if d.client.Clock.IsSkewed() {
		status.ClockSkew = d.client.Clock.Skew().Round(time.Second).String()
	}
	status.Leader, _ = os.Hostname()
	for _, rule := range d.config.Policy.Named {
		status.Rules = append(status.Rules, rule.Rule)
	}
	if c := d.controller.Load(); c != nil {
		health := c.Tracker.Health()
		status.Ready, status.WatchesDown = health.Ready, health.Down
		status.Unwatched, status.MissingPermissions = health.Unwatched, health.Missing
		status.Parked, status.Refused, status.Overloaded = c.Deleter.Holdups()
	}
	return status
}

// archiveStatus asks the sink if no write has failed, because an idle daemon writes nothing.
func (d *daemon) archiveStatus(ctx context.Context) *report.ArchiveStatus {
	const probeTimeout = 5 * time.Second
	trail := d.trail.Load()
	if trail == nil {
		return nil
	}
	stats := d.storeStats()
	status := &report.ArchiveStatus{
		URL: d.archive.URL.String(), Outbox: stats.Outbox.Entries, OutboxFull: stats.OutboxFull,
	}
	if c := d.controller.Load(); c != nil {
		status.Held, status.HeldExample = c.Archiver.Held()
	}
	err := trail.Failure()
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		err = audit.Probe(ctx, d.archive)
	}
	if err != nil {
		status.Error = fmt.Sprintf("%.500s", err)
	}
	return status
}
