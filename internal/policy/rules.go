// Package policy decides what happens to an object. Its functions are pure:
// facts and a time go in, and a verdict comes out. They have no client and no clock.
package policy

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Rules holds all that verdicts depend on, from the flags and the config file.
type Rules struct {
	Scope
	// Settings apply to whatever matches none of Named.
	Settings
	// Named are the rules of the config file, in order.
	Named       []*Rule
	AllowOwners []schema.GroupKind
	Adopt       bool
	// ArchiveURL is empty if there is no archive.
	ArchiveURL string
	// Links holds the rules of --link, and those of the Conventions.
	Links       []kinds.LinkRule
	Conventions []*kinds.Convention
	// Dependents are those of Kinds.Dependents that gleaner has permission to read.
	Dependents kinds.Set
}

// Features returns what decides which kinds must be watched, and which permissions are needed.
func (r *Rules) Features() kinds.Features {
	return kinds.Features{
		Kinds: r.Kinds, Links: r.Links, Conventions: r.Conventions, Funnel: slices.Contains(r.Conventions, kinds.Funnel), Adopt: r.Adopt, Dependents: r.Dependents,
		MissingServiceTTL: r.Anywhere(func(s *Settings) bool { return s.MissingServiceTTL != duration.Never }),
		Stuck:             r.Anywhere(func(s *Settings) bool { return s.StuckTTL != duration.Never }),
		Notice:            r.Anywhere(func(s *Settings) bool { return s.Notice > 0 }),
		Archive:           r.ArchiveURL != "" && r.Anywhere(func(s *Settings) bool { return s.ArchiveOutcomes != NoOutcome }),
	}
}

// Configure tells a Reader which facts these rules read.
func (r *Rules) Configure(reader *object.Reader) {
	reader.Features, reader.Grouped, reader.Matches, reader.GroupBy = r.Features(), r.CountsWorkloads(), nil, nil
	for _, rule := range r.Named {
		reader.Matches = append(reader.Matches, rule.Match)
	}
	for _, s := range r.AllSettings() {
		if s.GroupBy != "" && !slices.Contains(reader.GroupBy, s.GroupBy) {
			reader.GroupBy = append(reader.GroupBy, s.GroupBy)
		}
	}
}

// Facts answers a rule's questions about other objects. Package index implements it.
type Facts interface {
	Get(key object.Key) *object.Object
	ByUID(kind *kinds.Kind, namespace string, uid types.UID) *object.Object
	Linked(target object.Key, relation object.Relation) iter.Seq[*object.Object]
	Owned(o *object.Object) iter.Seq[*object.Object]
	MarkedAndOwnedByPods(namespace string) iter.Seq[*object.Object]
	Owner(namespace string, owner object.Owner) *object.Object
	AmongLast(o *object.Object, n int) bool
	LastOfGroup(o *object.Object, n int) []*object.Object
	// Synced reports whether every object of the kind in the namespace is known. A rule needs to ask only about a kind that is kinds.CachedIfWatched.
	Synced(kind *kinds.Kind, namespace string) bool
	// Served reports whether a custom resource is being read at this version.
	Served(kind *kinds.Kind, namespace string) bool
}
