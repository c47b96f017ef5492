package store

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"
)

// budgetWindow is an hour, and a minute more for the DELETE to reach the server after its budget was spent.
const budgetWindow = time.Hour + time.Minute

// window counts deletes by the second, so that it holds in any hour and not just in each clock hour.
type window struct {
	seconds []spend // oldest first
	total   int
}

type spend struct {
	second int64
	count  int
}

func (w *window) add(at time.Time, n int) spend {
	i, found := slices.BinarySearchFunc(w.seconds, at.Unix(), func(s spend, second int64) int { return cmp.Compare(s.second, second) })
	if !found {
		w.seconds = slices.Insert(w.seconds, i, spend{second: at.Unix()})
	}
	// A refund may come after its second has left the window.
	n = max(n, -w.seconds[i].count)
	w.seconds[i].count += n
	w.total += n
	return w.seconds[i]
}

func (w *window) load(key, sealed []byte) error {
	count, err := decode[uint64](budgetBucket, key, sealed)
	if err == nil {
		w.add(time.Unix(int64(binary.BigEndian.Uint64(key)), 0), int(count))
	}
	return err
}

func (s *Store) stageSpend(spent spend) {
	var value []byte
	if spent.count > 0 {
		value = encode(uint64(spent.count))
	}
	s.stage(budgetBucket, string(binary.BigEndian.AppendUint64(nil, uint64(spent.second))), value)
}

// Spent is the number of deletes that count against the hourly budget now.
func (s *Store) Spent() int {
	oldest := s.options.Now().Add(-budgetWindow).Unix()
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := &s.budget; len(w.seconds) > 0 && w.seconds[0].second < oldest; w.seconds = w.seconds[1:] {
		w.total -= w.seconds[0].count
		s.stageSpend(spend{second: w.seconds[0].second})
	}
	return s.budget.total
}
