package queue

import (
	"maps"
	"slices"
	"strings"

	"gleaner/internal/object"
)

// A namespace whose attempts keep failing is parked: it is tried only slowly, until an attempt succeeds.

// parkedAreAtLimit keeps half of the shared workers for the namespaces that work, however many hang.
func (t *Turns) parkedAreAtLimit() bool { return t.parkedWorkers >= max(t.shared/2, 1) }

func (n *namespace) holdsRefusedKeys() bool { return strings.HasSuffix(n.name, refusedSuffix) }

func (t *Turns) setParked(n *namespace, parked bool) {
	if n.parked == parked {
		return
	}
	n.parked = parked
	if !n.holdsRefusedKeys() {
		t.limits.Parked(n.name, parked)
	}
	if parked {
		t.parked++
	} else {
		t.parked--
	}
}

// IsParked reports whether attempts in the namespace are slowed down.
func (t *Turns) IsParked(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byName[name] != nil && t.byName[name].parked
}

// Slowed returns the parked namespaces in order, and how many keys have been refused.
func (t *Turns) Slowed() (parked []string, refused int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(t.byName)) {
		if n := t.byName[name]; n.parked && !n.holdsRefusedKeys() {
			parked = append(parked, name)
		}
	}
	return parked, len(t.refused)
}

// IsRefused reports whether the key has had ErrRefused, and no success since.
func (t *Turns) IsRefused(key object.Key) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.refused[key]
}

// ResetFailures forgets the failures of a namespace, whose cause has passed.
func (t *Turns) ResetFailures(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.byName[name]; n != nil {
		n.failures = 0
		t.setParked(n, false)
		t.callNext(n)
	}
}
