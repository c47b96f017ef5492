package store

import (
	"bytes"

	bolt "go.etcd.io/bbolt"
)

// EachPendingIn visits the records on disk of one namespace, and decodes no other. visit must not call the Store.
func (s *Store) EachPendingIn(namespace string, visit func(Record)) error {
	// A long transaction would keep the file from growing, and so hold up the deletions.
	const perTransaction = 1000
	prefix := []byte(namespace + "/")
	for next := prefix; next != nil; {
		err := s.view(func(tx *bolt.Tx) error {
			from, b := next, tx.Bucket([]byte(pendingBucket))
			if next = nil; b == nil {
				return nil
			}
			cursor, n := b.Cursor(), 0
			for key, sealed := cursor.Seek(from); bytes.HasPrefix(key, prefix); key, sealed = cursor.Next() {
				if n++; n > perTransaction {
					next = bytes.Clone(key)
					break
				}
				r, err := decode[Record](pendingBucket, key, sealed)
				if err != nil {
					return err
				}
				visit(r)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
