package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"
)

// populatedStore returns a closed store and its records. The last write restarted every grace timer,
// so falling back to any older state would make the deadlines earlier.
func populatedStore(t *testing.T) (*fixture, []Record) {
	f := newFixture(t)
	var records []Record
	for round := range 3 {
		records = nil
		for n := range 120 {
			r := record("service", n)
			r.Since = epoch.Add(time.Duration(round) * time.Hour)
			f.Put(r)
			records = append(records, r)
		}
		f.Begin(Deletion{Record: record("job", round), At: f.now})
		f.Complete(Deletion{Record: record("job", round), At: f.now})
		f.must(f.Flush())
	}
	f.must(f.Close())
	return f, records
}

// expectIntactOrEmpty opens data as a store. The store must either hold exactly the given records,
// or have been moved aside and replaced with an empty one. In both cases it must then accept writes.
func (f *fixture) expectIntactOrEmpty(name string, data []byte, records []Record) (reset bool) {
	f.t.Helper()
	f.must(os.WriteFile(f.file, data, 0o600))
	f.open()
	aside, _ := filepath.Glob(f.file + ".damaged-*")
	reset = f.Stats().Resets > 0
	if reset {
		records = nil
		kept, err := os.ReadFile(aside[0])
		f.must(errors.Join(err, os.Remove(aside[0])))
		if !slices.Equal(kept, data) {
			f.t.Fatalf("%s: the file that was moved aside has changed", name)
		}
	}
	var got []Record
	for r, err := range f.Pending() {
		if err != nil {
			f.t.Fatalf("%s: the damage was not found when the store was opened: %v", name, err)
		}
		got = append(got, r)
	}
	if !slices.Equal(records, got) {
		f.t.Fatalf("%s: %s", name, cmp.Diff(records, got))
	}
	f.Put(record("job", 1))
	f.restart()
	f.must(f.Close())
	return reset
}

func TestDamagedFileOpensWholeOrEmpty(t *testing.T) {
	f, records := populatedStore(t)
	healthy, page := f.bytes(), os.Getpagesize()
	if f.expectIntactOrEmpty("healthy", healthy, records) {
		t.Fatal("a healthy file was moved aside")
	}
	healthy = healthy[:f.Stats().Bytes]
	resets := 0
	try := func(name string, data []byte) {
		if f.expectIntactOrEmpty(name, data, records) {
			resets++
		}
	}
	try("text", []byte("apiVersion: v1\nkind: Config\n"))
	random := rand.New(rand.NewPCG(1, 2))
	for start := 0; start < len(healthy); start += page {
		try(fmt.Sprint("cut at ", start+100), healthy[:start+100])
		zeroed := slices.Clone(healthy)
		clear(zeroed[start : start+page])
		try(fmt.Sprint("zeroed at ", start), zeroed)
		// Flip bits mostly near the start of the page, where bbolt keeps its headers. The rest is record data.
		for _, within := range []int{16, 16, 80, 80, 80, 80, 400, page} {
			flipped, at, bit := slices.Clone(healthy), start+random.IntN(within), random.IntN(8)
			flipped[at] ^= 1 << bit
			try(fmt.Sprintf("bit %d of byte %d", bit, at), flipped)
		}
	}
	if resets < 50 {
		t.Errorf("only %d damaged files were detected, which is too few for this test to be meaningful", resets)
	}
}

func TestLostRecordIsDamage(t *testing.T) {
	f, records := populatedStore(t)
	db, err := bolt.Open(f.file, 0o600, nil)
	f.must(err)
	f.must(db.Update(func(tx *bolt.Tx) error { return tx.Bucket([]byte(pendingBucket)).Delete([]byte(records[0].key())) }))
	f.must(db.Close())
	if !f.expectIntactOrEmpty("lost record", f.bytes(), records) {
		t.Error("the lost record was not detected")
	}
}

func TestDamageWhileOpenIsSurvived(t *testing.T) {
	f, _ := populatedStore(t)
	f.open()
	f.must(os.Truncate(f.file, int64(2*os.Getpagesize())))
	f.Put(record("job", 1))
	if err := f.Flush(); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	f.restart()
	if records := all(f, f.Pending()); len(records) != 1 || f.Spent() != 3 {
		t.Errorf("want the staged record and the budget; got %v and %d", records, f.Spent())
	}
}

func TestLookUpInADamagedFileGivesTheRecordOrAnError(t *testing.T) {
	healthy, err := os.ReadFile("testdata/v2.db")
	if err != nil {
		t.Fatal(err)
	}
	file, want, found := t.TempDir()+"/gleaner.db", releasedRecords()[70], 0
	for at := 0; at <= len(healthy); at += 4096 {
		data := slices.Clone(healthy)
		clear(data[at:min(at+4096, len(data))])
		if err := os.WriteFile(file, data, 0o600); err != nil {
			t.Fatal(err)
		}
		var got *Record
		s, err := OpenToLookUp(file)
		if err == nil {
			got, err = s.PendingRecord(want.Ref)
			_ = s.Close()
		}
		if err == nil && (got == nil || got.UID != want.UID) {
			t.Errorf("with the page at %d zeroed, the record is %v", at, got)
		} else if err == nil {
			found++
		}
	}
	if found == 0 {
		t.Error("the record was never found, not even in the healthy file")
	}
}
