package plan

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/clock"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/record"
	"gleaner/internal/report"
	"gleaner/internal/verify"
	"gleaner/store"
)

// KindsToExplain returns the kinds that must be listed to explain an object of one of the given kinds.
// It leaves the other watched kinds out, so that permission to list them is not needed.
func KindsToExplain(rules *policy.Rules, versions kinds.Set) (listed kinds.Set) {
	features := rules.Features()
	for _, kind := range versions.Where(rules.Kinds.Has) {
		needs := kind.Needs(features)
		listed = listed.With(needs.Kinds(kinds.Cached)...).With(needs.Kinds(kinds.CachedIfWatched).Where(features.Watched().Has)...)
	}
	return listed
}

// Explain says what a daemon started now would do with an object. pending and note are what the store holds about the object, or nil.
func (s *Snapshot) Explain(ctx context.Context, key object.Key, pending *store.Record, note *store.Note) (report.Explanation, error) {
	var memory policy.Memory
	o := s.objects.Find(key)
	if o != nil {
		memory = record.Memory(o, pending, note)
	}
	return Explain(ctx, s.client, s.rules, key, s.rules.Assess(key, o, s.objects, memory, time.Now()), s.log)
}

// Explain completes an assessment from the caches with what only the API server knows.
func Explain(ctx context.Context, api verify.Cluster, rules *policy.Rules, key object.Key, a policy.Assessment, log *slog.Logger) (report.Explanation, error) {
	if a.OutOfScope != "" {
		live, err := api.Find(ctx, key)
		if apierrors.IsForbidden(err) {
			return report.Explanation{State: report.Unknown, Note: a.OutOfScope}, nil
		}
		if live == nil {
			return report.Explanation{State: report.Gone}, err
		}
		return report.Explanation{State: report.OutOfScope, Note: a.OutOfScope}, nil
	}
	v, facts := a.Verdict, a.Facts
	result, err := verify.New(api, rules.Features(), clock.Real{}, log).VerifyUncached(ctx, a.Object, v)
	if err != nil {
		return report.Explanation{}, fmt.Errorf("cannot check what uses the object: %w", err)
	}
	if result.Contradiction != nil {
		v = *result.Contradiction
	} else if len(v.Checks.Selector) > 0 || len(v.Checks.Unused) > 0 {
		facts = append(facts, policy.Fact{Name: "In use", Value: "no, according to the API server"})
	}
	if v.Timer.Running() {
		facts = append(facts, policy.Fact{Name: "Orphaned since", Value: v.Since.UTC().Format(time.RFC3339)})
	}
	return report.Explanation{State: report.Evaluated, Item: report.NewItem(a.Object, v), Facts: facts, Change: policy.Change(v.Reason)}, nil
}
