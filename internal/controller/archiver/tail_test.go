package archiver

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"
)

func TestTailKeepsTheEndOfAnyLog(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		end, log := &tail{limit: 1 + random.Int64N(50)}, []byte{}
		for range random.IntN(6) {
			piece := make([]byte, random.IntN(40))
			for i := range piece {
				piece[i] = byte(random.Uint32())
			}
			if n, err := end.Write(piece); n != len(piece) || err != nil {
				t.Fatal(n, err)
			}
			log = append(log, piece...)
		}
		want := log
		if over := len(log) - int(end.limit); over > 0 {
			want = append([]byte("[gleaner] "+end.note()+"\n"), log[over:]...)
		}
		atOnce, err := io.ReadAll(end.content())
		byBytes, byteErr := io.ReadAll(iotest.OneByteReader(end.content()))
		if !bytes.Equal(atOnce, want) || !bytes.Equal(byBytes, want) || err != nil || byteErr != nil {
			t.Fatalf("the last %d bytes of %q are %q, or %q: %v, %v", end.limit, log, atOnce, byBytes, err, byteErr)
		}
		end.close()
	}
}
