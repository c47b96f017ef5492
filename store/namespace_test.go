package store_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"gleaner/store"
)

func TestEachPendingRecordOfOneNamespaceIsVisitedOnce(t *testing.T) {
	db, err := store.Open(filepath.Join(t.TempDir(), "db"), store.Options{Now: time.Now, NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	counts := map[string]int{"a": 2001, "a-b": 1, "ab": 1000, "none": 0}
	for namespace, n := range counts {
		for i := range n {
			db.Put(store.Record{Ref: store.Ref{Kind: "job", Namespace: namespace, Name: fmt.Sprint(i)}})
		}
	}
	if err := db.Flush(); err != nil {
		t.Fatal(err)
	}
	for namespace, want := range counts {
		visits, seen := 0, map[store.Ref]bool{}
		err := db.EachPendingIn(namespace, func(r store.Record) { visits, seen[r.Ref] = visits+1, true })
		if err != nil || visits != want || len(seen) != want {
			t.Errorf("%s: %d visits of %d records, and %v; want %d", namespace, visits, len(seen), err, want)
		}
	}
}
