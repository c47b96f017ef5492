package policy

import (
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// parents returns the links to what the object belongs to.
func (j judgement) parents() []object.Link {
	var links []object.Link
	for _, l := range j.o.Links {
		if l.Relation == object.BelongsTo || l.Relation == object.BelongsToUID {
			links = append(links, l)
		}
	}
	return links
}

// existing returns one of the linked objects that exists, in whatever state, or nil.
func (j judgement) existing(links []object.Link) *object.Object {
	for _, l := range links {
		var found *object.Object
		switch {
		case l.Relation == object.BelongsToUID:
			found = j.facts.ByUID(j.o.Namespace, types.UID(l.Name))
		case l.UID != "":
			found = j.facts.ByUID(j.o.Namespace, l.UID)
		default:
			found = j.facts.Get(j.o.Target(l))
		}
		if found != nil {
			return found
		}
	}
	return nil
}

// Exists is the verdict on an object that belongs to parent.
func Exists(parent *object.Object) Verdict {
	reason := JobExists
	switch parent.Kind {
	case kinds.Service:
		reason = ServiceExists
	case kinds.Claim:
		reason = ClaimExists
	}
	return keep(reason, "%s %q exists.", parent.Kind.Kind, parent.Name)
}

// orphan is the verdict on an object whose parents are gone. evidence sums up
// whatever else restarts the grace when it changes.
func (j judgement) orphan(reason Reason, parents []object.Link, evidence string) Verdict {
	v := j.timed(reason, j.OrphanGrace, absent(parents), "--orphan-grace", evidence)
	if v.Pending() {
		v.Confirm.Absent = parents
	}
	return v
}

// timed counts ttl from when the object was first seen as it is now. Its age never
// counts: launchers make a Service before its Job, and delete and re-create Jobs.
func (j judgement) timed(reason Reason, ttl time.Duration, state, source, evidence string) Verdict {
	// Fingerprints are stored. Changing what goes into them restarts every clock at the upgrade.
	hash := fnv.New64a()
	_, _ = fmt.Fprintf(hash, "%s %q %s", reason, j.o.Selector, evidence)
	for _, l := range j.o.Links {
		_, _ = fmt.Fprintf(hash, " %s/%q/%s", l.Kind.Name, l.Name, l.UID)
	}
	clock := j.clock
	if clock.Since.IsZero() || clock.Fingerprint != hash.Sum64() {
		clock = Clock{Since: j.now, Fingerprint: hash.Sum64()}
	}
	v := j.expire(reason, clock.Since, ttl, state, source)
	if v.Pending() {
		v.Clock = clock
	}
	return v
}

func absent(links []object.Link) string {
	names := make([]string, len(links))
	for i, l := range links {
		names[i] = describe(l)
	}
	return "There is no " + strings.Join(names, " and no ")
}

func describe(l object.Link) string {
	switch {
	case l.Relation == object.BelongsToUID:
		return fmt.Sprintf("%s with UID %q", l.Kind.Kind, l.Name)
	case l.UID != "":
		return fmt.Sprintf("%s %.80q with its owner's UID", l.Kind.Kind, l.Name)
	}
	return fmt.Sprintf("%s %q", l.Kind.Kind, l.Name)
}
