package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/archive"
	"gleaner/internal/clock"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/record"
	"gleaner/internal/report"
	"gleaner/internal/verify"
	"gleaner/store"
)

func isWorkload(k *kinds.Kind) bool { return k.Rule == kinds.WorkloadRule }

// KindsToExplain returns the kinds that must be listed to explain an object of one of the given kinds.
// It leaves the other watched kinds out, so that permission to list them is not needed.
func KindsToExplain(rules *policy.Rules, versions kinds.Set) (listed kinds.Set) {
	features := rules.Features()
	evaluated := versions.Where(rules.Kinds.Has)
	if slices.ContainsFunc(rules.Dependents, func(view *kinds.Kind) bool { return versions.Has(view.StandsFor) }) || !slices.ContainsFunc(versions, isWorkload) {
		// The object may follow a workload that owns it.
		evaluated = evaluated.With(rules.Kinds.Where(isWorkload)...)
	}
	// It may also follow one of its parents, so those must be evaluated too.
	for i := 0; i < len(evaluated); i++ {
		needs := evaluated[i].Needs(features)
		listed = listed.With(needs.Kinds(kinds.Cached)...).With(needs.Kinds(kinds.CachedIfWatched).Where(features.Watched().Has)...)
		evaluated = evaluated.With(needs.As(kinds.AsParent).Kinds(kinds.Cached).Where(rules.Kinds.Has)...)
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
	read := s.reader(time.Now(), func(other *object.Object) policy.Memory { return record.Memory(other, pending, note) })
	return Walker{Rules: s.rules, Read: read, Client: s.client, Log: s.log}.Explain(ctx, key, s.rules.Assess(key, o, s.objects, memory, time.Now()))
}

// Explain completes an assessment from the caches with what only the API server knows, and with what the object follows.
func (w Walker) Explain(ctx context.Context, key object.Key, a policy.Assessment) (report.Explanation, error) {
	verifier := verify.New(w.Client, w.Rules.Features(), clock.Real{}, w.Log)
	e, o, err := explain(ctx, w.Client, verifier, key, a)
	if o == nil || err != nil {
		return e, err
	}
	if a.Verdict.Archive && !e.Item.DeleteAt.IsZero() {
		e.Archive = strings.TrimSuffix(w.Rules.ArchiveURL, "/") + "/" + archive.WorkloadOf(o).Folder()
	}
	var fate policy.Fate
	w.Read(func(f policy.Forecast, _ *index.Index) {
		fate, e.MarkAndOwner = f.Follow(o), w.Rules.MarkAndOwner(o, f.Facts)
	})
	if fate, err = confirm(ctx, verifier, fate); fate.Follows != nil {
		e.Follows, e.ExpectedAt = fate.Follows.Ref(), fate.At.UTC().Truncate(time.Second)
	}
	return e, err
}

// explain also returns the object, if it exists.
func explain(ctx context.Context, api verify.Cluster, verifier *verify.Verifier, key object.Key, a policy.Assessment) (report.Explanation, *object.Object, error) {
	if a.OutOfScope != "" {
		live, err := api.Find(ctx, key)
		if apierrors.IsForbidden(err) {
			return report.Explanation{State: report.Unknown, Note: a.OutOfScope}, nil, nil
		}
		if live == nil {
			return report.Explanation{State: report.Gone}, nil, err
		}
		return report.Explanation{State: report.OutOfScope, Note: a.OutOfScope}, live, nil
	}
	v, facts := a.Verdict, a.Facts
	result, err := verifier.VerifyUncached(ctx, a.Object, v)
	if err != nil {
		return report.Explanation{}, nil, fmt.Errorf("cannot check what uses the object: %w", err)
	}
	if result.Contradiction != nil {
		v = *result.Contradiction
	} else if len(v.Checks.Selector) > 0 || len(v.Checks.Unused) > 0 {
		facts = append(facts, policy.Fact{Name: "In use", Value: "no, according to the API server"})
	}
	if v.Timer.Running() {
		facts = append(facts, policy.Fact{Name: "Orphaned since", Value: v.Since.UTC().Format(time.RFC3339)})
	}
	return report.Explanation{State: report.Evaluated, Item: report.NewItem(a.Object, v), Facts: facts, Change: policy.Change(v.Reason)}, a.Object, nil
}
