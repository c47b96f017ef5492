package survey

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// origin is what a pile needs to know about an object, and no verdict does.
type origin struct {
	creator string
	// exemptions are the items of managedMarkers that together lift all its markers, with line feeds between them.
	exemptions string
	// overdueSince is the start of an unfinished workload that a maxAge of longRunning would reach now, or zero.
	overdueSince time.Time
}

// origins holds the origin of each object that could end up in a pile.
type origins struct {
	byObject map[*object.Object]unique.Handle[origin]
	// flags are those with which the objects are read, and readers adds exemptions to them.
	flags   []string
	readers map[string]*object.Reader
	// aging reads every object as if a rule gave it a maxAge.
	aging object.Reader
}

func newOrigins(flags []string, aging object.Reader) *origins {
	aging.Rules = []object.Rule{{HasMaxAge: true}}
	return &origins{
		byObject: map[*object.Object]unique.Handle[origin]{}, flags: flags, readers: map[string]*object.Reader{},
		aging: aging,
	}
}

func (all *origins) of(o *object.Object) origin {
	if found, isKnown := all.byObject[o]; isKnown {
		return found.Value()
	}
	return origin{creator: unknownCreator}
}

func (all *origins) note(o *object.Object, raw runtime.Object, now time.Time) {
	// The Pods of Jobs are the most numerous of all, and are counted with their owners.
	isOfJob := slices.ContainsFunc(o.Owners(), func(owner object.Owner) bool { return owner.Is(kinds.Job) })
	isOfNoPile := o.Kind.Category == kinds.ExpiryCategory || o.Kind == kinds.ReplicaSet ||
		(o.OnlyEvidence && o.Kind != kinds.PVC)
	if isOfJob || (isOfNoPile && !o.Marks().Expire) {
		return
	}
	found := origin{creator: creatorOf(raw.(metav1.Object))}
	switch marks := o.Marks(); {
	case len(o.Owners()) > 0:
	case marks.Managed != "":
		found.creator, found.exemptions = cmp.Or(marks.MarkerDetail().Applier, marks.Managed), all.exemptions(o, raw)
	case o.Kind.IsWorkload() && o.Finish == nil && !marks.TTL.Set && !marks.Expire:
		found.overdueSince = all.overdueSince(o, raw, now)
	}
	all.byObject[o] = unique.Make(found)
}

// overdueSince is zero for work that waits in a queue, or that is still within a deadline of its own.
func (all *origins) overdueSince(o *object.Object, raw runtime.Object, now time.Time) time.Time {
	o, err := all.aging.Read(o.Kind, raw)
	if err != nil {
		return time.Time{}
	}
	if at := o.Aging().Reaches(longRunning); at.IsZero() || at.After(now) {
		return time.Time{}
	}
	return o.Aging().Start
}

// exemptions reads the object again and again, because a verdict names only its first marker, and Helm alone leaves
// three. It returns "" if no exemption lifts one of them.
func (all *origins) exemptions(o *object.Object, raw runtime.Object) string {
	const maxMarkers = 8
	var items []string
	for marks := o.Marks(); marks.Managed != ""; marks = o.Marks() {
		item := marks.Managed + "-"
		if applier := marks.MarkerDetail().Applier; applier != "" {
			item = object.Marker{Manager: applier}.String() + "-"
		}
		if len(items) == maxMarkers || slices.Contains(items, item) || strings.Contains(item, "\n") {
			return ""
		}
		items = append(items, item)
		reader, err := all.readerWithout(items)
		if err == nil {
			o, err = reader.Read(o.Kind, raw)
		}
		if err != nil {
			return ""
		}
	}
	return strings.Join(items, "\n")
}

func (all *origins) readerWithout(exemptions []string) (*object.Reader, error) {
	// Tenants choose the names of field managers, so there can be any number of them.
	const maxReaders = 64
	key := strings.Join(exemptions, "\n")
	if reader := all.readers[key]; reader != nil {
		return reader, nil
	}
	flags := slices.Clone(all.flags)
	for _, item := range exemptions {
		flags = append(flags, "--managed-marker="+item)
	}
	c, err := load(flags...)
	if err != nil {
		return nil, err
	}
	if len(all.readers) == maxReaders {
		clear(all.readers)
	}
	all.readers[key] = c.Reader
	return c.Reader, nil
}

const unknownCreator = "(unknown)"

// creatorOf guesses which field manager created an object, since Kubernetes does not record that. It takes the one
// that wrote the containers or, failing that, the spec, and of several the earliest.
func creatorOf(meta metav1.Object) string {
	entries := slices.DeleteFunc(slices.Clone(meta.GetManagedFields()), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource != ""
	})
	if len(entries) == 0 {
		return unknownCreator
	}
	rank := func(entry metav1.ManagedFieldsEntry) int {
		for i, field := range []string{`"f:containers"`, `"f:spec":{".":`, `"f:accessModes"`, `"f:spec"`} {
			if entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(field)) {
				return i - 4
			}
		}
		return 0
	}
	first := slices.MinFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		var never metav1.Time
		return cmp.Or(rank(a)-rank(b), cmp.Or(a.Time, &never).Compare(cmp.Or(b.Time, &never).Time))
	})
	return cmp.Or(first.Manager, unknownCreator)
}
