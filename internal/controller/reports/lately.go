package reports

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/controller/stage"
	"gleaner/internal/report"
)

const (
	// longestWindow is how long a deletion stays in a report, unless the history is shorter.
	longestWindow = 7 * duration.Day
	// overlap is read again each time, because the cluster's clock is an estimate that can step back.
	overlap = 5 * time.Second
)

// lately holds each namespace's latest deletions. The history is ordered by time and not by namespace, so it is read
// once, and then followed.
type lately struct {
	env    *stage.Env
	window time.Duration
	// changed is told of each namespace that has gained a row.
	changed func(namespace string)
	// mayBeBehind is set when the history may have gained an entry.
	mayBeBehind atomic.Bool

	mu   sync.Mutex
	rows map[string][]row
	// readUpTo is the time before which the history can gain no more entries.
	readUpTo time.Time
}

func newLately(env *stage.Env, retention time.Duration, changed func(string)) *lately {
	l := &lately{env: env, changed: changed, rows: map[string][]row{}}
	l.window = min(retention, longestWindow)
	l.mayBeBehind.Store(true)
	return l
}

// catchUp reads what the history has gained.
func (l *lately) catchUp() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mayBeBehind.Store(false)
	upTo := l.env.ClusterClock.Now()
	since := upTo.Add(-l.window)
	if l.readUpTo.After(since) {
		since = l.readUpTo
	}
	// A DELETE that is confirmed late enters the history at the time of its intent.
	for intent, err := range l.env.Store.Intents() {
		l.mayBeBehind.Store(true)
		if err != nil {
			return err
		}
		if intent.At.Before(upTo) {
			upTo = intent.At
		}
	}
	if err := l.read(since); err != nil {
		l.mayBeBehind.Store(true)
		return err
	}
	l.readUpTo = upTo.Add(-overlap)
	return nil
}

func (l *lately) read(since time.Time) error {
	kinds, err := l.env.Store.HistoryKinds()
	for _, kind := range kinds {
		for d, err := range l.env.Store.HistoryWithoutManifests(kind, since) {
			if err != nil {
				return err
			}
			if !belongsToTenant(d.Record) {
				continue
			}
			r := newRow(d.Record, d.At)
			r.failure, r.archived = report.Failure{FailureReason: d.FailureReason, Exit: d.Exit}.Brief(), d.Archive != ""
			if rows, isNew := insert(l.rows[d.Namespace], r, latestFirst); isNew {
				l.rows[d.Namespace] = rows
				l.changed(d.Namespace)
			}
		}
	}
	return err
}

// in returns a namespace's rows since a time, and how long it is until the oldest leaves the window.
func (l *lately) in(namespace string, since time.Time) (rows []row, validFor time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	start := l.env.ClusterClock.Now().Add(-l.window)
	rows = slices.DeleteFunc(l.rows[namespace], func(r row) bool { return r.at <= start.Unix() || r.at < since.Unix() })
	if len(rows) == 0 {
		delete(l.rows, namespace)
		return nil, 0
	}
	l.rows[namespace] = rows
	return slices.Clone(rows), time.Unix(rows[len(rows)-1].at, 0).Sub(start) + time.Second
}

func (l *lately) forget(namespace string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.rows, namespace)
}
