package index

import "gleaner/internal/kinds"

// byName has a map for each kind, so that the keys need not hold the kind.
type byName[V any] map[*kinds.Kind]map[string]V

func (m byName[V]) put(kind *kinds.Kind, name string, value V) {
	if m[kind] == nil {
		m[kind] = map[string]V{}
	}
	m[kind][name] = value
}

// remove also drops a map that has become empty, because a Go map never shrinks.
func (m byName[V]) remove(kind *kinds.Kind, name string) {
	delete(m[kind], name)
	if len(m[kind]) == 0 {
		delete(m, kind)
	}
}
