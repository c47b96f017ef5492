package index

import "gleaner/internal/object"

// set holds its first member inline, since nearly every set has only one.
type set struct {
	first *object.Object
	rest  map[*object.Object]struct{}
}

func (s set) with(o *object.Object) set {
	if s.first == nil || s.first == o {
		s.first = o
		return s
	}
	if s.rest == nil {
		s.rest = map[*object.Object]struct{}{}
	}
	s.rest[o] = struct{}{}
	return s
}

func (s set) without(o *object.Object) set {
	if s.first == o {
		s.first = nil
	}
	delete(s.rest, o)
	return s
}

func (s set) empty() bool { return s.first == nil && len(s.rest) == 0 }

func (s set) all(yield func(*object.Object) bool) {
	if s.first != nil && !yield(s.first) {
		return
	}
	for o := range s.rest {
		if !yield(o) {
			return
		}
	}
}
