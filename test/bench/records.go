package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"gleaner/store"
)

// records times explain and restore on a small and a large store. No daemon runs, so each command has to open the file.
func (b *bench) records(ctx context.Context) error {
	const few, many, samples = 10_000, 1_000_000, 9
	file := func(records int) string { return filepath.Join(b.plane.Dir, fmt.Sprint(records, ".db")) }
	for _, records := range []int{few, many} {
		// A twentieth of a million is about what the history of one kind can hold.
		if err := fillStore(file(records), allIn("default"), records, 20); err != nil {
			return err
		}
	}
	for _, command := range []string{"explain", "restore"} {
		bySize := map[int]costs{few: {}, many: {}}
		for range samples {
			for records, c := range bySize {
				if err := c.time(cost(command), func() error {
					return b.command(ctx, command, "service/"+recordName(0), "-n", "default", "--store", file(records))
				}); err != nil {
					return err
				}
			}
		}
		small, large := median(bySize[few][cost(command)]), median(bySize[many][cost(command)])
		b.report(command+" with 1,000,000 records, against 10,000", large/small <= 2, "%.2fx (%.3f s; %.3f s)",
			large/small, large, small)
	}
	return nil
}

// recordName sorts as i does, which makes filling a store quick.
func recordName(i int) string { return fmt.Sprintf("tangle-ce-%020d", i) }

func (s *sized) historyFile() string { return filepath.Join(s.plane.Dir, "history.db") }

// fillHistory writes the history that deleting the cluster's Services would leave.
func (s *sized) fillHistory() error {
	return fillStore(s.historyFile(), spreadOver(s.namespaces), s.objects*2/5, 1)
}

// fillStore makes one record in every few a deletion, and the rest pending.
func fillStore(file string, in placement, records, oneDeletionIn int) error {
	db, err := store.Open(file, store.Options{NoSync: true})
	if err != nil {
		return err
	}
	for i := 0; i < records && err == nil; i++ {
		r := store.Record{
			Ref: store.Ref{Kind: "service", Namespace: in(i), Name: recordName(i)}, UID: fmt.Sprintf("%036d", i),
			APIVersion: "v1", APIKind: "Service",
			Reason: "job-gone", Message: "There is no Job " + recordName(i) + ", and --orphan-grace is 30m.", Since: time.Now(),
			DeleteAt: time.Now(), Fingerprint: 1,
		}
		if i%oneDeletionIn == 0 {
			db.Complete(store.Deletion{
				Record: r, At: time.Now(),
				Manifest: []byte(`{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "` + r.Name + `"}}`),
			})
		} else {
			db.Put(r)
		}
		if i%20_000 == 0 {
			err = db.Flush()
		}
	}
	return errors.Join(err, db.Flush(), db.Close())
}
