package object

import "bytes"

// compact moves o's strings into one allocation, in which those that are alike share their
// bytes: a Service mostly has its Job's name, and a slice's name starts with its Service's.
func (o *Object) compact() {
	if o.rare.owners == nil && o.rare.marks == nil {
		o.rare = nil
	}
	// More than this is a Job or Pod that uses many objects, where the search would cost more than it saves.
	const most = 4
	if len(o.Links) > most || len(o.Selector) > most {
		return
	}
	own := append(make([]*string, 0, 4+3*most), &o.packed, &o.Name, (*string)(&o.UID), &o.ResourceVersion)
	for i := range o.Links {
		own = append(own, &o.Links[i].Name, (*string)(&o.Links[i].UID))
	}
	for i := range o.Selector {
		own = append(own, &o.Selector[i].Value)
	}
	joined, starts := make([]byte, 0, 512), make([]int, 0, cap(own))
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
