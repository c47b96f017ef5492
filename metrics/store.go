package metrics

import "gleaner/store"

// SetStore sets the store that the store and budget metrics are read from. Pass nil if the store cannot be opened.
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

// StoreFailing reports whether the store cannot be opened or written.
func (m *Metrics) StoreFailing() bool { return m.storeStats().Failing }

func (m *Metrics) registerStore() {
	m.gaugeFunc("gleaner_budget_spent", "Deletes that currently count against the hourly budget.", func() float64 {
		if s := m.store.Load(); s != nil {
			return float64(s.Spent())
		}
		return 0
	})
	m.gaugeFunc("gleaner_store_failing", "1 while the store cannot be opened or written. Nothing is deleted during that time.",
		func() float64 { return boolToFloat(m.StoreFailing()) })
	m.gaugeFunc("gleaner_store_size_bytes", "Size of the used part of the store file.",
		func() float64 { return float64(m.storeStats().Bytes) })
	m.counterFunc("gleaner_store_write_errors_total", "Writes to the store that failed.",
		func() float64 { return float64(m.storeStats().WriteErrors) })
	m.counterFunc("gleaner_store_resets_total", "Damaged store files that were moved aside.",
		func() float64 { return float64(m.storeStats().Resets) })
}
