package report

import "iter"

// Stream turns a function that produces items into sequences that can be read one after the other.
type Stream struct {
	// Err is the producer's error, once the items have run out.
	Err error
	// Stop must be called when the Stream is no longer needed.
	Stop func()

	pull  func() (Item, bool)
	next  Item
	found bool
}

// NewStream waits for the first item, so that a failure does not look like an empty list.
func NewStream(produce func(send func(Item)) error) (*Stream, error) {
	s := &Stream{}
	s.pull, s.Stop = iter.Pull(func(yield func(Item) bool) {
		more := true
		s.Err = produce(func(item Item) { more = more && yield(item) })
	})
	s.next, s.found = s.pull()
	return s, s.Err
}

// While returns the items up to the first that fails the test.
func (s *Stream) While(test func(Item) bool) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for s.found && test(s.next) && yield(s.next) {
			s.next, s.found = s.pull()
		}
	}
}

// Rest returns all items that have not been read.
func (s *Stream) Rest() iter.Seq[Item] { return s.While(func(Item) bool { return true }) }
