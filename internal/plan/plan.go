// Package plan serves gleaner plan and gleaner explain, from one list of the cluster or from the daemon's caches.
package plan

import (
	"context"
	"log/slog"
	"time"

	"gleaner/informer"
	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// Snapshot is what a daemon that was started now would have in its caches.
type Snapshot struct {
	rules   *policy.Policy
	client  *cluster.Client
	objects *index.Index
	log     *slog.Logger
	// now is by the API server's clock.
	now time.Time
}

// Take lists what the rules read, in the given namespaces or, if none is given, in all. It fails if it may not list one of the required kinds.
func Take(ctx context.Context, rules *policy.Policy, client *cluster.Client, required kinds.Set, namespaces []string, log *slog.Logger) (*Snapshot, error) {
	s := &Snapshot{rules: rules, client: client, objects: rules.NewIndex(), log: log}
	coverage := &object.FieldCoverage{}
	client.Reader.Coverage = coverage
	listed := rules.Features().Watched()
	options := informer.Options{Client: client, Kinds: listed, Guards: listed.Without(required...), Namespaces: namespaces, Log: log}
	if err := informer.List(ctx, options, s.objects, s.objects.Put); err != nil {
		return nil, err
	}
	s.now = client.Clock.Now()
	client.WarnOfSkew(log)
	for _, kind := range rules.Kinds {
		if unseen := coverage.Unseen(kind); kind.FromFile && len(unseen) > 0 {
			log.Warn("no object of this kind has a field that its succeeded or failed test reads; check the kind file for a typo", "kind", kind.Name, "fields", unseen)
		}
	}
	return s, nil
}

// Walker returns what a daemon started now would do.
func (s *Snapshot) Walker() Walker {
	s.warnOfUnmatched()
	return s.walker(func(*object.Object) policy.Memory { return policy.Memory{} })
}

func (s *Snapshot) walker(memoryOf func(*object.Object) policy.Memory) Walker {
	state := policy.State{Facts: s.objects, Now: s.now, Current: func(o *object.Object) (policy.Verdict, policy.Memory) {
		return s.rules.Evaluate(o, s.objects, memoryOf(o), s.now), memoryOf(o)
	}}
	return Walker{Policy: s.rules, Client: s.client, Log: s.log, Read: func(read func(policy.State)) { read(state) }, Complete: func(whole *object.Object) bool {
		s.objects.Put(whole)
		return true
	}}
}

func (s *Snapshot) warnOfUnmatched() {
	for _, warning := range s.rules.Unmatched(s.objects) {
		s.log.Warn(warning + "; check it for a typo")
	}
}
