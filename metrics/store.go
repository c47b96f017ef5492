package metrics

import "gleaner/store"

// SetStore has the store's and the budget's metrics read from s. Nil reports a store that cannot be opened.
func (m *Metrics) SetStore(s *store.Store) {
	m.store.Store(s)
	m.storeUnusable.Store(s == nil)
}

func (m *Metrics) storeStats() store.Stats {
	if s := m.store.Load(); s != nil {
		return s.Stats()
	}
	return store.Stats{Failing: m.storeUnusable.Load()}
}

func (m *Metrics) registerStore() {
	m.reading("gleaner_budget_spent", "Deletes that count against the budget now.", func() float64 {
		if s := m.store.Load(); s != nil {
			return float64(s.Spent())
		}
		return 0
	})
	m.reading("gleaner_store_failing", "1 while the store cannot be opened or written. Nothing is deleted then.",
		func() float64 { return number(m.storeStats().Failing) })
	m.reading("gleaner_store_size_bytes", "Bytes of the store file that have been used.",
		func() float64 { return float64(m.storeStats().Bytes) })
	m.total("gleaner_store_write_errors_total", "Writes to the store that failed.",
		func() float64 { return float64(m.storeStats().WriteErrors) })
	m.total("gleaner_store_resets_total", "Damaged store files that were moved aside.",
		func() float64 { return float64(m.storeStats().Resets) })
}
