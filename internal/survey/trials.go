package survey

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"gleaner/internal/config"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
)

// trial is one policy under which the objects are judged.
type trial struct {
	policy *policy.Policy
	// kind or convention is what the trial turns on. The base trial has neither.
	kind       *kinds.Kind
	convention *kinds.Convention
	// added are the kinds that it has and the base trial lacks.
	added kinds.Set
}

// load compiles flags as gleaner plan would.
func load(flags ...string) (*config.Compiled, error) {
	set := pflag.NewFlagSet("survey", pflag.ContinueOnError)
	settings := config.PolicyFlags(set)
	if err := set.Parse(flags); err != nil {
		return nil, err
	}
	return settings.Load()
}

func kindsFlag(set kinds.Set) string { return "--kinds=" + strings.Join(set.Names(), ",") }

const (
	erasesData      = "It erases data, which gleaner cannot restore."
	endsRunningWork = "It deletes work that is still running."
)

// riskOfKind is empty for a kind that a starter file may turn on.
func riskOfKind(kind *kinds.Kind) string {
	switch {
	case kind == kinds.Secret:
		return "gleaner cannot restore a Secret."
	case kind == kinds.PVC:
		return erasesData + " A finished Job then goes with the claims that it owns."
	case kind.Companion != nil && kind.Companion.HoldsData:
		return erasesData
	case kind.IsWorkload(), kind.ServesWorkloads(), kind == kinds.EndpointSlice:
		return ""
	}
	return endsRunningWork
}

// riskOfConvention names the harmless ones, so that a new convention counts as risky until somebody has looked at it.
func riskOfConvention(c *kinds.Convention) string {
	if slices.Contains([]string{"tekton", "spark", "dagster"}, c.Name) {
		return ""
	}
	return endsRunningWork
}

// planTrials puts the harmless trials first, because an object counts for the first one that removes it.
func (in *inventory) planTrials() error {
	harmless := in.served.Where(func(k *kinds.Kind) bool { return riskOfKind(k) == "" })
	risky := in.served.Without(harmless...)
	var first, last []*trial
	for _, kind := range risky {
		t := &trial{kind: kind, added: kinds.Set{kind}}
		if kind.Companion != nil && kind.Companion.BelongsTo != nil {
			t.added = kinds.Set{kind.Companion.BelongsTo, kind}
		}
		last = append(last, t)
	}
	for _, c := range kinds.Conventions() {
		if riskOfConvention(c) == "" {
			first = append(first, &trial{convention: c})
		}
		last = append(last, &trial{convention: c, added: risky})
	}
	in.base, in.trials = &trial{}, append(first, last...)
	for _, t := range append([]*trial{in.base}, in.trials...) {
		flags := append(in.scopeFlags(), kindsFlag(harmless.With(t.added...)))
		if t.convention != nil {
			flags = append(flags, "--convention="+t.convention.Name)
		}
		c, err := load(flags...)
		if err != nil {
			return err
		}
		t.policy = c.Policy
		on := t.policy.Features()
		t.policy.Kinds = t.policy.Kinds.Where(func(k *kinds.Kind) bool { return in.canJudge(k, on) })
	}
	return nil
}

// canJudge is false if a kind's objects would look abandoned only because their parents or users could not be read.
func (in *inventory) canJudge(kind *kinds.Kind, on kinds.Features) bool {
	needed := on.RequiredFor(kinds.Set{kind})
	if kind.ServesWorkloads() {
		needed = needed.With(usualUsers(kind, on)...)
	}
	return !slices.ContainsFunc(needed, in.missing.Has)
}

// usualUsers leaves out the users that are rare, and that few people may list.
func usualUsers(kind *kinds.Kind, on kinds.Features) kinds.Set {
	return on.UsersOf(kind).Where(func(k *kinds.Kind) bool { return !k.CRD && k != kinds.PV })
}

// untried names the kinds that were read, but that no trial could judge.
func (in *inventory) untried() []string {
	left := in.served.Without(in.missing...).Without(in.base.policy.Kinds...)
	for _, t := range in.trials {
		left = left.Without(t.policy.Kinds...)
	}
	return left.Names()
}

// canMatter is false if the trial is sure to remove nothing more in the namespace, which saves a walk through it.
func (n *namespaceSurvey) canMatter(t *trial) bool {
	variants := n.variants[variantsKey{t.convention, n.name}]
	if t.convention != nil && len(variants) == 0 {
		return false
	}
	isAdded := func(v variant) bool { return t.added.Has(v.object.Kind) }
	isFirstOfConvention := t.convention != nil && (len(t.added) == 0 || riskOfConvention(t.convention) != "")
	if isFirstOfConvention || slices.ContainsFunc(variants, isAdded) {
		return true
	}
	return slices.ContainsFunc(t.added, func(kind *kinds.Kind) bool {
		for o := range n.facts.OfKind(kind, n.name) {
			mayGo := o.Marks().Expire || (!o.OnlyEvidence && kind.Category != kinds.ExpiryCategory)
			// A claim without a parent's label still keeps the Job that owns it, until claims are turned on.
			if mayGo || (kind == kinds.PVC && len(o.Owners()) > 0) {
				return true
			}
		}
		return false
	})
}
