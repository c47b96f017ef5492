package policy

import (
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	"gleaner/internal/object"
)

// orphan is the verdict on an object whose parents are gone. otherState describes
// anything else that restarts the grace period when it changes.
func (e evaluation) orphan(reason Reason, parents []object.Link, otherState string) Verdict {
	grace, source := e.OrphanGrace, e.source("orphan-grace")
	if least := e.o.Linking().MinGrace; least > grace { // guard: min-grace
		grace, source = least, "the shortest grace period of its convention"
	}
	return e.afterGrace(reason, grace, absent(parents), source, otherState).checkingAbsenceOf(parents...)
}

// afterGrace counts grace from when the object was first seen in its present state. The object's age
// never counts, because launchers create a Service before its Job, and delete and re-create Jobs.
func (e evaluation) afterGrace(reason Reason, grace time.Duration, state, source, otherState string) Verdict {
	timer, fresh := e.memory.Timer, GraceTimer{Since: e.now, Fingerprint: fingerprint(e.o, reason, otherState)}
	if !timer.Running() {
		timer = fresh
	}
	if timer.Fingerprint != fresh.Fingerprint { // guard: fingerprint
		timer = fresh
	}
	v := e.expire(reason, timer.Since, grace, state, source)
	if v.Pending() {
		v.Timer, v.Grace = timer, grace
	}
	return v
}

// fingerprint is stored. A release that changed the bytes that go into it would restart every grace period.
// It leaves out the links that have no bearing on whether the object is an orphan.
func fingerprint(o *object.Object, reason Reason, otherState string) uint64 {
	hash := fnv.New64a()
	_, _ = fmt.Fprintf(hash, "%s %q %s", reason, o.Selector(), otherState)
	for _, l := range o.Links {
		if l.Relation < object.StepOf {
			_, _ = fmt.Fprintf(hash, " %s/%q/%s", l.Kind.Name, l.Name, l.UID)
		}
	}
	return hash.Sum64()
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
	case l.Relation == object.BelongsToLabel:
		return fmt.Sprintf("%s with the label %q", l.Kind.Kind, l.Name)
	case l.UID != "":
		return fmt.Sprintf("%s %.80q with its owner's UID", l.Kind.Kind, l.Name)
	}
	return fmt.Sprintf("%s %q", l.Kind.Kind, l.Name)
}
