package object

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner/internal/kinds"
)

// perhapsCutShort is the length from which a label's value may be only the start of a name. A value
// holds 63 characters, and a launcher that cuts a name there must also drop a hyphen at the end.
const perhapsCutShort = validation.LabelValueMaxLength - 1

// hasParentLabel reports whether a companion has a label that can tie it to a parent.
func (r *Reader) hasParentLabel(kind *kinds.Kind, have labels.Set) bool {
	return have.Has(JobLabel) || (r.Funnel && have["app"] == "funnel" && have.Has("taskId")) ||
		slices.ContainsFunc(r.Links, func(rule kinds.LinkRule) bool { return rule.AppliesTo(kind) && have.Has(rule.Label) })
}

// readLinkRules links an object to its parents, and gives a parent the labels by which its children find it.
func (r *Reader) readLinkRules(o *Object, have labels.Set) {
	for _, rule := range r.Links {
		if value := have[rule.ParentLabel]; value != "" && rule.Parent.Has(o.Kind) {
			o.link(Link{Relation: HasLabel, Kind: o.Kind, Name: rule.ParentLabel + "=" + value})
		}
		if have.Has(rule.Label) && rule.AppliesTo(o.Kind) && labels.ValidatedSetSelector(rule.Only).Matches(have) {
			o.linkParent(rule, have[rule.Label])
		}
	}
}

func (o *Object) linkParent(rule kinds.LinkRule, value string) {
	linking := &o.setMore().linking
	linking.ByRule, linking.MinGrace = true, max(linking.MinGrace, rule.MinGrace)
	isIrreplaceable := o.Kind == kinds.Pod || orZero(o.Kind.Companion).HoldsData
	l := Link{Relation: BelongsTo, Name: value, MustBeSeen: rule.Unchecked && isIrreplaceable}
	switch {
	case value == "":
		linking.Problem = fmt.Sprintf("Its label %s is empty", rule.Label)
	case rule.ParentLabel != "":
		l.Relation, l.Name = BelongsToLabel, rule.ParentLabel+"="+value
	case !isName(value):
		linking.Problem = fmt.Sprintf("Its label %s is %q, which is no valid name", rule.Label, value)
	case len(value) >= perhapsCutShort:
		linking.Problem = fmt.Sprintf("Its label %s is %q, which may be a name that was cut short", rule.Label, value)
	}
	for _, l.Kind = range rule.Parent {
		o.link(l)
	}
}
