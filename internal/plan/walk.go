package plan

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/clock"
	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/internal/verify"
)

// Reader gives access to a Snapshot's objects, or to the daemon's. The daemon holds its lock during each call.
type Reader func(read func(policy.Forecast, *index.Index))

// Walker goes through all objects, and says what will become of each.
type Walker struct {
	Rules *policy.Rules
	Read  Reader
	// Client is nil to send no request. There are then no live checks, and what is not cached is left out.
	Client *cluster.Client
	Log    *slog.Logger
	// Namespaces is empty for all.
	Namespaces []string
}

// warnings are logged once for each distinct message of a verdict with one of these reasons.
var warnings = map[policy.Reason]string{
	policy.BadExpression: "keeping the objects on which a CEL expression fails",
	policy.BadMark:       "keeping the objects that have a label or annotation which gleaner cannot follow",
}

// walk is one run of a Walker.
type walk struct {
	Walker
	visit    func(report.Entry)
	verifier *verify.Verifier
	// uncached holds the Pods of the namespace that is being walked, and the objects between them and their workloads.
	uncached *index.Index
	volumes  map[string]*object.Object
	// ownerKinds is nil for a kind that cannot be listed.
	ownerKinds map[schema.GroupKind]*kinds.Kind
	warned     map[string]bool
}

// Walk visits each object that has a verdict or is a follower.
func (w Walker) Walk(ctx context.Context, visit func(report.Entry)) error {
	run := &walk{Walker: w, visit: visit, warned: map[string]bool{}, ownerKinds: map[schema.GroupKind]*kinds.Kind{}}
	var namespaces []string
	var now time.Time
	w.Read(func(f policy.Forecast, objects *index.Index) {
		namespaces, now = slices.Sorted(objects.Namespaces()), f.Now
	})
	for _, namespace := range namespaces {
		if len(w.Namespaces) > 0 && !slices.Contains(w.Namespaces, namespace) {
			continue
		}
		// On a stopped clock no list expires, so each is made once for the namespace.
		run.verifier, run.uncached = verify.New(w.Client, w.Rules.Features(), clock.Stopped{At: now}, w.Log), index.New()
		if err := run.namespace(ctx, namespace); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) namespace(ctx context.Context, name string) error {
	var all []*object.Object
	w.Read(func(_ policy.Forecast, objects *index.Index) { all = slices.Collect(objects.In(name)) })
	if w.Client != nil {
		if err := w.listUncached(ctx, name, all); err != nil {
			return err
		}
		for o := range w.uncached.In(name) {
			if o.Kind == anyPod {
				all = append(all, o)
			}
		}
	}
	for _, o := range all {
		if err := errors.Join(ctx.Err(), w.object(ctx, o)); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) object(ctx context.Context, o *object.Object) error {
	var v policy.Verdict
	var fate policy.Fate
	w.Read(func(f policy.Forecast, objects *index.Index) {
		f.Facts = withUncached{objects, w.uncached}
		if o.Kind != kinds.KeptPod && !objects.IsRepeat(o) {
			v, _ = f.Current(o)
			fate = f.Follow(o)
		}
	})
	if w.Client != nil {
		contradiction, err := check(ctx, w.verifier, policy.Step{Object: o, Verdict: v})
		if contradiction != nil {
			v = *contradiction
		}
		if err == nil {
			fate, err = confirm(ctx, w.verifier, fate)
		}
		if err != nil {
			return err
		}
	}
	if v.Action == policy.None && fate.Follows == nil {
		return nil
	}
	if warning := warnings[v.Reason]; warning != "" {
		w.warnOnce(v.Message, warning, "kind", o.Kind.Name, "example", o.Path(), "reason", v.Reason, "message", v.Message)
	}
	entry := report.NewEntry(o, v, fate)
	if o.Kind.Real() == kinds.PVC && entry.Goes() && w.Client != nil {
		if err := w.addVolume(ctx, o, &entry); err != nil {
			return err
		}
	}
	w.visit(entry)
	return nil
}

func (w *walk) warnOnce(key, message string, args ...any) {
	if !w.warned[key] {
		w.warned[key] = true
		w.Log.Warn(message, args...)
	}
}

// check returns the verdict that the API server's facts call for, or nil if they agree with the step's.
func check(ctx context.Context, verifier *verify.Verifier, step policy.Step) (*policy.Verdict, error) {
	result, err := verifier.VerifyUncached(ctx, step.Object, step.Verdict)
	if err != nil {
		return nil, fmt.Errorf("cannot check what uses %s %q: %w", step.Object.Kind.Name, step.Object.Path(), err)
	}
	return result.Contradiction, nil
}

// confirm returns no fate if a live check would call off one of the deletions that the fate rests on.
func confirm(ctx context.Context, verifier *verify.Verifier, fate policy.Fate) (policy.Fate, error) {
	for _, step := range fate.RestsOn {
		if contradiction, err := check(ctx, verifier, step); contradiction != nil || err != nil {
			return policy.Fate{}, err
		}
		// The Pods of unfinished work still run, and the later checks would take them for users that stay.
		if step.Object.Kind.Rule == kinds.WorkloadRule && step.Object.Finish == nil {
			break
		}
	}
	return fate, nil
}
