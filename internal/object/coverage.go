package object

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/kinds"
)

// FieldCoverage finds the fields that a kind's tests read and that none of its objects has,
// which is what a typo in a kind file looks like. It is not safe for concurrent use.
// It has an entry for each kind of which an object has been observed.
type FieldCoverage map[*kinds.Kind][]testedField

type testedField struct {
	path kinds.Path
	// inCEL is set for a field that an expression reads. Letter case matters there.
	inCEL bool
}

// Observe is meant for Reader.Tap.
func (f FieldCoverage) Observe(kind *kinds.Kind, raw runtime.Object) {
	custom, isCustom := raw.(*unstructured.Unstructured)
	if !isCustom || kind.Workload == nil {
		return
	}
	c := content(custom.Object)
	fields, known := f[kind]
	if !known {
		fields = testedFields(kind.Workload)
	}
	f[kind] = slices.DeleteFunc(fields, func(field testedField) bool {
		if !field.inCEL {
			return c.field(field.path) != nil
		}
		_, found, _ := unstructured.NestedFieldNoCopy(c, field.path...)
		return found
	})
}

func testedFields(w *kinds.Workload) (fields []testedField) {
	for _, test := range w.Tests() {
		switch {
		case test.CEL != nil:
			for _, path := range test.CEL.Fields() {
				fields = append(fields, testedField{path: path, inCEL: true})
			}
		case test.Field != nil:
			fields = append(fields, testedField{path: test.Field})
		default:
			fields = append(fields, testedField{path: conditionsPath})
		}
	}
	return fields
}

// Unseen returns the fields that no object of the kind had. It returns none if the kind has no objects.
func (f FieldCoverage) Unseen(kind *kinds.Kind) (paths []string) {
	for _, field := range f[kind] {
		paths = append(paths, field.path.String())
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
