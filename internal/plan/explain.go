package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/archive"
	"gleaner/internal/controller/record"
	"gleaner/internal/index"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/store"
)

// Explain says what a daemon started now would do with an object. pending and note come from the store, or are nil.
func (s *Snapshot) Explain(
	ctx context.Context, key object.Key, pending *store.Record, note *store.Note,
) (report.Explanation, error) {
	return s.walker(pending, note).Explain(ctx, key, func() policy.Assessment {
		var memory policy.Memory
		o := s.objects.Find(key)
		if o != nil {
			memory = record.Memory(o, pending, note)
		}
		return s.policy.Assess(key, o, s.objects, memory, s.now)
	})
}

// assessor gives an assessment from the caches.
type assessor = func() policy.Assessment

// Explain completes an assessment from the caches with what only the API server knows, and what the object follows.
func (w Walker) Explain(ctx context.Context, key object.Key, assess assessor) (e report.Explanation, err error) {
	f, a := w.newForecast(w.newJudge(ctx)), assess()
	o := a.Object
	if a.OutOfScope != "" {
		e, o, err = w.explainOutOfScope(ctx, key, a.OutOfScope)
	} else {
		e, err = w.explainVerdict(f, o, assess)
	}
	if o == nil || err != nil {
		return e, err
	}
	w.Read(func(s policy.State) {
		e.MarkAndOwner = w.Policy.MarkAndOwner(o, s.Facts)
		if cached := s.Facts.Find(o.Key); cached != nil && cached.UID() == o.UID() {
			o = cached
		}
	})
	if !e.Item.DeleteAt.IsZero() {
		return e, nil
	}
	if err = f.add(o); err == nil {
		err = f.run()
	}
	if expected := f.expectation(o); expected.Follows != nil {
		e.Follows, e.ExpectedAt = expected.Follows.Ref(), expected.At.UTC().Truncate(time.Second)
	}
	return e, err
}

// explainOutOfScope also returns the object, if it exists.
func (w Walker) explainOutOfScope(
	ctx context.Context, key object.Key, why string,
) (report.Explanation, *object.Object, error) {
	live, err := w.Client.Find(ctx, key)
	if apierrors.IsForbidden(err) {
		return report.Explanation{State: report.Unknown, Note: why}, nil, nil
	}
	if live == nil {
		return report.Explanation{State: report.Gone}, nil, err
	}
	return report.Explanation{State: report.OutOfScope, Note: why}, live, nil
}

func (w Walker) explainVerdict(f *forecast, o *object.Object, assess assessor) (report.Explanation, error) {
	v, err := f.judge(o, current(o))
	if err != nil || v.Action == policy.None {
		return report.Explanation{State: report.Gone}, err
	}
	// The facts are read after the judge has completed the cascade.
	e := report.Explanation{State: report.Evaluated, Item: report.NewItem(o, v), Change: v.Reason.Change()}
	assessment := assess()
	e.Facts = assessment.Facts
	w.explainFailure(cmp.Or(assessment.Object, o), &e)
	if slices.ContainsFunc(v.Checks, func(check policy.Check) bool {
		unused, found := check.(policy.Unused)
		return found && unused.Object == o
	}) {
		e.Facts = append(e.Facts, policy.Fact{Name: "In use", Value: "no"})
	}
	if v.Timer.Running() {
		e.Facts = append(e.Facts, policy.Fact{Name: "Orphaned since", Value: v.Since.UTC().Format(time.RFC3339)})
	}
	if v.Archive.IsSet() {
		e.Archive = strings.TrimSuffix(w.Policy.ArchiveURL, "/") + "/" + archive.WorkloadOf(v.Archive.Workload).Folder()
	}
	return e, nil
}

// explainFailure walks the cascade itself, because the verdict on a workload that is kept has none.
func (w Walker) explainFailure(o *object.Object, e *report.Explanation) {
	if o.Finish == nil || !o.Finish.Failed {
		return
	}
	w.Read(func(s policy.State) {
		never := func(*object.Object) bool { return false }
		failure, _ := o.Failure(s.Facts.Cascade(o, index.Outlook{Gone: never, Stays: never}).Members)
		e.HasFailed, e.Item.Failure = true, report.NewFailure(failure)
	})
}
