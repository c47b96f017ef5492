package object

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
)

// The marks are the annotations and labels by which people instruct gleaner. JobLabel counts only as a label.
const (
	KeepMark = "gleaner/keep"
	TTLMark  = "gleaner/ttl"
	JobLabel = "gleaner/job"
	// These two say when an object goes, finished or not.
	ExpiresMark = "gleaner/expires"
	MaxAgeMark  = "gleaner/max-age"
	// These two count only on a Namespace.
	SucceededTTLMark = "gleaner/succeeded-ttl"
	FailedTTLMark    = "gleaner/failed-ttl"
	// DeleteAtKey is no mark, but the annotation by which gleaner gives notice of a deletion.
	DeleteAtKey = "gleaner/delete-at"
	// PauseMark counts only on the Lease, where it stops all deletes.
	PauseMark = "gleaner/paused"
)

// Marks is what an object's labels and annotations ask of gleaner.
type Marks struct {
	// Managed is the first managed marker that the object carries.
	Managed      string
	markerDetail unique.Handle[MarkerDetail]
	// Bad describes a label or annotation that is addressed to gleaner, but has no meaning on this object.
	Bad string
	// OnlyTTLIsBad is set if that is gleaner/ttl on something other than a workload, and no other mark is bad.
	OnlyTTLIsBad bool
	Keep         bool
	// Expire is whether a mark says when the object is to go. Those of kube-janitor do only under its convention.
	Expire bool
	TTL    TTL
	// times is zero unless the object has gleaner/expires, gleaner/max-age or a mark for kube-janitor.
	times unique.Handle[times]
	// SucceededTTL and FailedTTL are set only on a Namespace.
	SucceededTTL, FailedTTL TTL
}

// MarkerDetail says more about Managed.
func (m Marks) MarkerDetail() (detail MarkerDetail) {
	if m.markerDetail != (unique.Handle[MarkerDetail]{}) {
		detail = m.markerDetail.Value()
	}
	return detail
}

// Protects reports whether someone has asked, or has tried to ask, that the object stay.
func (m Marks) Protects() bool { return m.Keep || m.Bad != "" }

// IsOn reads a switch such as gleaner/keep. Only "false" is off, so a mistyped value still protects.
func IsOn(meta metav1.Object, key string) bool {
	isOn := func(value string) bool { return !strings.EqualFold(strings.TrimSpace(value), "false") }
	return slices.ContainsFunc(markValues(meta, key), isOn)
}

func (r *Reader) marks(kind *kinds.Kind, meta metav1.Object) *Marks {
	if len(meta.GetLabels())+len(meta.GetAnnotations())+len(meta.GetManagedFields()) == 0 {
		return nil
	}
	marks := Marks{Keep: IsOn(meta, KeepMark)}
	marks.Bad, marks.OnlyTTLIsBad = r.badMark(kind, meta)
	if kind == kinds.Namespace {
		marks.SucceededTTL, marks.FailedTTL = ttlMark(meta, SucceededTTLMark), ttlMark(meta, FailedTTLMark)
	} else {
		marks.TTL = ttlMark(meta, TTLMark)
	}
	r.readTimes(&marks, meta)
	marks.Managed, marks.markerDetail = r.markerOf(kind, meta) // guard: managed-markers
	if marks == (Marks{}) {
		return nil
	}
	return new(marks)
}

// markerOf reads a Job's markers even if Jobs are not deleted, because adoption goes by them.
func (r *Reader) markerOf(kind *kinds.Kind, meta metav1.Object) (marker string, handle unique.Handle[MarkerDetail]) {
	if !r.Kinds.Has(kind) && kind != kinds.Job {
		return "", handle
	}
	marker, detail := r.managedMarker(kind, meta)
	if detail != (MarkerDetail{}) {
		handle = unique.Make(detail)
	}
	return marker, handle
}

// markerOfRule is the managed marker that an object has under the rule at some position.
type markerOfRule struct {
	rule   int
	marker string
	detail unique.Handle[MarkerDetail]
}

// readMarkersOfRules cannot know which rule will apply, because that depends on the Namespace too.
func (r *Reader) readMarkersOfRules(o *Object, meta metav1.Object) {
	for i, rule := range r.Rules {
		if rule.Markers == nil || !o.Matches.Has(i) {
			continue
		}
		under := *r
		under.MarkerSet = *rule.Markers
		if marker, detail := under.markerOf(o.Kind, meta); marker != o.Marks().Managed {
			o.setRare().markersByRule = append(o.rare().markersByRule, markerOfRule{i, marker, detail})
		}
	}
}

// MarksUnder is Marks with the managed markers of the rule at the given position.
func (o *Object) MarksUnder(rule int) Marks {
	marks := o.Marks()
	for _, m := range o.rare().markersByRule {
		if m.rule == rule {
			marks.Managed, marks.markerDetail = m.marker, m.detail
		}
	}
	return marks
}

// ttlMark returns the longer TTL if both the label and the annotation are set.
func ttlMark(meta metav1.Object, key string) TTL {
	var ttl TTL
	for _, value := range markValues(meta, key) {
		d, err := duration.Parse(value)
		if err != nil {
			return TTL{Set: true, Problem: fmt.Sprintf("%s is %.40q: %v", key, value, err)}
		}
		ttl = TTL{Set: true, Value: max(ttl.Value, d)}
	}
	return ttl
}

// markValues ignores the key's letter case, since the API server accepts gleaner/Keep too.
func markValues(meta metav1.Object, key string) []string {
	var values []string
	for _, pairs := range []map[string]string{meta.GetAnnotations(), meta.GetLabels()} {
		for name, value := range pairs {
			if len(name) == len(key) && strings.EqualFold(name, key) {
				values = append(values, value)
			}
		}
	}
	return values
}

// TTL is a time to live that an object may or may not state.
type TTL struct {
	Set   bool
	Value time.Duration
	// Problem says why a TTL that is stated cannot be read.
	Problem string
}

// secondsTTL reads a field such as ttlSecondsAfterFinished, which messages call by the given name.
func secondsTTL(seconds int64, name string) TTL {
	switch {
	case seconds < 0:
		return TTL{Set: true, Problem: fmt.Sprintf("its %s is %d seconds", name, seconds)}
	case seconds >= int64(duration.Never/time.Second):
		return TTL{Set: true, Value: duration.Never}
	}
	return TTL{Set: true, Value: time.Duration(seconds) * time.Second}
}

// longer combines two TTLs that both apply. If either cannot be read, neither can the result.
func longer(a, b TTL) TTL {
	return TTL{Set: a.Set || b.Set, Value: max(a.Value, b.Value), Problem: cmp.Or(a.Problem, b.Problem)}
}
