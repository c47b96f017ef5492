package plan

import (
	"context"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/informer"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

// fate is what becomes of an object under one configuration. It is zero for an object that is out of scope and stays.
type fate struct {
	verdict  policy.Verdict
	expected report.ExpectedDeletion
	rule     string
}

// goesAt returns the zero time for an object that stays, and now for one that is overdue.
func (f fate) goesAt(now time.Time) time.Time {
	switch {
	case f.verdict.Pending():
		return f.verdict.NotBefore(now, now).DeleteAt
	case f.expected.Follows != nil:
		return f.expected.At
	}
	return time.Time{}
}

// fates holds an entry for each object of a namespace that a configuration sees. A custom kind is described once in
// each configuration, so only an object's UID is the same in both.
type fates map[types.UID]fate

// fatesIn also adds the namespace's objects to seen. show is given each verdict.
func (s *Snapshot) fatesIn(
	ctx context.Context, namespace string, seen map[types.UID]*object.Object, show func(*object.Object, policy.Verdict),
) (fates, error) {
	all := fates{}
	err := s.walker(nil, nil).namespace(ctx, namespace,
		func(o *object.Object, v policy.Verdict, expected report.ExpectedDeletion) {
			show(o, v)
			all[o.UID()] = fate{verdict: v, expected: expected}
		})
	for o := range s.objects.In(namespace) {
		f := all[o.UID()]
		f.rule = s.policy.RuleOf(o, s.objects)
		all[o.UID()], seen[o.UID()] = f, o
	}
	return all, err
}

// addUnwatched adds the objects that the configuration does not see. Kubernetes deletes them with their owners all the
// same. other holds the fates under the other configuration.
func (all fates) addUnwatched(seen map[types.UID]*object.Object, other fates, now time.Time) {
	var add func(uid types.UID) fate
	add = func(uid types.UID) fate {
		if f, isKnown := all[uid]; isKnown || seen[uid] == nil {
			return f
		}
		// This also ends a cycle of owners.
		all[uid] = fate{}
		var owners []types.UID
		for _, owner := range seen[uid].Owners() {
			owners = append(owners, owner.UID)
		}
		// A volume goes with its claim, which is not its owner.
		if f := other[uid]; owners == nil && f.expected.Follows != nil && f.verdict.Action == policy.None {
			owners = append(owners, f.expected.Follows.UID())
		}
		var last report.ExpectedDeletion
		for _, owner := range owners {
			at := add(owner).goesAt(now)
			if at.IsZero() {
				return fate{}
			}
			if at.After(last.At) {
				last = report.ExpectedDeletion{Follows: seen[owner], At: at}
			}
		}
		all[uid] = fate{expected: last}
		return all[uid]
	}
	for uid := range seen {
		add(uid)
	}
}

// claimsAndPods are what it takes to find the claims in a cascade.
var claimsAndPods = kinds.Set{kinds.PVC, kinds.Pod}

// listUnguarded adds to seen a namespace's objects of some kinds, which guardKinds leaves out of both configurations.
// It reports whether it was allowed to list them all.
func (s *Snapshot) listUnguarded(
	ctx context.Context, unguarded kinds.Set, namespace string, seen map[types.UID]*object.Object,
) (isComplete bool, err error) {
	known := index.New()
	options := informer.Options{
		Client: s.client.WithReader(&object.Reader{Features: kinds.Features{Kinds: unguarded}}),
		Kinds:  unguarded, Guards: unguarded, Namespaces: []string{namespace}, Log: slog.New(slog.DiscardHandler),
	}
	err = informer.List(ctx, options, known, func(o *object.Object) { seen[o.UID()] = o })
	return len(unguarded.Where(func(k *kinds.Kind) bool { return known.Forbidden(k, namespace) })) == 0, err
}
