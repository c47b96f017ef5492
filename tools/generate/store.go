package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/fxamacker/cbor/v2"
	bolt "go.etcd.io/bbolt"

	"gleaner/store"
)

func init() { register(storeOfNewFormat) }

// storeOfNewFormat adds a file to store/testdata if the store's format has none yet. It never replaces one, because
// those files show that later code can open what a release has written.
func storeOfNewFormat() ([]output, error) {
	dir, err := os.MkdirTemp("", "generate")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	sample := filepath.Join(dir, "gleaner.db")
	if err := writeSample(sample); err != nil {
		return nil, err
	}
	version, size, err := inspect(sample)
	if err != nil {
		return nil, err
	}
	file := fmt.Sprintf("store/testdata/v%d.db", version)
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	data, err := os.ReadFile(sample)
	if err != nil {
		return nil, err
	}
	return []output{{file: file, text: string(data[:size])}}, nil
}

// writeSample writes what store/released_test.go expects to find in the file of every format.
func writeSample(file string) error {
	epoch := time.Date(2030, 1, 1, 0, 0, 0, 123, time.UTC)
	record := func(kind string, n int) store.Record {
		return store.Record{
			Ref: store.Ref{Kind: kind, Namespace: "batch", Name: fmt.Sprintf("name-%05d", n)}, UID: fmt.Sprint("uid-", n),
			APIVersion: "v1", APIKind: "Service", Reason: "job-gone", Message: "There is no Job.",
			Since: epoch, Fingerprint: uint64(n) + 1, DeleteAt: epoch.Add(time.Hour),
		}
	}
	s, err := store.Open(file, store.Options{Now: func() time.Time { return epoch }, Retention: time.Hour})
	if err != nil {
		return err
	}
	for n := range 100 {
		s.Put(record("service", n))
	}
	s.Begin(store.Deletion{
		Record: record("service", 1), ResourceVersion: "42", At: epoch, Manifest: []byte(`{"kind":"Service"}`),
	})
	deleted := store.Deletion{Record: record("configmap", 2), At: epoch, Manifest: []byte(`{"kind":"ConfigMap"}`)}
	s.Begin(deleted)
	s.Complete(deleted)
	return errors.Join(s.Flush(), s.Close())
}

// inspect returns a store file's format, and the size of its used part.
func inspect(file string) (version int, size int64, err error) {
	db, err := bolt.Open(file, 0, &bolt.Options{ReadOnly: true})
	if err != nil {
		return 0, 0, err
	}
	err = db.View(func(tx *bolt.Tx) error {
		size = tx.Size()
		const checksumSize = 4
		return cbor.Unmarshal(tx.Bucket([]byte("meta")).Get([]byte("version"))[checksumSize:], &version)
	})
	return version, size, errors.Join(err, db.Close())
}
