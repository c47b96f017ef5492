package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"sync"

	"k8s.io/client-go/rest"

	"gleaner/internal/cluster/clock"
)

// Any number of small replies can be read at once.
// A larger one needs one of a few slots, so that memory does not grow with the size of objects.
const (
	smallReply = 128 << 10
	anySize    = math.MaxInt64 - 1
)

// replySize is in bytes. expected is 0 if it is not known.
type replySize struct{ limit, expected int64 }

var errTooLarge = errors.New("the reply is too large")

// slots limits how many large replies are in memory.
// One namespace cannot take them all, so one whose requests hang holds up no other.
type slots struct {
	total, perNamespace int

	mu    sync.Mutex
	taken map[string]int
	used  int
	// freed is closed, and replaced, whenever a slot is given back.
	freed chan struct{}
}

func newSlots(total, perNamespace int) *slots {
	return &slots{total: total, perNamespace: perNamespace, taken: map[string]int{}, freed: make(chan struct{})}
}

// tryTake returns a channel to wait on if there is no slot for the namespace.
func (s *slots) tryTake(namespace string) (taken bool, freed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used == s.total || s.taken[namespace] == s.perNamespace {
		return false, s.freed
	}
	s.used++
	s.taken[namespace]++
	return true, nil
}

func (s *slots) giveBack(namespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used--
	s.taken[namespace]--
	if s.taken[namespace] == 0 {
		delete(s.taken, namespace)
	}
	close(s.freed)
	s.freed = make(chan struct{})
}

// read sends a request, and returns a body of at most size.limit bytes. The caller must call release,
// even after an error, once it has no more use for the body or for anything as large that it made of the body.
func (s *slots) read(
	ctx context.Context, namespace string, request *rest.Request, size replySize,
) (body []byte, release func(), err error) {
	var held bool
	var freed <-chan struct{}
	take := func() bool {
		if !held {
			held, freed = s.tryTake(namespace)
		}
		return held
	}
	release = func() {
		if held {
			s.giveBack(namespace)
		}
	}
	// A reply that turns out to be large is given up if there is no slot, because HTTP/2 would buffer megabytes of one
	// that is left open. The API server then does the work twice, so a reply that is expected to be large waits first.
	if size.expected < smallReply {
		body, err = readUpTo(ctx, request, size, take)
		if held || !errors.Is(err, errTooLarge) {
			return body, release, err
		}
	}
	for !take() {
		if err := (clock.Real{}).Wait(ctx, freed); err != nil {
			return nil, release, err
		}
	}
	body, err = readUpTo(ctx, request, size, take)
	return body, release, err
}

// readUpTo reads on past smallReply only if mayBeLarge agrees.
func readUpTo(ctx context.Context, request *rest.Request, size replySize, mayBeLarge func() bool) ([]byte, error) {
	reply, err := stream(ctx, request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Close() }()
	var body bytes.Buffer
	if _, err := body.ReadFrom(io.LimitReader(reply, smallReply)); err != nil || body.Len() < smallReply {
		return body.Bytes(), err
	}
	if !mayBeLarge() {
		return nil, errTooLarge
	}
	// A buffer that doubled up to its size would allocate that size twice over.
	body.Grow(int(max(size.expected-smallReply, 0)))
	if n, err := body.ReadFrom(io.LimitReader(reply, size.limit-smallReply+1)); err != nil || smallReply+n <= size.limit {
		return body.Bytes(), err
	}
	return nil, errTooLarge
}
