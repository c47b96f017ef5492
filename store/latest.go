package store

import (
	"bytes"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// Each kind's history has an index, which leads from an object's name to its latest deletion.

// firstFormatWithIndex is the format that added the index.
const firstFormatWithIndex = 2

// latestKey starts with the name, so that an object can be found without its namespace.
func (r Ref) latestKey() string { return shorten(r.Name, 512) + "/" + r.Namespace }

// LastDeletion returns an object's latest deletion from the history, or nil. If ref has no namespace, it looks in all.
func (s *Store) LastDeletion(ref Ref) (*Deletion, error) {
	var last *storedDeletion
	err := s.view(func(tx *bolt.Tx) error {
		key, err := latestHistoryKey(tx, ref)
		if err == nil && bytes.Compare(key, timeKey(s.cutoff())) > 0 {
			last, err = get[storedDeletion](tx, historyPrefix+ref.Kind, key)
		}
		return err
	})
	if err != nil || last == nil {
		return nil, err
	}
	d, err := last.whole()
	return &d, err
}

func latestHistoryKey(tx *bolt.Tx, ref Ref) (latest []byte, err error) {
	wanted := ref.latestKey()
	consider := func(indexKey string, historyKey []byte) {
		isWanted := indexKey == wanted || (ref.Namespace == "" && strings.HasPrefix(indexKey, wanted))
		if isWanted && bytes.Compare(historyKey, latest) > 0 {
			latest = bytes.Clone(historyKey)
		}
	}
	version, err := readMeta[uint64](tx, versionKey)
	if err != nil {
		return nil, err
	}
	if version < firstFormatWithIndex {
		// The file was opened read-only, and so has not been migrated.
		err = indexEntries(tx, ref.Kind, consider)
		return latest, err
	}
	b := tx.Bucket([]byte(latestPrefix + ref.Kind))
	if b == nil {
		return nil, nil
	}
	cursor := b.Cursor()
	for key, sealed := cursor.Seek([]byte(wanted)); bytes.HasPrefix(key, []byte(wanted)); key, sealed = cursor.Next() {
		historyKey, err := decode[[]byte](latestPrefix+ref.Kind, key, sealed)
		if err != nil {
			return nil, err
		}
		consider(string(key), historyKey)
	}
	return latest, nil
}

// indexEntries visits the index entry of each deletion in a kind's history, oldest first.
func indexEntries(tx *bolt.Tx, kind string, visit func(indexKey string, historyKey []byte)) error {
	b := tx.Bucket([]byte(historyPrefix + kind))
	if b == nil {
		return nil
	}
	return b.ForEach(func(key, sealed []byte) error {
		ref, err := decode[Ref](historyPrefix+kind, key, sealed)
		if err == nil {
			visit(ref.latestKey(), key)
		}
		return err
	})
}

// migrate brings a file of an earlier format up to date.
func (w *writer) migrate() error {
	version, err := readMeta[uint64](w.tx, versionKey)
	if err != nil || version == formatVersion {
		return err
	}
	index := map[bucketKey][]byte{{metaBucket, versionKey}: encode[uint64](formatVersion)}
	for bucket := range w.historyBytes {
		kind := strings.TrimPrefix(bucket, historyPrefix)
		err := indexEntries(w.tx, kind, func(indexKey string, historyKey []byte) {
			index[bucketKey{latestPrefix + kind, indexKey}] = encode(historyKey)
		})
		if err != nil {
			return err
		}
	}
	return w.setAll(index)
}
