package archiver

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"gleaner/internal/cluster/clock"
	"gleaner/queue"
)

const (
	// firstPatience is how long a Node may take to answer, unless it has failed lately. It may only be slow, so it is then
	// given all the time that a log may take.
	firstPatience = 5 * time.Second
	// A Node is failing once a read that took slowFailure has failed. A quick failure holds no worker, and so stays the
	// business of its own Pod.
	slowFailure = 2 * time.Second
	// A failing Node is left alone for nodeRest, and then gets one read, the probe.
	nodeRest = 5 * time.Second
	// maxProbes is how many workers all failing Nodes together may hold.
	maxProbes = workers / 4
	// forgetNode is longer than the longest backoff of a workload.
	forgetNode = 10 * time.Minute
)

// errNodeFailing is the error of a read that was not even sent.
var errNodeFailing = fmt.Errorf("%w: its Node is failing", queue.ErrDeferred)

// nodes keeps the Nodes that hang from holding the workers. It knows only those that have failed lately.
type nodes struct {
	clock clock.Clock

	mu     sync.Mutex
	byName map[string]*node
	probes int
}

type node struct {
	// failure is nil once the Node has answered again.
	failure  error
	failedAt time.Time
	isProbed bool
}

// nodeRead is the permission to read one log. It must be ended.
type nodeRead struct {
	name    string
	began   time.Time
	isProbe bool
	// patience is for cluster.LogRun.
	patience time.Duration
}

// begin returns errNodeFailing at once if the Node must not be asked now.
func (n *nodes) begin(name string, mayProbe bool) (nodeRead, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	read := nodeRead{name: name, began: n.clock.Now()}
	switch known := n.byName[name]; {
	case known == nil || known.isForgotten(read.began):
		read.patience = firstPatience
	case known.failure == nil:
	// guard: failing-node-rests
	case !mayProbe || known.isProbed || n.probes == maxProbes || read.began.Sub(known.failedAt) < nodeRest:
		return read, fmt.Errorf("%w: the last read from %s gave: %s", errNodeFailing, name, known.failure.Error())
	default:
		known.isProbed, read.isProbe = true, true
		n.probes++
	}
	return read, nil
}

// end takes the error of the read, and reports whether that has shown the Node to be failing.
func (n *nodes) end(read nodeRead, failure error) (isFailing bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	now, known := n.clock.Now(), n.byName[read.name]
	if read.isProbe {
		known.isProbed = false
		n.probes--
	}
	if failure == nil || now.Sub(read.began) < slowFailure {
		if known != nil {
			known.failure = nil
		}
		return false
	}
	if known == nil {
		maps.DeleteFunc(n.byName, func(_ string, other *node) bool { return other.isForgotten(now) })
		known = &node{}
		n.byName[read.name] = known
	}
	known.failure, known.failedAt = failure, now
	return true
}

func (n *node) isForgotten(now time.Time) bool {
	return !n.isProbed && now.Sub(n.failedAt) > forgetNode
}
