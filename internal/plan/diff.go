package plan

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/informer"
	"gleaner/internal/clock"
	"gleaner/internal/cluster"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/internal/verify"
)

// Configuration is one side of a comparison.
type Configuration struct {
	Rules  *policy.Rules
	Reader *object.Reader
}

// Diff returns the objects that would go at another time under the current configuration than under the old one.
// Both see the same lists, so nothing that happens in the cluster meanwhile shows as a difference.
func Diff(ctx context.Context, client *cluster.Client, old, current Configuration, now time.Time, log *slog.Logger) ([]report.Item, error) {
	after, before, err := takeBoth(ctx, client, current, old, log)
	if err != nil {
		return nil, err
	}
	after.warnOfUnmatched()
	var items []report.Item
	namespaces := slices.Sorted(after.objects.Namespaces())
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(namespaces, before.objects.Namespaces())))) {
		shared := verify.New(client, kinds.Features{}, clock.Stopped{At: now}, log)
		// A custom kind is described once in each configuration, so only an object's UID is the same in both.
		objects, verdicts := map[types.UID]*object.Object{}, map[types.UID][2]policy.Verdict{}
		for side, s := range []*Snapshot{before, after} {
			verifier := shared.With(s.rules.Features())
			for o := range s.objects.In(namespace) {
				pair := verdicts[o.UID]
				if pair[side], err = s.verdict(ctx, verifier, o, now); err != nil {
					return nil, err
				}
				objects[o.UID], verdicts[o.UID] = o, pair
			}
		}
		for uid, pair := range verdicts {
			if item, changed := report.NewChangedItem(objects[uid], pair[0], pair[1], now); changed {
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
		Kinds: a.Kinds.With(b.Kinds...), Links: slices.Concat(a.Links, b.Links), Dependents: a.Dependents.With(b.Dependents...),
		Funnel: a.Funnel || b.Funnel, MissingServiceTTL: a.MissingServiceTTL || b.MissingServiceTTL, Stuck: a.Stuck || b.Stuck,
	}
	snapshots, watched := make([]*Snapshot, 2), []kinds.Set{a.Watched(), b.Watched()}
	for i, c := range []Configuration{first, second} {
		snapshots[i] = &Snapshot{rules: c.Rules, client: client, objects: c.Rules.NewIndex(), log: log}
	}
	var readErr error
	client.Reader = &object.Reader{Features: either, Tap: func(listed *kinds.Kind, raw runtime.Object) {
		for i, reader := range []*object.Reader{first.Reader, second.Reader} {
			// If one configuration has a kind turned on, the other's view of that kind is filled from the same list.
			for _, own := range watched[i].Where(func(k *kinds.Kind) bool {
				return k.GVR() == listed.GVR() && (k.StandsFor == listed.StandsFor || (listed.StandsFor == nil && listed.Watched == kinds.AllObjects))
			}) {
				o, err := reader.Read(own, raw)
				if readErr = errors.Join(readErr, err); err == nil {
					snapshots[i].objects.Put(o)
				}
			}
		}
	}}
	options, unserved := informer.Options{Client: client, Kinds: either.Watched(), Log: log}, kinds.Set{}
	options.Unserved = func(kind *kinds.Kind) { unserved = unserved.With(kind) }
	if len(first.Rules.Namespaces) > 0 && len(second.Rules.Namespaces) > 0 {
		options.Namespaces = slices.Compact(slices.Sorted(slices.Values(slices.Concat(first.Rules.Namespaces, second.Rules.Namespaces))))
	}
	err = informer.List(ctx, options, func(*object.Object) {})
	client.Reader.Tap = nil
	served := map[schema.GroupVersionResource]bool{}
	for _, kind := range options.Kinds {
		served[kind.GVR()] = served[kind.GVR()] || !unserved.Has(kind)
	}
	for i, s := range snapshots {
		for _, kind := range watched[i] {
			s.objects.MarkSynced(kind, "")
			s.objects.SetServed(kind, "", served[kind.GVR()])
		}
	}
	return snapshots[0], snapshots[1], errors.Join(err, readErr)
}
