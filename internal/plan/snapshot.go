// Package plan serves gleaner plan and gleaner explain, from one list of the cluster or from the daemon's caches.
package plan

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/informer"
	"gleaner/internal/cluster"
	"gleaner/internal/controller/record"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/store"
)

// Snapshot is what a daemon that was started now would have in its caches.
type Snapshot struct {
	policy  *policy.Policy
	client  *cluster.Client
	objects *index.Index
	log     *slog.Logger
	// now is by the API server's clock.
	now time.Time
}

// Take lists what the policy reads, in the given namespaces or, if none is given, in all.
// It fails if it may not list one of the required kinds.
func Take(
	ctx context.Context, p *policy.Policy, client *cluster.Client, required kinds.Set, namespaces []string,
	log *slog.Logger,
) (*Snapshot, error) {
	s := &Snapshot{policy: p, client: client, objects: p.NewIndex(), log: log}
	coverage, reader := object.FieldCoverage{}, *client.Reader
	reader.Tap = func(kind *kinds.Kind, raw runtime.Object) {
		coverage.Observe(kind, raw)
		if client.Reader.Tap != nil {
			client.Reader.Tap(kind, raw)
		}
	}
	listed := p.Features().Watched()
	options := informer.Options{
		Client: client.WithReader(&reader), Kinds: listed, Guards: listed.Without(required...),
		Namespaces: namespaces, Log: log,
	}
	if err := informer.List(ctx, options, s.objects, s.objects.Put); err != nil {
		return nil, err
	}
	s.now = client.Clock.Now()
	client.WarnOfSkew(log)
	for _, kind := range p.Kinds {
		if unseen := coverage.Unseen(kind); kind.FromFile && len(unseen) > 0 {
			log.Warn("no object of this kind has a field that its succeeded or failed test reads; "+
				"check the kind file for a typo", "kind", kind.Name, "fields", unseen)
		}
	}
	return s, nil
}

// Walker returns what a daemon started now would do.
func (s *Snapshot) Walker() Walker {
	w := s.walker(nil, nil)
	w.WarnOfUnmatched()
	return w
}

// Over returns a snapshot of objects that the caller has listed. Several policies can share them, if the client's
// Reader has kept every fact that any of those reads.
func Over(objects *index.Index, p *policy.Policy, client *cluster.Client, now time.Time) *Snapshot {
	return &Snapshot{policy: p, client: client, objects: objects, log: slog.New(slog.DiscardHandler), now: now}
}

// Verdicts visits each object of one namespace that has a verdict or is a follower.
func (s *Snapshot) Verdicts(
	ctx context.Context, namespace string, visit func(*object.Object, policy.Verdict, report.ExpectedDeletion),
) error {
	return s.walker(nil, nil).namespace(ctx, namespace, visit)
}

// walker takes what the store holds about one object, or nil.
func (s *Snapshot) walker(pending *store.Record, note *store.Note) Walker {
	// An owner is evaluated once, and not once for each of its Pods.
	pendingOwners := map[*object.Object]bool{}
	isPending := func(owner *object.Object) bool {
		if _, known := pendingOwners[owner]; !known {
			pendingOwners[owner] = s.policy.Evaluate(owner, s.objects, policy.Memory{}, s.now).Pending()
		}
		return pendingOwners[owner]
	}
	current := func(o *object.Object) (policy.Verdict, policy.Memory) {
		memory := record.Memory(o, pending, note)
		memory.PendingOwner = s.policy.PendingOwner(o, s.objects, isPending)
		return s.policy.Evaluate(o, s.objects, memory, s.now), memory
	}
	return Walker{
		Policy: s.policy, Client: s.client, Log: s.log,
		Read: func(read func(policy.State)) { read(policy.State{Facts: s.objects, Now: s.now, Current: current}) },
		PutFull: func(whole *object.Object) bool {
			s.objects.Put(whole)
			clear(pendingOwners)
			return true
		},
	}
}

// OtherKinds counts the finished objects of each known workload kind that is installed but not turned on.
// It is only a hint, so it passes over a kind that cannot be listed.
func (s *Snapshot) OtherKinds(ctx context.Context, known kinds.Set) (others []report.OtherKind) {
	for _, versions := range known.Where((*kinds.Kind).IsWorkload).ByResource() {
		if len(versions.Where(s.policy.Kinds.Has)) > 0 || !isServed(s.objects, versions) {
			continue
		}
		if versions[0] == kinds.Pod && s.objects.Synced(kinds.Pod, "") {
			others = append(others, s.finishedPods()...)
			continue
		}
		// The objects are read as they would be if the kind were turned on alone.
		reader := *s.client.Reader
		reader.Features = kinds.Features{Kinds: versions}
		other, known := report.OtherKind{Name: versions[0].Name}, index.New()
		options := informer.Options{
			Client: s.client.WithReader(&reader), Kinds: versions, Namespaces: s.policy.Namespaces,
			Log: slog.New(slog.DiscardHandler),
		}
		err := informer.List(ctx, options, known, func(o *object.Object) {
			if s.wouldBeConsidered(o) {
				other.Finished++
			}
		})
		if err == nil && isServed(known, versions) && (versions[0].CRD || other.Finished > 0) {
			others = append(others, other)
		}
	}
	return others
}

func isServed(known *index.Index, versions kinds.Set) bool {
	return slices.ContainsFunc(versions, func(k *kinds.Kind) bool { return known.Served(k, "") })
}

// finishedPods counts from the snapshot, because Pods are the longest list of all.
func (s *Snapshot) finishedPods() []report.OtherKind {
	pods := report.OtherKind{Name: kinds.Pod.Name}
	for namespace := range s.objects.Namespaces() {
		for pod := range s.objects.OfKind(kinds.Pod, namespace) {
			if s.wouldBeConsidered(pod) {
				pods.Finished++
			}
		}
	}
	if pods.Finished == 0 {
		return nil
	}
	return []report.OtherKind{pods}
}

// wouldBeConsidered is false for a Pod with an owner, because turning Pods on would not delete it.
func (s *Snapshot) wouldBeConsidered(o *object.Object) bool {
	return o.Finish != nil && s.policy.CoversNamespace(o.Namespace) && (o.Kind != kinds.Pod || len(o.Owners()) == 0)
}
