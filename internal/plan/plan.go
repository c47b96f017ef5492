// Package plan serves gleaner plan and gleaner explain, from one list of the cluster or from the daemon's caches.
package plan

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"gleaner/informer"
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

// Walker returns what a daemon started at now would do.
func (s *Snapshot) Walker(now time.Time) Walker {
	s.warnOfUnmatched()
	return Walker{Rules: s.rules, Client: s.client, Log: s.log, Read: s.reader(now, func(*object.Object) policy.Memory { return policy.Memory{} })}
}

func (s *Snapshot) reader(now time.Time, memoryOf func(*object.Object) policy.Memory) Reader {
	forecast := policy.Forecast{Rules: s.rules, Facts: s.objects, Now: now, Current: func(o *object.Object) (policy.Verdict, policy.Memory) {
		return s.rules.Evaluate(o, s.objects, memoryOf(o), now), memoryOf(o)
	}}
	return func(read func(policy.Forecast, *index.Index)) { read(forecast, s.objects) }
}

func (s *Snapshot) warnOfUnmatched() {
	for _, warning := range s.rules.Unmatched(s.objects) {
		s.log.Warn(warning + "; check it for a typo")
	}
}

func (s *Snapshot) verdict(ctx context.Context, verifier *verify.Verifier, o *object.Object, now time.Time) (policy.Verdict, error) {
	v := s.rules.Evaluate(o, s.objects, policy.Memory{}, now)
	contradiction, err := check(ctx, verifier, policy.Step{Object: o, Verdict: v})
	return *cmp.Or(contradiction, &v), err
}
