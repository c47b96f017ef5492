package object

import (
	"bytes"
	"reflect"
	"slices"
	"sync/atomic"

	"gleaner/internal/kinds"
)

// compact saves memory, and changes no fact.
func (o *Object) compact() {
	if o.optional.owners == nil && o.optional.marks == nil && o.optional.more == nil {
		o.optional = nil
	}
	if o.Kind != kinds.Pod || len(o.Owners()) != 1 {
		o.joinStrings(true)
		return
	}
	latest := &latestPods[HashUID(o.Owners()[0].UID)%uint64(len(latestPods))]
	sibling := latest.Load()
	if sibling != nil && !o.canShareWith(sibling) { // guard: only-equal-facts-shared
		sibling = nil
	}
	if sibling == nil {
		o.joinStrings(true)
		latest.Store(o)
		return
	}
	o.Links, o.optional = sibling.Links, sibling.optional
	o.joinStrings(false)
}

func (o *Object) canShareWith(other *Object) bool {
	return slices.Equal(o.Links, other.Links) && reflect.DeepEqual(o.optional, other.optional)
}

// latestPods holds the last Pod that was read, in a slot that its owner's UID chooses. The Pods of one owner mostly
// differ only in their names, so they can share their owner, labels and links. They also arrive one after another, both
// in a list and in a rollout.
var latestPods [1024]atomic.Pointer[Object]

// joinStrings moves o's strings into one allocation, where a string that is part of another takes no bytes.
// That is common: a Service mostly has its Job's name, and an EndpointSlice's name starts with its Service's.
// It must leave the links and the owner alone if they are shared.
func (o *Object) joinStrings(withLinksAndOwner bool) {
	// An object with more links is a Job or Pod that uses many others. Searching its strings costs more than it saves.
	const maxLinks = 4
	own := append(make([]*string, 0, 4+2*maxLinks), (*string)(&o.identity), &o.Name)
	if withLinksAndOwner && len(o.Links) <= maxLinks {
		for i := range o.Links {
			own = append(own, &o.Links[i].Name, (*string)(&o.Links[i].UID))
		}
		// A Pod's name mostly starts with its owner's.
		if owners := o.Owners(); len(owners) == 1 {
			own = append(own, &owners[0].Name, (*string)(&owners[0].UID))
		}
	}
	joined, starts := make([]byte, 0, 512), make([]int, 0, 4+2*maxLinks)
	for _, s := range own {
		start := bytes.Index(joined, []byte(*s))
		if start < 0 {
			start, joined = len(joined), append(joined, *s...)
		}
		starts = append(starts, start)
	}
	all := string(joined)
	for i, s := range own {
		*s = all[starts[i]:][:len(*s)]
	}
}
