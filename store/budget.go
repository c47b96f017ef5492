package store

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"
)

// budgetWindow is how long a delete counts against the hourly budget. The extra minute
// allows for the time between charging the budget and the DELETE reaching the API server.
const budgetWindow = time.Hour + time.Minute

// slidingWindow counts deletes per second, so that the budget applies to any 60 minutes and does not reset on the hour.
type slidingWindow struct {
	seconds []secondCount // oldest first
	total   int
}

// secondCount is the number of deletes that began in one Unix second.
type secondCount struct {
	second int64
	count  int
}

// add adds n, which is negative for a refund, to the second of the given time, and returns that second's new count.
func (w *slidingWindow) add(at time.Time, n int) secondCount {
	bySecond := func(s secondCount, second int64) int { return cmp.Compare(s.second, second) }
	i, found := slices.BinarySearchFunc(w.seconds, at.Unix(), bySecond)
	if !found {
		w.seconds = slices.Insert(w.seconds, i, secondCount{second: at.Unix()})
	}
	// A refund may arrive after its second has left the window, so the count must not go below zero.
	n = max(n, -w.seconds[i].count)
	w.seconds[i].count += n
	w.total += n
	return w.seconds[i]
}

// dropBefore removes the seconds that have left the window, and returns them.
func (w *slidingWindow) dropBefore(oldest time.Time) (dropped []secondCount) {
	n := 0
	for ; n < len(w.seconds) && w.seconds[n].second < oldest.Unix(); n++ {
		w.total -= w.seconds[n].count
	}
	dropped, w.seconds = w.seconds[:n], w.seconds[n:]
	return dropped
}

func (w *slidingWindow) load(key, sealed []byte) error {
	count, err := decode[uint64](budgetBucket, key, sealed)
	if err == nil {
		w.add(time.Unix(int64(binary.BigEndian.Uint64(key)), 0), int(count))
	}
	return err
}

func (s *Store) stageCount(spent secondCount) {
	var value []byte
	if spent.count > 0 {
		value = encode(uint64(spent.count))
	}
	s.stage(budgetBucket, string(binary.BigEndian.AppendUint64(nil, uint64(spent.second))), value)
}

// Spent returns the number of deletes that count against the hourly budget now.
// It also stages the removal of counts that have left the window.
func (s *Store) Spent() int {
	oldest := s.options.Now().Add(-budgetWindow)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, expired := range s.budget.dropBefore(oldest) {
		s.stageCount(secondCount{second: expired.second})
	}
	return s.budget.total
}
