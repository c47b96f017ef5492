// Package policy decides what happens to an object. Its functions are pure:
// facts and a time go in, and a verdict comes out. They have no client and no clock.
package policy

import (
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Rules holds the flags that verdicts depend on.
type Rules struct {
	Scope
	SucceededTTL      time.Duration
	FailedTTL         time.Duration
	OrphanGrace       time.Duration
	AllowOwners       []schema.GroupKind
	MissingServiceTTL time.Duration
	EvictedPodTTL     time.Duration
	StuckTTL          time.Duration
	Adopt             bool
	KeepLast          int
	// Links holds the rules of --link, and those of the Conventions.
	Links       []kinds.LinkRule
	Conventions []*kinds.Convention
}

// Features returns the flags that decide what must be watched, and which permissions are needed.
func (r *Rules) Features() kinds.Features {
	return kinds.Features{
		Kinds: r.Kinds, Links: r.Links, Conventions: r.Conventions, Funnel: slices.Contains(r.Conventions, kinds.Funnel),
		Adopt: r.Adopt, MissingServiceTTL: r.MissingServiceTTL != duration.Never, Stuck: r.StuckTTL != duration.Never,
	}
}

// Facts answers a rule's questions about other objects. Package index implements it.
type Facts interface {
	Get(key object.Key) *object.Object
	ByUID(kind *kinds.Kind, namespace string, uid types.UID) *object.Object
	Linked(target object.Key, relation object.Relation) iter.Seq[*object.Object]
	AmongLast(o *object.Object, n int) bool
	LastOfGroup(o *object.Object, n int) []*object.Object
	// Synced reports whether every object of the kind in the namespace is known. A rule needs to ask only about a kind that is kinds.CachedIfWatched.
	Synced(kind *kinds.Kind, namespace string) bool
	// Served reports whether a custom resource is being read at this version.
	Served(kind *kinds.Kind, namespace string) bool
}
