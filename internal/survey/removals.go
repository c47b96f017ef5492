package survey

import (
	"cmp"
	"context"
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/plan"
	"gleaner/internal/policy"
	"gleaner/internal/report"
)

// removals holds a row for each kind of the base trial, and for each other trial, that removes something.
type removals map[rowKey]*report.SurveyRemoval

type rowKey struct {
	trial *trial
	// kind is set only for the base trial.
	kind string
}

// going is an object that a trial removes.
type going struct {
	// with is the owner that Kubernetes deletes it with, or nil if gleaner deletes it.
	with  *object.Object
	isDue bool
}

// try counts what a trial removes from the namespace and no earlier one has, and visits the objects that it keeps.
func (n *namespaceSurvey) try(ctx context.Context, t *trial, visitKept func(kept)) error {
	variants := n.variants[variantsKey{t.convention, n.name}]
	defer n.follow(variants)()
	all := map[*object.Object]going{}
	err := plan.Over(n.facts, t.policy, n.client, n.now).Verdicts(ctx, n.name,
		func(o *object.Object, v policy.Verdict, expected report.ExpectedDeletion) {
			switch {
			case v.Pending():
				all[o] = going{isDue: v.Action == policy.Delete}
			case expected.Follows == nil:
				visitKept(kept{o, v.Reason, v.Stalled})
			case slices.Contains(n.facts.Owners(o), expected.Follows):
				all[o] = going{with: expected.Follows}
			default:
				all[o] = going{}
			}
		})
	if err != nil {
		return err
	}
	plain := map[*object.Object]*object.Object{}
	for _, v := range variants {
		plain[v.object] = v.plain
	}
	for o := range all {
		if same := cmp.Or(plain[o], o); !n.counted[same] {
			n.counted[same] = true
			n.countRemoval(t, o, all)
		}
	}
	return nil
}

func (n *namespaceSurvey) countRemoval(t *trial, o *object.Object, all map[*object.Object]going) {
	// An object follows only one that was known to go before it, so this chain has no circle.
	root := o
	for all[root].with != nil {
		root = all[root].with
	}
	row := n.removals.row(t, root.Kind)
	if o == root {
		row.Add(o.Kind.Name, sinceOf(o), all[o].isDue)
	}
	// A Job that owns a claim goes only if claims are turned on.
	isNeeded := o == root || (o.Kind == kinds.PVC && root.Kind == kinds.Job)
	if t.convention != nil && isNeeded && t.added.Has(o.Kind) && !slices.Contains(row.With, o.Kind.Name) {
		row.With = append(row.With, o.Kind.Name)
	}
	row.AddContents(o)
	if o.Kind.IsWorkload() && o.Finish == nil {
		row.Running++
	}
	if n.charges != nil {
		n.charges.add(o, remedyOfGoing(t, o, root, all[root].isDue))
	}
}

func (r removals) row(t *trial, kind *kinds.Kind) *report.SurveyRemoval {
	key := rowKey{trial: t}
	if t.kind == nil && t.convention == nil {
		key.kind = kind.Name
	}
	if r[key] == nil {
		r[key] = &report.SurveyRemoval{}
	}
	return r[key]
}

// rows has an empty row for each kind and convention that was tried and removes nothing.
func (r removals) rows(in *inventory) (rows []report.SurveyRemoval) {
	add := func(key rowKey, kind, convention, risk string) {
		row := *cmp.Or(r[key], &report.SurveyRemoval{})
		row.Kind, row.Convention = kind, convention
		slices.Sort(row.With)
		slices.Sort(row.Kinds)
		row.Risk = withRisksOfContents(risk, row)
		rows = append(rows, row)
	}
	unseen := in.unseenRisks()
	for _, name := range in.base.policy.Kinds.Names() {
		var risk string
		if row := r[rowKey{in.base, name}]; row == nil || row.Claims.Count == 0 {
			risk = unseen[name]
		}
		add(rowKey{in.base, name}, name, "", risk)
	}
	for _, t := range in.trials {
		switch key := (rowKey{trial: t}); {
		case t.kind != nil && t.policy.Kinds.Has(t.kind):
			add(key, t.kind.Name, "", riskOfKind(t.kind))
		case t.kind != nil:
		case len(t.added) == 0 || riskOfConvention(t.convention) != "":
			add(key, "", t.convention.Name, riskOfConvention(t.convention))
		case r[key] != nil:
			add(key, "", t.convention.Name, erasesData)
		}
	}
	return rows
}
