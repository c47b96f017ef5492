// Package plan reaches verdicts without a daemon, from one list of the cluster. It serves gleaner plan and gleaner explain.
package plan

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"gleaner/informer"
	"gleaner/internal/clock"
	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/verify"
)

// Snapshot is what a daemon that was started now would have in its caches.
type Snapshot struct {
	rules   *policy.Rules
	client  *cluster.Client
	objects *index.Index
	log     *slog.Logger
}

// Take lists the given kinds in the given namespaces, or in all namespaces if none is given.
func Take(ctx context.Context, rules *policy.Rules, client *cluster.Client, listed kinds.Set, namespaces []string, log *slog.Logger) (*Snapshot, error) {
	s := &Snapshot{rules: rules, client: client, objects: rules.NewIndex(), log: log}
	coverage := &object.FieldCoverage{}
	client.Reader.Coverage = coverage
	options := informer.Options{Client: client, Kinds: listed, Namespaces: namespaces, Log: log, Unserved: func(kind *kinds.Kind) { s.objects.SetServed(kind, "", false) }}
	if err := informer.List(ctx, options, s.objects.Put); err != nil {
		return nil, err
	}
	for _, kind := range listed {
		s.objects.MarkSynced(kind, "")
		if unseen := coverage.Unseen(kind); kind.FromFile && len(unseen) > 0 {
			log.Warn("no object of this kind has a field that its succeeded or failed test reads; check the kind file for a typo", "kind", kind.Name, "fields", unseen)
		}
	}
	return s, nil
}

// warnings are logged once for each distinct message of a verdict with one of these reasons.
var warnings = map[policy.Reason]string{
	policy.BadExpression: "keeping the objects on which a CEL expression fails",
	policy.BadMark:       "keeping the objects that have a label or annotation which gleaner cannot follow",
}

// Verdicts visits the verdict that a daemon started at now would reach on each object, after the live checks.
func (s *Snapshot) Verdicts(ctx context.Context, now time.Time, visit func(*object.Object, policy.Verdict)) error {
	s.warnOfUnmatched()
	warned := map[string]bool{}
	for _, namespace := range slices.Sorted(s.objects.Namespaces()) {
		// On a stopped clock no list expires, so each is made once for the namespace.
		verifier := verify.New(s.client, s.rules.Features(), clock.Stopped{At: now}, s.log)
		for o := range s.objects.In(namespace) {
			v, err := s.verdict(ctx, verifier, o, now)
			if err != nil {
				return err
			}
			if v.Action == policy.None {
				continue
			}
			if warning := warnings[v.Reason]; warning != "" && !warned[v.Message] {
				warned[v.Message] = true
				s.log.Warn(warning, "kind", o.Kind.Name, "example", o.Path(), "reason", v.Reason, "message", v.Message)
			}
			visit(o, v)
		}
	}
	return nil
}

func (s *Snapshot) warnOfUnmatched() {
	for _, warning := range s.rules.Unmatched(s.objects) {
		s.log.Warn(warning + "; check it for a typo")
	}
}

func (s *Snapshot) verdict(ctx context.Context, verifier *verify.Verifier, o *object.Object, now time.Time) (policy.Verdict, error) {
	v := s.rules.Evaluate(o, s.objects, policy.Memory{}, now)
	result, err := verifier.VerifyUncached(ctx, o, v)
	if err != nil {
		return v, fmt.Errorf("cannot check what uses %s %q: %w", o.Kind.Name, o.Path(), err)
	}
	if result.Contradiction != nil {
		return *result.Contradiction, nil
	}
	return v, nil
}
