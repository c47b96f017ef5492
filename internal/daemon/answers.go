package daemon

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"time"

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
	explanation, err := plan.Walker{Policy: d.Policy, Read: c.Tracker.Read, Complete: c.Tracker.Complete, Client: d.Client, Log: d.Log}.Explain(ctx, key, func() policy.Assessment {
		assessment, _ = c.Tracker.Assess(key)
		return assessment
	})
	if assessment.Verdict.Pending() {
		if obstacle := c.Deleter.Obstacle(assessment.Object.Key); obstacle != "" {
			explanation.Facts = append(explanation.Facts, policy.Fact{Name: "Held up", Value: obstacle})
		}
	}
	return explanation, err
}

// Plan must be called only once Status has reported the daemon as ready.
func (d *daemon) Plan(ctx context.Context, namespaces []string, live bool, log *slog.Logger, visit func(report.Entry)) error {
	tracker := d.controller.Load().Tracker
	walker := plan.Walker{Policy: d.Policy, Read: tracker.Read, Complete: tracker.Complete, Log: log, Namespaces: namespaces}
	if live {
		walker.Client = d.Client
	}
	return walker.Walk(ctx, visit)
}

func (d *daemon) Status(ctx context.Context) report.Status {
	orZero := func(limit float64) float64 { return map[bool]float64{false: limit}[math.IsInf(limit, 1)] }
	status := report.Status{
		Version: d.Version, DryRun: d.DryRun, Paused: d.election != nil && d.election.Paused(),
		Rate: orZero(d.Rate), Budget: orZero(d.Budget), Kinds: d.Policy.Kinds.Names(),
		Overlaps: d.overlaps(ctx), Now: d.Client.Clock.Now().UTC(),
	}
	if d.Client.Clock.IsSkewed() {
		status.ClockSkew = d.Client.Clock.Skew().Round(time.Second).String()
	}
	status.Leader, _ = os.Hostname()
	for _, rule := range d.Policy.Named {
		status.Rules = append(status.Rules, rule.Rule)
	}
	if c := d.controller.Load(); c != nil {
		status.Ready, status.WatchesDown = c.Tracker.Ready(), c.Tracker.WatchesDown()
		status.Unwatched, status.MissingPermissions = c.Tracker.MissingPermissions()
	}
	return status
}
