package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/index"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/store"
)

// judged is a verdict with what it rests on, taken in one step.
type judged struct {
	object     *object.Object
	verdict    policy.Verdict
	facts      []policy.Fact
	outOfScope string
}

func judgeFully(rules *policy.Rules, objects *index.Index, key object.Key, clock func(*object.Object) policy.Clock, now time.Time) judged {
	j := judged{object: objects.Find(key)}
	if j.outOfScope = rules.Excludes(key, j.object, objects); j.outOfScope == "" {
		j.verdict, j.facts = rules.Judge(j.object, objects, clock(j.object), now), rules.Describe(j.object, objects)
	}
	return j
}

// Explain says what the running daemon makes of an object.
func (c *Controller) Explain(ctx context.Context, key object.Key) (report.Explanation, error) {
	c.mu.Lock()
	ready := !c.Rules.Kinds.Has(key.Kind) || c.canJudge(key.Kind)
	j := judgeFully(c.Rules, c.index, key, func(o *object.Object) policy.Clock {
		if e := c.entries[o.Key]; e != nil && e.uid == o.UID {
			return e.clock
		}
		return policy.Clock{}
	}, c.Clock.Now())
	obstacle := ""
	if j.verdict.Pending() {
		obstacle = c.obstacle(j.object.Key)
	}
	c.mu.Unlock()
	if !ready {
		return report.Explanation{}, errors.New("the daemon has not filled its caches yet; try again, or see its log")
	}
	e, err := newWitness(c.Cluster, c.Clock.Now).explain(ctx, key, j)
	if obstacle != "" {
		e.Facts = append(e.Facts, policy.Fact{Name: "Held up", Value: obstacle})
	}
	return e, err
}

// obstacle says why a deletion that is due would not happen now.
func (c *Controller) obstacle(key object.Key) string {
	switch stale := c.staleCache(key); {
	case c.DryRun:
		return "this is a dry run"
	case !c.MayDelete():
		return "deleting is paused"
	case !c.hasBudget():
		return "--delete-budget is spent"
	case c.Store.Stats().Failing:
		return "the store cannot be written"
	case stale != nil:
		return "the watch of " + stale.Qualified() + " is down"
	case c.due.Scheduled(key):
		return "an attempt failed, and will be repeated; the log has the error"
	}
	return ""
}

// ExplainListed says what a daemon started now would make of an object. record is its record in the store, if it has one.
func ExplainListed(ctx context.Context, rules *policy.Rules, api Cluster, listed *index.Index, key object.Key, record store.Record) (report.Explanation, error) {
	return newWitness(api, time.Now).explain(ctx, key, judgeFully(rules, listed, key, func(o *object.Object) policy.Clock {
		if record.UID == string(o.UID) {
			return storedClock(record)
		}
		return policy.Clock{}
	}, time.Now()))
}

func (w *witness) explain(ctx context.Context, key object.Key, j judged) (report.Explanation, error) {
	if j.outOfScope != "" {
		live, err := w.find(ctx, key)
		if apierrors.IsForbidden(err) {
			return report.Explanation{State: report.Unknown, Note: j.outOfScope}, nil
		}
		if live == nil {
			return report.Explanation{State: report.Gone}, err
		}
		return report.Explanation{State: report.OutOfScope, Note: j.outOfScope}, nil
	}
	v, checks := j.verdict, j.verdict.Confirm
	found, err := w.examineUse(ctx, j.object, v)
	if err != nil {
		return report.Explanation{}, fmt.Errorf("cannot check what uses it: %w", err)
	}
	if found.objection != nil {
		v = *found.objection
	} else if len(checks.Selector) > 0 || len(checks.Unused) > 0 {
		j.facts = append(j.facts, policy.Fact{Name: "In use", Value: "no, says the API server"})
	}
	if !v.Clock.Since.IsZero() {
		j.facts = append(j.facts, policy.Fact{Name: "First seen so", Value: v.Since.UTC().Format(time.RFC3339)})
	}
	return report.Explanation{State: report.Judged, Item: report.NewItem(j.object, v), Facts: j.facts, Change: policy.Change(v.Reason)}, nil
}
