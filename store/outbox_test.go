package store

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

func TestOutboxThatHasFilledTheDiskMakesRoomOnceItIsDelivered(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
			f.options.Outbox = true
			db := f.db.Load()
			db.NoSync, db.NoGrowSync = true, true
			n := 0
			for range 1 + random.IntN(20) {
				for range 100 + random.IntN(200) {
					n++
					f.Complete(Deletion{Record: record("job", n), At: epoch.Add(time.Duration(n))})
				}
				f.must(f.Flush())
			}
			// The file cannot grow any more, and small writes use up its last free pages.
			db.MaxSize = 1
			for i := 0; f.Flush() == nil; i++ {
				f.Put(record("service", i))
			}
			onDisk := all(f, f.Outbox())
			if size := f.Stats().Outbox; size.Entries != n || len(onDisk) != n {
				t.Fatalf("the outbox has %d entries, and the size %+v", len(onDisk), size)
			}
			for _, d := range onDisk {
				f.Delivered(d)
			}
			if again := all(f, f.Outbox()); len(again) > 0 {
				t.Errorf("%d entries would be delivered twice", len(again))
			}
			// This write fails, and makes room for the next.
			_ = f.Flush()
			if f.Flush() != nil {
				t.Fatal("the store stays full")
			}
			f.Complete(Deletion{Record: record("job", 0), At: epoch})
			f.must(f.Flush())
			before := f.Stats().Outbox
			f.restart()
			if left := len(all(f, f.Outbox())); left != 1 || before.Entries != 1 || f.Stats().Outbox != before {
				t.Errorf("%d entries are left; the size was %+v, and is %+v", left, before, f.Stats().Outbox)
			}
		})
	}
}

func TestHistoryIsCompleteOnlySinceAnotherReplicaLed(t *testing.T) {
	f := newFixture(t)
	for _, step := range []struct{ leader, wantHour int }{{3, 0}, {4, 0}, {6, 6}, {7, 6}} {
		f.now = epoch.Add(time.Duration(step.leader) * time.Hour)
		_, err := f.BeginRun("release", Place{Series: "lease", Number: step.leader})
		f.must(err)
		f.restart()
		start, err := f.HistoryStart("job")
		f.must(err)
		if start.Hour() != step.wantHour {
			t.Errorf("as leader %d, the history starts at %v", step.leader, start)
		}
	}
}
