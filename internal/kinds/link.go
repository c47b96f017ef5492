package kinds

import (
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// LinkRule says that an object with a certain label belongs to a parent, and is an orphan once that parent is gone.
type LinkRule struct {
	// Label holds the parent's name or, if ParentLabel is set, the value that every parent has for ParentLabel.
	Label, ParentLabel string
	// Parent holds every version of the parent's kind.
	Parent Set
	// Children are the kinds that the rule applies to. If it is nil, they are Services and all companions.
	Children Set
	// Only holds further labels that a child must have.
	Only map[string]string
	// Unchecked is whether the label may be mistyped or misread. A wrong value looks like a parent that is
	// gone, so what cannot be brought back is then deleted only if gleaner once saw its parent.
	Unchecked bool
	// MinGrace is the shortest grace period, whatever --orphan-grace says.
	MinGrace time.Duration
	// MarkersOf is an API group on whose objects the rule's convention ignores some managed markers, or empty.
	MarkersOf string
}

// ParseLink reads LABEL=KIND or LABEL=KIND:LABEL2.
func ParseLink(text string, known Set) (rule LinkRule, err error) {
	label, parent, _ := strings.Cut(text, "=")
	kind, parentLabel, byLabel := strings.Cut(parent, ":")
	rule = LinkRule{Label: strings.TrimSpace(label), ParentLabel: strings.TrimSpace(parentLabel), Unchecked: true}
	if !isLabelKey(rule.Label) || kind == "" || (byLabel && !isLabelKey(rule.ParentLabel)) {
		return rule, errors.New("give LABEL=KIND or LABEL=KIND:LABEL2, such as job-name=job")
	}
	found, err := known.Where((*Kind).IsWorkload).Find(kind)
	if err != nil {
		return rule, err
	}
	rule.Parent = known.versionsOf(found[0])
	return rule, nil
}

// AppliesTo reports whether objects of the kind can be children by this rule.
func (r LinkRule) AppliesTo(kind *Kind) bool {
	return r.Children.Has(kind) || (r.Children == nil && kind.ServesWorkloads())
}

// Affects reports whether the rule, or the convention that it comes from, can change a verdict on the kind.
func (r LinkRule) Affects(kind *Kind) bool {
	return r.AppliesTo(kind) || (r.MarkersOf != "" && r.MarkersOf == kind.Group)
}

func (on Features) linkNeeds(kind *Kind) (needs Needs) {
	for _, rule := range on.Links {
		if !rule.AppliesTo(kind) || !on.Kinds.Has(kind) {
			continue
		}
		for _, version := range rule.Parent {
			need := parent(version)
			if rule.ParentLabel != "" {
				need.Verb = "list"
			}
			needs = append(needs, need)
		}
	}
	return needs
}

func isLabelKey(key string) bool { return len(validation.IsQualifiedName(key)) == 0 }
