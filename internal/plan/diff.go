package plan

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"gleaner/informer"
	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

// Configuration is one side of a comparison.
type Configuration struct {
	Policy *policy.Policy
	Reader *object.Reader
}

// Diff returns the objects that would go at another time under the proposed configuration than under the old one.
// Both see the same lists, so nothing that happens in the cluster meanwhile shows as a difference.
func Diff(
	ctx context.Context, client *cluster.Client, old, proposed Configuration, log *slog.Logger,
) ([]report.Item, error) {
	after, before, err := takeBoth(ctx, client, proposed, old, log)
	if err != nil {
		return nil, err
	}
	after.warnOfUnmatched()
	var items []report.Item
	namespaces := slices.AppendSeq(slices.Collect(after.objects.Namespaces()), before.objects.Namespaces())
	for _, namespace := range sets.List(sets.New(namespaces...)) {
		// A custom kind is described once in each configuration, so only an object's UID is the same in both.
		objects, verdicts := map[types.UID]*object.Object{}, map[types.UID][2]policy.Verdict{}
		for side, s := range []*Snapshot{before, after} {
			judge := s.walker(nil, nil).newJudge(ctx)
			for _, o := range slices.Collect(s.objects.In(namespace)) {
				pair := verdicts[o.UID()]
				if pair[side], err = judge(o, current(o)); err != nil {
					return nil, err
				}
				objects[o.UID()], verdicts[o.UID()] = o, pair
			}
		}
		for uid, pair := range verdicts {
			if item, changed := report.NewChangedItem(objects[uid], pair[0], pair[1], after.now); changed {
				items = append(items, item)
			}
		}
	}
	return items, nil
}

// takeBoth lists what either configuration watches, and has each trim the objects in its own way.
func takeBoth(
	ctx context.Context, client *cluster.Client, first, second Configuration, log *slog.Logger,
) (_, _ *Snapshot, err error) {
	watched := map[*Snapshot]kinds.Set{}
	newSnapshot := func(c Configuration) *Snapshot {
		s := &Snapshot{policy: c.Policy, client: client.WithReader(c.Reader), objects: c.Policy.NewIndex(), log: log}
		watched[s] = c.Reader.Watched()
		return s
	}
	a, b, either := newSnapshot(first), newSnapshot(second), first.Reader.Either(second.Reader.Features)
	var readErr error
	reader := &object.Reader{Features: either, Tap: func(listed *kinds.Kind, raw runtime.Object) {
		for s, ofSnapshot := range watched {
			for _, own := range ofSnapshot.Where(servedAlike(listed)) {
				o, err := s.client.Reader.Read(own, raw)
				if readErr = errors.Join(readErr, err); err == nil && s.client.Reader.IsNeeded(o) {
					s.objects.Put(o)
				}
			}
		}
	}}
	// Each resource is listed once, at the version and in the form that the configuration which turns it on asks for.
	options, known := informer.Options{Client: client.WithReader(reader), Log: log}, index.New()
	for _, kind := range either.Watched() {
		if !slices.ContainsFunc(options.Kinds, servedAlike(kind)) {
			options.Kinds = append(options.Kinds, kind)
		}
	}
	options.Guards = options.Kinds.Without(either.RequiredFor(either.Kinds)...)
	if len(a.policy.Namespaces) > 0 && len(b.policy.Namespaces) > 0 {
		options.Namespaces = sets.List(sets.New(a.policy.Namespaces...).Insert(b.policy.Namespaces...))
	}
	err = informer.List(ctx, options, known, func(*object.Object) {})
	now := client.Clock.Now()
	for s, ofSnapshot := range watched {
		s.now = now
		for _, kind := range ofSnapshot {
			listed := options.Kinds.Where(servedAlike(kind))[0]
			s.objects.MarkSynced(kind, "")
			s.objects.SetServed(kind, "", known.Served(listed, ""))
			for _, namespace := range append([]string{""}, options.Namespaces...) {
				s.objects.SetForbidden(kind, namespace, known.Forbidden(listed, namespace))
			}
		}
	}
	return a, b, errors.Join(err, readErr)
}

func servedAlike(kind *kinds.Kind) func(*kinds.Kind) bool {
	return func(other *kinds.Kind) bool { return other.GVR() == kind.GVR() }
}
