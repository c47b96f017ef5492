package cluster

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"gleaner/internal/cluster/clock"
)

// Any number of small replies can be read at once.
// A larger one needs one of a few slots, so that memory does not grow with the size of objects.
const (
	smallReply = 128 << 10
	anySize    = math.MaxInt64 - 1
	// maxUnanswered is how long a request that is sent for the first time may hold a slot before its reply has come.
	maxUnanswered = time.Second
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

// claim is one request's hold on a slot.
type claim struct {
	slots     *slots
	namespace string

	mu     sync.Mutex
	isHeld bool
}

func (c *claim) tryTake() (taken bool, freed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isHeld {
		c.isHeld, freed = c.slots.tryTake(c.namespace)
	}
	return c.isHeld, freed
}

func (c *claim) take(ctx context.Context) error {
	for {
		taken, freed := c.tryTake()
		if taken {
			return nil
		}
		if err := (clock.Real{}).Wait(ctx, freed); err != nil {
			return err
		}
	}
}

func (c *claim) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isHeld {
		c.slots.giveBack(c.namespace)
	}
	c.isHeld = false
}

// read sends a request, and returns a body of at most size.limit bytes. The caller must call release,
// even after an error, once it has no more use for the body or for anything as large that it made of the body.
//
// If a large reply finds no slot, it is closed, because HTTP/2 would buffer megabytes of one that is left open. The
// request is sent again once it has a slot. That is twice the work for the API server, so a request that expects a
// large reply waits for its slot first.
func (s *slots) read(
	ctx context.Context, namespace string, request *rest.Request, size replySize,
) (body []byte, release func(), err error) {
	c, hasSlot := &claim{slots: s, namespace: namespace}, false
	stopTimer := func() bool { return false }
	mayBeLarge := func() bool {
		stopTimer()
		hasSlot, _ = c.tryTake()
		return hasSlot
	}
	if size.expected >= smallReply {
		if err := c.take(ctx); err != nil {
			return nil, c.release, err
		}
		stopTimer = time.AfterFunc(maxUnanswered, c.release).Stop
		defer stopTimer()
	}
	body, err = readUpTo(ctx, request, size, mayBeLarge)
	if hasSlot || !errors.Is(err, errTooLarge) {
		return body, c.release, err
	}
	if err := c.take(ctx); err != nil {
		return nil, c.release, err
	}
	body, err = readUpTo(ctx, request, size, mayBeLarge)
	return body, c.release, err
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
