package store

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"sort"
	"time"
)

// headroom is how far below HistoryLimit a full history is trimmed. Finding the heaviest
// namespaces takes a pass over the whole history, which must not be needed at every write.
const headroom = HistoryLimit / 40

// trimHistory removes the entries that have expired, and then as many as each kind's history is over HistoryLimit.
func (s *Store) trimHistory(w *writer) error {
	cutoff := timeKey(s.cutoff())
	for bucket := range w.historyBytes {
		var expired [][]byte
		cursor := w.tx.Bucket([]byte(bucket)).Cursor()
		for key, _ := cursor.First(); key != nil && bytes.Compare(key, cutoff) < 0; key, _ = cursor.Next() {
			expired = append(expired, bytes.Clone(key))
		}
		err := w.removeFromHistory(bucket, expired)
		if err == nil && w.historyBytes[bucket] > HistoryLimit {
			err = w.trimHeaviestNamespaces(bucket)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// trimHeaviestNamespaces removes the oldest entries of the namespaces that take the most room, so that no tenant can
// push out another's history.
func (w *writer) trimHeaviestNamespaces(bucket string) error {
	sizes := map[string]int{}
	each := func(visit func(namespace string, key []byte, size int)) error {
		defer releaseMemory(w.tx)
		return w.tx.Bucket([]byte(bucket)).ForEach(func(key, sealed []byte) error {
			ref, err := decode[Ref](bucket, key, sealed)
			visit(ref.Namespace, key, len(key)+len(sealed))
			return err
		})
	}
	if err := each(func(namespace string, _ []byte, size int) { sizes[namespace] += size }); err != nil {
		return err
	}
	share := fairShare(slices.Collect(maps.Values(sizes)), HistoryLimit-headroom)
	var evicted [][]byte
	excess := int(w.historyBytes[bucket]) - (HistoryLimit - headroom)
	if err := each(func(namespace string, key []byte, size int) {
		if sizes[namespace] > share && excess > 0 {
			evicted, sizes[namespace], excess = append(evicted, bytes.Clone(key)), sizes[namespace]-size, excess-size
		}
	}); err != nil {
		return err
	}
	return w.removeFromHistory(bucket, evicted)
}

// fairShare returns the largest size at which the given sizes can be capped so that they add up to at most total.
func fairShare(sizes []int, total int) int {
	return sort.Search(total, func(share int) bool {
		sum := 0
		for _, size := range sizes {
			sum += min(size, share+1)
		}
		return sum > total
	})
}

// removeFromHistory removes entries together with their index entries. The keys must be in order.
func (w *writer) removeFromHistory(bucket string, keys [][]byte) error {
	if len(keys) == 0 {
		return nil
	}
	// HistoryStart needs the time of the newest entry that was ever removed.
	newest := time.Unix(0, int64(binary.BigEndian.Uint64(keys[len(keys)-1])))
	earlier, err := get[time.Time](w.tx, metaBucket, []byte(bucket))
	if err != nil {
		return err
	}
	if earlier != nil {
		newest = later(newest, *earlier)
	}
	changes := map[bucketKey][]byte{{metaBucket, bucket}: encode(newest)}
	for _, key := range keys {
		ref, err := get[Ref](w.tx, bucket, key)
		if err != nil {
			return err
		}
		index := bucketKey{latestPrefix + ref.Kind, ref.latestKey()}
		latest, err := get[[]byte](w.tx, index.bucket, []byte(index.key))
		if err != nil {
			return err
		}
		changes[bucketKey{bucket, string(key)}] = nil
		if latest != nil && bytes.Equal(*latest, key) {
			changes[index] = nil
		}
	}
	return w.setAll(changes)
}
