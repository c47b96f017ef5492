package object

import "bytes"

// compact saves memory by moving o's strings into one allocation, where a string that is part of another takes no
// bytes. That is common: a Service mostly has its Job's name, and an EndpointSlice's name starts with its Service's.
func (o *Object) compact() {
	if o.optional.owners == nil && o.optional.marks == nil && o.optional.more == nil {
		o.optional = nil
	}
	// An object with more links is a Job or Pod that uses many others. Searching its strings costs more than it saves.
	const maxLinks = 4
	if len(o.Links) > maxLinks {
		return
	}
	own := append(make([]*string, 0, 4+2*maxLinks), (*string)(&o.identity), &o.Name)
	for i := range o.Links {
		own = append(own, &o.Links[i].Name, (*string)(&o.Links[i].UID))
	}
	// A Pod's name mostly starts with its owner's.
	if owners := o.Owners(); len(owners) == 1 {
		own = append(own, &owners[0].Name, (*string)(&owners[0].UID))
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
