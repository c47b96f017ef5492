package plan

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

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
func Diff(ctx context.Context, client *cluster.Client, old, proposed Configuration, log *slog.Logger) ([]report.Item, error) {
	after, before, err := takeBoth(ctx, client, proposed, old, log)
	if err != nil {
		return nil, err
	}
	after.warnOfUnmatched()
	var items []report.Item
	namespaces := slices.Sorted(after.objects.Namespaces())
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(namespaces, before.objects.Namespaces())))) {
		// A custom kind is described once in each configuration, so only an object's UID is the same in both.
		objects, verdicts := map[types.UID]*object.Object{}, map[types.UID][2]policy.Verdict{}
		for side, s := range []*Snapshot{before, after} {
			// A workload that is read late must be trimmed as this side would trim it.
			client.Reader = []*object.Reader{old.Reader, proposed.Reader}[side]
			judge := s.walker(func(*object.Object) policy.Memory { return policy.Memory{} }).newJudge(ctx)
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
func takeBoth(ctx context.Context, client *cluster.Client, first, second Configuration, log *slog.Logger) (_, _ *Snapshot, err error) {
	a, b := first.Reader.Features, second.Reader.Features
	either := kinds.Features{
		Kinds: a.Kinds.With(b.Kinds...), Links: slices.Concat(a.Links, b.Links), Guards: a.Guards.With(b.Guards...),
		Funnel: a.Funnel || b.Funnel, MissingServiceTTL: a.MissingServiceTTL || b.MissingServiceTTL, Stuck: a.Stuck || b.Stuck,
	}
	snapshots, watched := make([]*Snapshot, 2), []kinds.Set{a.Watched(), b.Watched()}
	for i, c := range []Configuration{first, second} {
		snapshots[i] = &Snapshot{rules: c.Policy, client: client, objects: c.Policy.NewIndex(), log: log}
	}
	var readErr error
	client.Reader = &object.Reader{Features: either, Tap: func(listed *kinds.Kind, raw runtime.Object) {
		for i, reader := range []*object.Reader{first.Reader, second.Reader} {
			for _, own := range watched[i].Where(func(k *kinds.Kind) bool { return k.GVR() == listed.GVR() }) {
				o, err := reader.Read(own, raw)
				if readErr = errors.Join(readErr, err); err == nil && reader.IsNeeded(o) {
					snapshots[i].objects.Put(o)
				}
			}
		}
	}}
	// Each resource is listed once, at the version and in the form that the configuration which turns it on asks for.
	var listed kinds.Set
	for _, kind := range either.Watched() {
		if !slices.ContainsFunc(listed, func(other *kinds.Kind) bool { return other.GVR() == kind.GVR() }) {
			listed = append(listed, kind)
		}
	}
	options, known := informer.Options{Client: client, Kinds: listed, Guards: listed.Without(either.RequiredFor(either.Kinds)...), Log: log}, index.New()
	if len(first.Policy.Namespaces) > 0 && len(second.Policy.Namespaces) > 0 {
		options.Namespaces = slices.Compact(slices.Sorted(slices.Values(slices.Concat(first.Policy.Namespaces, second.Policy.Namespaces))))
	}
	err = informer.List(ctx, options, known, func(*object.Object) {})
	now := client.Clock.Now()
	for i, s := range snapshots {
		s.now = now
		for _, kind := range watched[i] {
			j := slices.IndexFunc(listed, func(other *kinds.Kind) bool { return other.GVR() == kind.GVR() })
			s.objects.MarkSynced(kind, "")
			s.objects.SetServed(kind, "", known.Served(listed[j], ""))
			for _, namespace := range append([]string{""}, options.Namespaces...) {
				s.objects.SetForbidden(kind, namespace, known.Forbidden(listed[j], namespace))
			}
		}
	}
	return snapshots[0], snapshots[1], errors.Join(err, readErr)
}
