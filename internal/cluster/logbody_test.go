package cluster

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestLogBodyFindsTheLastLinesHoweverTheLogIsSplit(t *testing.T) {
	random, verdicts := rand.New(rand.NewPCG(1, 2)), map[bool]int{}
	for range 500 {
		log := make([]byte, 1+random.IntN(4*keptBytes))
		for i := range log {
			if log[i] = 'a' + byte(random.IntN(3)); random.IntN(keptBytes) == 0 {
				log[i] = '\n'
			}
		}
		end := 1 + random.IntN(len(log))
		body := &logBody{sought: log[max(end-1-random.IntN(keptBytes), 0):end]}
		received := log[:max(len(log)-random.IntN(keptBytes), 0)]
		for piece := range slices.Chunk(received, 1+random.IntN(2*keptBytes)) {
			_, _ = body.Write(piece)
		}
		at := bytes.LastIndex(received, body.sought)
		atTheEnd := at >= 0 && !bytes.Contains(received[at+len(body.sought):], []byte("\n"))
		if body.hasSought(true) != (at >= 0) || body.hasSought(false) != atTheEnd {
			t.Fatalf("%d bytes at %d of %d give %v, and %v if the log has ended",
				len(body.sought), at, len(received), body.hasSought(true), body.hasSought(false))
		}
		verdicts[atTheEnd]++
	}
	if verdicts[true] < 50 || verdicts[false] < 50 {
		t.Errorf("the cases are too one-sided to prove much: %v", verdicts)
	}
}
