package index

import (
	"iter"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// sets holds a set of objects for each name. Nearly every set has one member,
// so the first member is kept apart, where it needs no map of its own.
type sets struct {
	first byName[*object.Object]
	rest  byName[map[*object.Object]struct{}]
}

func (s *sets) add(kind *kinds.Kind, name string, o *object.Object) {
	if s.first == nil {
		s.first, s.rest = byName[*object.Object]{}, byName[map[*object.Object]struct{}]{}
	}
	switch first, rest := s.first[kind][name], s.rest[kind][name]; {
	case first == nil || first == o:
		s.first.put(kind, name, o)
	case rest == nil:
		s.rest.put(kind, name, map[*object.Object]struct{}{o: {}})
	default:
		rest[o] = struct{}{}
	}
}

func (s *sets) remove(kind *kinds.Kind, name string, o *object.Object) {
	if s.first[kind][name] == o {
		s.first.remove(kind, name)
	}
	rest := s.rest[kind][name]
	delete(rest, o)
	if len(rest) == 0 {
		s.rest.remove(kind, name)
	}
}

func (s *sets) all(kind *kinds.Kind, name string) iter.Seq[*object.Object] {
	return func(yield func(*object.Object) bool) {
		if first := s.first[kind][name]; first != nil && !yield(first) {
			return
		}
		for o := range s.rest[kind][name] {
			if !yield(o) {
				return
			}
		}
	}
}
