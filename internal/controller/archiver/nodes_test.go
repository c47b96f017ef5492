package archiver

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"gleaner/internal/cluster/clock"
)

func TestFailingNodesHoldOnlyAFewWorkers(t *testing.T) {
	now, silence := &clock.Stopped{At: time.Unix(0, 0)}, errors.New("silence")
	n := &nodes{clock: now, byName: map[string]*node{}}
	begin := func(name string) nodeRead {
		t.Helper()
		read, err := n.begin(name, true)
		if err != nil {
			t.Fatalf("%s is not asked: %v", name, err)
		}
		return read
	}
	assertRefused := func(why, name string, mayProbe bool) {
		t.Helper()
		if _, err := n.begin(name, mayProbe); !errors.Is(err, errNodeFailing) {
			t.Fatalf("a Node is asked, although %s", why)
		}
	}
	if n.end(begin("quick"), silence) || begin("quick").patience != firstPatience {
		t.Error("a quick failure counts against its Node")
	}
	for i := range maxProbes + 1 {
		read := begin(fmt.Sprint(i))
		now.At = now.At.Add(read.patience)
		n.end(read, silence)
		assertRefused("it has only just failed", fmt.Sprint(i), true)
	}
	now.At = now.At.Add(nodeRest)
	assertRefused("the attempt has waited once already", "0", false)
	probe := begin("0")
	assertRefused("it is being probed", "0", true)
	for i := 1; i < maxProbes; i++ {
		begin(fmt.Sprint(i))
	}
	assertRefused("enough workers are probing", fmt.Sprint(maxProbes), true)

	now.At = now.At.Add(2 * firstPatience)
	n.end(probe, nil)
	if probe.patience != 0 || begin("0").isProbe || begin("0").patience != 0 {
		t.Error("a Node that is only slow is not given its time")
	}
	now.At = now.At.Add(forgetNode)
	read := begin("new")
	now.At = now.At.Add(read.patience)
	if n.end(read, silence); n.byName["0"] != nil || n.byName[fmt.Sprint(maxProbes)] != nil {
		t.Errorf("Nodes are remembered for ever: %v", n.byName)
	}
}
