package plan

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/controller/completer"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/internal/verify"
)

// Walker goes through all objects, and says what will become of each.
type Walker struct {
	Policy *policy.Policy
	// Read gives access to a Snapshot's objects, or to the daemon's. The daemon holds its lock during each call.
	Read func(read func(policy.State))
	// Client is nil to send no request. There are then no live checks.
	Client *cluster.Client
	// PutFull takes a workload of which only the metadata was known, and reports whether it could.
	// It is needed only with a Client.
	PutFull func(whole *object.Object) bool
	Log     *slog.Logger
	// Namespaces is empty for all.
	Namespaces []string
}

// judge returns the verdict that evaluate gives on an object, with whatever only the API server can add to it.
type judge func(o *object.Object, evaluate func(policy.State) policy.Verdict) (policy.Verdict, error)

func current(o *object.Object) func(policy.State) policy.Verdict {
	return func(s policy.State) policy.Verdict {
		v, _ := s.Current(o)
		return v
	}
}

// newJudge returns a judge that makes each of its reads only once.
func (w Walker) newJudge(ctx context.Context) judge {
	var verifier *verify.Verifier
	// These escape to the heap, so they are declared once for the judge, and not for each object.
	var v policy.Verdict
	var now time.Time
	return func(o *object.Object, evaluate func(policy.State) policy.Verdict) (policy.Verdict, error) {
		w.Read(func(s policy.State) { v, now = evaluate(s), s.Now })
		if w.Client == nil {
			return v, ctx.Err()
		}
		// The owners of a workload are read first, and then what it owns.
		for round := 0; round < 2 && v.Unread != nil; round++ {
			if err := w.complete(ctx, v.Unread); err != nil {
				return v, err
			}
			w.Read(func(s policy.State) { v = evaluate(s) })
		}
		if len(v.Checks) == 0 {
			return v, ctx.Err()
		}
		if verifier == nil {
			// On a stopped clock no list expires.
			verifier = verify.New(w.Client, w.Policy.Features(), clock.Stopped{At: time.Now()}, nil)
		}
		result, err := verifier.VerifyUncached(ctx, o, v, now)
		if err != nil {
			return v, fmt.Errorf("cannot check what keeps %s %q: %w", o.Kind.Name, o.Path(), err)
		}
		if result.Contradiction != nil {
			v = *result.Contradiction
		}
		return v, ctx.Err()
	}
}

func (w Walker) complete(ctx context.Context, unread []*object.Object) error {
	for _, o := range unread {
		whole, err := completer.Read(ctx, w.Client, o.Key)
		if err != nil {
			return fmt.Errorf("cannot read %s %q: %w", o.Kind.Name, o.Path(), err)
		}
		if whole != nil {
			w.PutFull(whole)
		}
	}
	return nil
}

// Walk visits each object that has a verdict or is a follower.
func (w Walker) Walk(ctx context.Context, visit func(report.Entry)) error {
	var namespaces []string
	w.Read(func(s policy.State) { namespaces = slices.Sorted(s.Facts.Namespaces()) })
	warn := w.newWarner()
	visitVerdict := func(o *object.Object, v policy.Verdict, expected report.ExpectedDeletion) {
		warn(o, v)
		visit(w.entry(o, v, expected))
	}
	for _, namespace := range namespaces {
		if len(w.Namespaces) > 0 && !slices.Contains(w.Namespaces, namespace) {
			continue
		}
		if err := w.namespace(ctx, namespace, visitVerdict); err != nil {
			return err
		}
	}
	return nil
}

// newWarner returns a function that warns of each verdict that calls for it, once for each message.
func (w Walker) newWarner() func(*object.Object, policy.Verdict) {
	warned := map[string]bool{}
	return func(o *object.Object, v policy.Verdict) {
		if warning := v.Reason.Traits().PlanWarning; warning != "" && !warned[v.Message] {
			warned[v.Message] = true
			w.Log.Warn(warning, "kind", o.Kind.Name, "example", o.Path(), "reason", v.Reason, "message", v.Message)
		}
	}
}

// WarnOfUnmatched warns of each setting that matches nothing, in any namespace.
func (w Walker) WarnOfUnmatched() {
	var warnings []string
	w.Read(func(s policy.State) { warnings = w.Policy.Unmatched(s.Facts) })
	for _, warning := range warnings {
		w.Log.Warn(warning + "; check it for a typo")
	}
}

type verdictVisitor func(*object.Object, policy.Verdict, report.ExpectedDeletion)

func (w Walker) namespace(ctx context.Context, name string, visit verdictVisitor) error {
	// Whether a kept object is a follower is known only at the end. Until then little is kept of its verdict.
	type kept struct {
		object                         *object.Object
		reason                         policy.Reason
		rule, message, marker, stalled string
	}
	var allKept []kept
	f := w.newForecast(w.newJudge(ctx))
	f.onVerdict = func(o *object.Object, v policy.Verdict) {
		switch {
		case o.Namespace != name:
		case v.Pending():
			visit(o, v, report.ExpectedDeletion{})
		default:
			allKept = append(allKept, kept{o, v.Reason, v.Rule, v.Message, v.Marker, v.Stalled})
		}
	}
	for _, kind := range w.Policy.Features().Deletable() {
		var objects []*object.Object
		w.Read(func(s policy.State) { objects = slices.Collect(s.Facts.OfKind(kind, name)) })
		for _, o := range objects {
			if err := f.add(o); err != nil {
				return err
			}
		}
	}
	if err := f.run(); err != nil {
		return err
	}
	for _, k := range allKept {
		if expected := f.expectation(k.object); k.reason != "" {
			v := policy.Verdict{Action: policy.Keep, Reason: k.reason, Rule: k.rule, Message: k.message}
			v.Marker, v.Stalled = k.marker, k.stalled
			visit(k.object, v, expected)
		} else if expected.Follows != nil {
			visit(k.object, policy.Verdict{}, expected)
		}
	}
	return nil
}

// entry also says whether a claim's data will be erased.
func (w Walker) entry(o *object.Object, v policy.Verdict, expected report.ExpectedDeletion) report.Entry {
	entry := report.NewEntry(o, v, expected)
	if o.Kind == kinds.PVC && o.Volume() != "" && entry.Goes() {
		var volume *object.Object
		w.Read(func(s policy.State) { volume = s.Facts.VolumeOf(o) })
		// Most volumes are erased with their claims, so one that cannot be read counts as such.
		entry.Erased = volume == nil || volume.NotRetained()
	}
	return entry
}
