package store

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Each testdata/vN.db was written by tools/generate with the code for format N, and must never change.
// Every such file holds this intent, this history entry and releasedRecords.
var (
	releasedIntent = Deletion{
		Record: record("service", 1), ResourceVersion: "42", At: epoch, Manifest: []byte(`{"kind":"Service"}`),
	}
	releasedHistory = Deletion{Record: record("configmap", 2), At: epoch, Manifest: []byte(`{"kind":"ConfigMap"}`)}
)

func releasedRecords() (records []Record) {
	for n := range 100 {
		records = append(records, record("service", n))
	}
	return records
}

func TestFileOfEveryReleasedFormatOpensWhole(t *testing.T) {
	for version := 1; version <= formatVersion; version++ {
		f := newFixture(t)
		f.must(f.Close())
		data, err := os.ReadFile(fmt.Sprintf("testdata/v%d.db", version))
		f.must(err)
		findsDeletion := func(s *Store) {
			found, err := s.LastDeletion(releasedHistory.Ref)
			if diff := cmp.Diff(&releasedHistory, found); diff != "" || err != nil {
				t.Errorf("format %d: %v, %s", version, err, diff)
			}
		}
		f.must(os.WriteFile(f.file, data, 0o600))
		unmigrated, err := OpenReadOnly(f.file)
		f.must(err)
		findsDeletion(unmigrated)
		f.must(unmigrated.Close())

		f.expectIntactOrEmpty("released", data, releasedRecords())
		f.open()
		findsDeletion(f.Store)
		start, err := f.HistoryStart("configmap")
		f.must(err)
		diff := cmp.Diff([]Deletion{releasedIntent}, all(f, f.Intents())) +
			cmp.Diff([]Deletion{releasedHistory}, all(f, f.History("configmap", time.Time{})))
		if diff != "" || f.Spent() != 2 || !start.Equal(epoch) {
			t.Errorf("format %d: %d spent, history since %v, %s", version, f.Spent(), start, diff)
		}
	}
}

func FuzzOpen(f *testing.F) {
	healthy, err := os.ReadFile("testdata/v1.db")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(uint32(4096+64), []byte{1})
	f.Add(uint32(8*4096+24), []byte{8, 0, 0, 0})
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		s, data := newFixture(t), append([]byte(nil), healthy...)
		s.must(s.Close())
		copy(data[int(at)%len(data):], patch)
		s.expectIntactOrEmpty("patched", data, releasedRecords())
	})
}
