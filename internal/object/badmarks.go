package object

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/kinds"
)

// A bad mark is a label or annotation that is addressed to gleaner, but that gleaner cannot
// follow. Whoever set it probably meant to protect the object, so the object stays.

// ttlMarksOf returns the TTL marks that have a meaning on an object of the kind.
func ttlMarksOf(kind *kinds.Kind) []string {
	switch {
	case kind == kinds.Namespace:
		return []string{SucceededTTLMark, FailedTTLMark}
	case kind.IsWorkload():
		return []string{TTLMark}
	}
	return nil
}

// AddressedToGleaner returns the sorted keys of the labels and annotations that look like gleaner's own.
func AddressedToGleaner(meta metav1.Object) (keys []string) {
	for _, pairs := range []map[string]string{meta.GetAnnotations(), meta.GetLabels()} {
		for key := range pairs {
			if hasPrefixFold(key, "gleaner/") || hasPrefixFold(key, "gleaner.") || hasTypoInPrefix(key) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return keys
}

// hasTypoInPrefix finds keys such as gleanr/keep and gleaner-ttl.
func hasTypoInPrefix(key string) bool {
	const maxTypos = 2
	marks := []string{KeepMark, TTLMark, SucceededTTLMark, FailedTTLMark, ExpiresMark, MaxAgeMark, PauseMark}
	key = strings.ToLower(key)
	return slices.ContainsFunc(marks, func(mark string) bool {
		name := strings.TrimPrefix(mark, "gleaner/")
		return strings.HasSuffix(key, name) && levenshtein.ComputeDistance(key, mark) <= maxTypos
	})
}

// isNamedByAFlag reports whether the operator has given a key a meaning, as with --selector gleaner/enabled=true.
func (r *Reader) isNamedByAFlag(key string) bool {
	selects := func(selector labels.Selector) bool {
		if selector == nil {
			return false
		}
		terms, _ := selector.Requirements()
		return slices.ContainsFunc(terms, func(term labels.Requirement) bool { return term.Key() == key })
	}
	isNamedByRule := func(rule Rule) bool {
		hasKey := func(m Marker) bool { return strings.EqualFold(m.Key, key) }
		return selects(rule.Selector) || selects(rule.Annotations) || selects(rule.NamespaceSelector) ||
			slices.ContainsFunc(orZero(rule.Markers).Markers, hasKey)
	}
	return slices.Contains(r.GroupBy, key) || selects(r.Selector) || selects(r.NamespaceSelector) ||
		slices.ContainsFunc(r.Rules, isNamedByRule) ||
		slices.ContainsFunc(r.Links, func(r kinds.LinkRule) bool { return key == r.Label || key == r.ParentLabel }) ||
		slices.ContainsFunc(r.Markers, func(m Marker) bool { return strings.EqualFold(m.Key, key) })
}

// isInstruction is true of the keys addressed to gleaner, other than those that only say what an object belongs to, or
// when it will go. A label selector finds JobLabel, so only its exact spelling works.
func (r *Reader) isInstruction(key string) bool {
	return key != JobLabel && key != DeleteAtKey && !r.isNamedByAFlag(key)
}

// badMark describes the first bad mark, and what to write instead. It is empty if there is none.
func (r *Reader) badMark(kind *kinds.Kind, meta metav1.Object) (description string, onlyTTL bool) {
	for _, key := range AddressedToGleaner(meta) {
		lower := strings.ToLower(key)
		// The API server takes a key with the Kelvin sign, whose lower case is k. markValues does not find such a key.
		isMark := len(lower) == len(key) &&
			(lower == KeepMark || lower == ExpiresMark || lower == MaxAgeMark || slices.Contains(ttlMarksOf(kind), lower))
		if isMark || !r.isInstruction(key) {
			continue
		}
		description = fmt.Sprintf("%.80q, which means nothing on a %s; the likely key is %s",
			key, kind.Kind, likelyKey(kind, lower))
		if lower != TTLMark {
			return description, false
		}
	}
	return description, description != ""
}

func likelyKey(kind *kinds.Kind, key string) string {
	name := key[strings.LastIndexAny(key, "/.")+1:]
	switch ttlMarks := ttlMarksOf(kind); {
	case strings.Contains(name, "ttl") && len(ttlMarks) > 0:
		return strings.Join(ttlMarks, " or ") + ", or else " + KeepMark
	case strings.Contains(name, "expir"):
		return ExpiresMark
	case strings.Contains(name, "max") && strings.HasSuffix(name, "age"):
		return MaxAgeMark
	case strings.HasPrefix(name, "job"):
		return JobLabel
	}
	return KeepMark
}

// readTemplateMarks finds a mark that was put on a Job's Pod template, and not on the Job.
func (r *Reader) readTemplateMarks(o *Object, job *batchv1.Job) {
	for _, key := range AddressedToGleaner(&job.Spec.Template) {
		isOnlyOnTemplate := IsOn(&job.Spec.Template, key) && len(markValues(job, key)) == 0
		if marks := o.Marks(); marks.Bad == "" && r.isInstruction(key) && isOnlyOnTemplate {
			marks.Bad = fmt.Sprintf("%.80q on its Pod template, where it means nothing; "+
				"a mark belongs in the Job's own metadata", key)
			o.optional.marks = &marks
		}
	}
}
