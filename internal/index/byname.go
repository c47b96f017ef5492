package index

import "gleaner/internal/kinds"

// byName has a map for each kind, which spares every key its kind.
type byName[V any] map[*kinds.Kind]map[string]V

func (m byName[V]) put(kind *kinds.Kind, name string, value V) {
	if m[kind] == nil {
		m[kind] = map[string]V{}
	}
	m[kind][name] = value
}

// remove lets go of a map that is empty, since a map never shrinks.
func (m byName[V]) remove(kind *kinds.Kind, name string) {
	if delete(m[kind], name); len(m[kind]) == 0 {
		delete(m, kind)
	}
}
