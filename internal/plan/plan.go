// Package plan serves gleaner plan and gleaner explain, from one list of the cluster or from the daemon's caches.
package plan

import (
	"context"
	"log/slog"
	"time"

	"gleaner/informer"
	"gleaner/internal/cluster"
	"gleaner/internal/controller/record"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/store"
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

// Take lists what the rules read, in the given namespaces or, if none is given, in all.
// It fails if it may not list one of the required kinds.
func Take(
	ctx context.Context, rules *policy.Policy, client *cluster.Client, required kinds.Set, namespaces []string,
	log *slog.Logger,
) (*Snapshot, error) {
	s := &Snapshot{rules: rules, client: client, objects: rules.NewIndex(), log: log}
	coverage, reader := object.FieldCoverage{}, *client.Reader
	reader.Tap = coverage.Observe
	listed := rules.Features().Watched()
	options := informer.Options{
		Client: client.WithReader(&reader), Kinds: listed, Guards: listed.Without(required...),
		Namespaces: namespaces, Log: log,
	}
	if err := informer.List(ctx, options, s.objects, s.objects.Put); err != nil {
		return nil, err
	}
	s.now = client.Clock.Now()
	client.WarnOfSkew(log)
	for _, kind := range rules.Kinds {
		if unseen := coverage.Unseen(kind); kind.FromFile && len(unseen) > 0 {
			log.Warn("no object of this kind has a field that its succeeded or failed test reads; "+
				"check the kind file for a typo", "kind", kind.Name, "fields", unseen)
		}
	}
	return s, nil
}

// Walker returns what a daemon started now would do.
func (s *Snapshot) Walker() Walker {
	s.warnOfUnmatched()
	return s.walker(nil, nil)
}

// walker takes what the store holds about one object, or nil.
func (s *Snapshot) walker(pending *store.Record, note *store.Note) Walker {
	current := func(o *object.Object) (policy.Verdict, policy.Memory) {
		memory := record.Memory(o, pending, note)
		return s.rules.Evaluate(o, s.objects, memory, s.now), memory
	}
	return Walker{
		Policy: s.rules, Client: s.client, Log: s.log,
		Read: func(read func(policy.State)) { read(policy.State{Facts: s.objects, Now: s.now, Current: current}) },
		Complete: func(whole *object.Object) bool {
			s.objects.Put(whole)
			return true
		},
	}
}

func (s *Snapshot) warnOfUnmatched() {
	for _, warning := range s.rules.Unmatched(s.objects) {
		s.log.Warn(warning + "; check it for a typo")
	}
}
