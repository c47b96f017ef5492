package object

import (
	"maps"
	"strings"
	"unique"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/kinds"
)

// This file keeps an object's labels for the history and for reports. The only verdict that reads them is that on a Job
// which an init container awaits by a selector.

const (
	maxLabelBytes = 4 << 10
	// borrowed starts a value that is a part of one of the object's sources. Three bytes follow, which say which source,
	// and how much to cut from its start and its end. It is not valid UTF-8, so no label holds it.
	borrowed = 0xfc
	// borrowedBase keeps those bytes apart from a line feed, and maxCut from the placeholders.
	borrowedBase, maxCut = 0x80, 0x70
	// minBorrowed keeps a short value from being found in some names and not in others, which would split a shape.
	minBorrowed = 5
)

// labelSources returns what the values of labels tend to repeat, and what differs between the objects of one program.
// The Links must be complete.
func (o *Object) labelSources() [6]string {
	sources := [6]string{o.Name, string(o.UID())}
	if owners := o.Owners(); len(owners) > 0 {
		sources[2], sources[3] = owners[0].Name, string(owners[0].UID)
	}
	if len(o.Links) > 0 {
		sources[4], sources[5] = o.Links[0].Name, string(o.Links[0].UID)
	}
	return sources
}

func borrow(value string, sources [6]string) string {
	if len(value) < minBorrowed {
		return value
	}
	for i, source := range sources {
		if before, after, found := strings.Cut(source, value); found && max(len(before), len(after)) < maxCut {
			return string([]byte{
				borrowed, byte(borrowedBase + i), byte(borrowedBase + len(before)), byte(borrowedBase + len(after)),
			})
		}
	}
	return value
}

func giveBack(value string, sources [6]string) string {
	if len(value) != 4 || value[0] != borrowed || int(value[1]-borrowedBase) >= len(sources) {
		return value
	}
	source, before, after := sources[value[1]-borrowedBase], int(value[2]-borrowedBase), int(value[3]-borrowedBase)
	if before+after > len(source) {
		return value
	}
	return source[before : len(source)-after]
}

// keepLabels passes over the Pods that cannot enter the history, which are most of a cluster's objects.
func (r *Reader) keepLabels(o *Object, set map[string]string) {
	if o.Kind == kinds.Pod && (o.OnlyEvidence || (!r.Kinds.Has(kinds.Pod) && !r.PodTTL)) {
		return
	}
	s := o.shapeOrZero()
	if s.manifest != "" {
		return
	}
	sources, short := o.labelSources(), make(map[string]string, len(set))
	for key, value := range set {
		short[key] = borrow(value, sources)
	}
	s.labels, s.knowsLabels = o.joinTerms(short, len(short)), true
	// Such a Job's labels are needed by mayMatch, however long they are.
	isNeeded := o.Kind == kinds.Job && len(set) < maxSelectorTerms
	if len(s.labels) <= maxLabelBytes || isNeeded {
		o.shape = unique.Make(s)
	}
}

// Labels returns nil if the labels were not kept. It returns an empty set for an object that has none.
func (o *Object) Labels() labels.Set {
	set := labels.Set{}
	if service, err := o.unpack(); service != nil && err == nil {
		maps.Copy(set, service.Labels)
		return set
	}
	s, sources := o.shapeOrZero(), o.labelSources()
	if !s.knowsLabels {
		return nil
	}
	for _, label := range o.splitTerms(s.labels) {
		set[label.Key] = giveBack(label.Value, sources)
	}
	return set
}

// mayMatch reports whether a selector matches a Job's labels, or the Job has too many of them to tell.
func (o *Object) mayMatch(selector labels.Selector) bool {
	set := o.Labels()
	if set == nil || len(set) >= maxSelectorTerms {
		return true
	}
	for key, value := range set {
		// No template can know a Job's UID.
		if value == string(o.UID()) {
			set[key] = "uid"
		}
	}
	return selector.Matches(set)
}
