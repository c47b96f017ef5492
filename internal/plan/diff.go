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
	"gleaner/internal/config"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

// Diff returns what would change under the proposed configuration. Both configurations see the same lists, so nothing
// that happens in the cluster meanwhile shows as a difference.
func Diff(
	ctx context.Context, client *cluster.Client, old, proposed *config.Compiled, log *slog.Logger,
) (report.Diff, error) {
	after, before, err := takeBoth(ctx, client, proposed, old, log)
	if err != nil {
		return report.Diff{}, err
	}
	walker := after.Walker()
	c := &comparison{
		before: before, after: after, warn: walker.newWarner(),
		rules:     ruleCounts{map[string]int{}, map[string]int{}, map[string]int{}},
		unguarded: claimsAndPods.Without(old.Reader.Watched()...).Without(proposed.Reader.Watched()...),
	}
	c.EndsDryRun = old.Run.DryRun && !proposed.Run.DryRun
	namespaces := slices.AppendSeq(slices.Collect(after.objects.Namespaces()), before.objects.Namespaces())
	for _, namespace := range sets.List(sets.New(namespaces...)) {
		if err := c.addNamespace(ctx, namespace); err != nil {
			return report.Diff{}, err
		}
	}
	slices.SortFunc(c.Items, report.Compare)
	slices.SortFunc(c.Risks.Claims, report.CompareClaims)
	c.Risks.Rules, c.Risks.Settings = ruleRisks(old.Policy, after, c.rules), settingChanges(old, proposed)
	return c.Diff, nil
}

// comparison is a Diff that is being gathered.
type comparison struct {
	report.Diff
	before, after *Snapshot
	warn          func(*object.Object, policy.Verdict)
	rules         ruleCounts
	// unguarded holds those of claimsAndPods that neither snapshot has.
	unguarded kinds.Set
}

func (c *comparison) addNamespace(ctx context.Context, namespace string) error {
	seen, now := map[types.UID]*object.Object{}, c.after.now
	was, err := c.before.fatesIn(ctx, namespace, seen, func(*object.Object, policy.Verdict) {})
	if err != nil {
		return err
	}
	is, err := c.after.fatesIn(ctx, namespace, seen, c.warn)
	if err != nil {
		return err
	}
	changes, mayTakeClaims := map[types.UID]report.Change{}, false
	for uid, o := range seen {
		c.rules.add(was[uid].rule, is[uid].rule)
		// The verdict of a running Job shows no change, but it would go once it has finished.
		if settingsUnder(c.before.policy, was[uid].rule).Keep && is[uid].verdict.Reason == policy.Unfinished {
			c.Risks.NoLongerKept++
		}
		if item, changed := report.NewChangedItem(o, was[uid].verdict, is[uid].verdict, now, c.EndsDryRun); changed {
			c.Items, changes[uid] = append(c.Items, item), item.Change
			mayTakeClaims = mayTakeClaims || item.Change == report.Newly
		}
	}
	if mayTakeClaims {
		isComplete, err := c.after.listUnguarded(ctx, c.unguarded, namespace, seen)
		if err != nil {
			return err
		}
		isForbidden := func(k *kinds.Kind) bool {
			return c.after.objects.Forbidden(k, namespace) || c.before.objects.Forbidden(k, namespace)
		}
		c.Risks.ClaimsUnknown = c.Risks.ClaimsUnknown || !isComplete || slices.ContainsFunc(claimsAndPods, isForbidden)
	}
	is.addUnwatched(seen, was, now)
	was.addUnwatched(seen, is, now)
	for uid, o := range seen {
		oldTime, newTime := was[uid].goesAt(now), is[uid].goesAt(now)
		if newTime.IsZero() {
			continue
		}
		isNew := oldTime.IsZero() || c.EndsDryRun
		if isNew && o.Kind == kinds.PVC {
			c.Risks.Claims = append(c.Risks.Claims, report.NewClaimRisk(o, is[uid].expected.Follows))
		}
		// As in a plan, the Pods that only go with their workloads are left out.
		isShown := o.Kind != kinds.Pod || is[uid].verdict.Action != policy.None
		if isListed := changes[uid].IsRisky(); isShown && !isListed && (isNew || newTime.Before(oldTime)) {
			c.Risks.Followers++
		}
	}
	return nil
}

// takeBoth lists what either configuration watches, and has each trim the objects in its own way.
func takeBoth(
	ctx context.Context, client *cluster.Client, first, second *config.Compiled, log *slog.Logger,
) (_, _ *Snapshot, err error) {
	watched := map[*Snapshot]kinds.Set{}
	newSnapshot := func(c *config.Compiled) *Snapshot {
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
