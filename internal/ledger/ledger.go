// Package ledger answers an operator's questions from the store: through the
// daemon's socket while it runs, and from the file while it does not.
package ledger

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/report"
	"gleaner/store"
)

// Topic is what a Question is about.
type Topic string

// The topics.
const (
	Pending Topic = "pending"
	History Topic = "history"
	// Object is all that is known of one object. Verdict adds the daemon's verdict, if a daemon answers.
	Object  Topic = "object"
	Verdict Topic = "verdict"
)

// Question holds kinds as they were typed, since only the answering side knows them all.
type Question struct {
	Topic      Topic
	Kinds      []string
	Namespaces []string
	// Since narrows History.
	Since time.Time
	// Name is the object's, with one kind and one namespace.
	Name string
}

// Answer is one of a stream: a Row for each object of a list, or a single one about one object.
type Answer struct {
	Row *store.Deletion `json:",omitempty"`

	// Kind is the kind as --kinds spells it.
	Kind         string              `json:",omitempty"`
	Pending      *store.Record       `json:",omitempty"`
	Deleted      *store.Deletion     `json:",omitempty"`
	HistorySince time.Time           `json:",omitzero"`
	Explanation  *report.Explanation `json:",omitempty"`
}

// KindError is a mistake in the question.
type KindError struct{ error }

// Ledger answers from a store.
type Ledger struct {
	Store *store.Store
	Known kinds.Set
	// Explain is nil if no daemon runs.
	Explain func(context.Context, object.Key) (report.Explanation, error)
}

func (l *Ledger) answer(ctx context.Context, q Question, yield func(Answer) bool) error {
	wanted, err := l.resolve(q.Kinds)
	if err != nil {
		return err
	}
	var rows iter.Seq2[store.Deletion, error]
	switch q.Topic {
	case Pending:
		rows = func(yield func(store.Deletion, error) bool) {
			l.Store.Pending()(func(r store.Record, err error) bool { return yield(store.Deletion{Record: r}, err) })
		}
	case History:
		if rows, err = l.history(wanted.Names(), q.Since); err != nil {
			return err
		}
	case Object, Verdict:
		a, err := l.object(ctx, q, wanted)
		if err == nil {
			yield(a)
		}
		return err
	default:
		return fmt.Errorf("this gleaner does not know the question %q", q.Topic)
	}
	names := wanted.Names()
	for row, err := range rows {
		if err != nil {
			return err
		}
		row.Manifest = nil
		if matches(names, row.Kind) && matches(q.Namespaces, row.Namespace) && !yield(Answer{Row: &row}) {
			break
		}
	}
	return nil
}

func matches(filter []string, value string) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}

// resolve also knows the kinds that only the store names, which came from some daemon's --kind-file.
func (l *Ledger) resolve(typed []string) (wanted kinds.Set, err error) {
	for _, name := range typed {
		found, unknown := l.Known.Find(name)
		if unknown != nil {
			stored, err := l.storedKinds()
			if err != nil {
				return nil, err
			}
			if found, _ = stored.Find(name); found == nil {
				return nil, KindError{unknown}
			}
		}
		wanted = wanted.With(found...)
	}
	return wanted, nil
}

func (l *Ledger) storedKinds() (stored kinds.Set, err error) {
	names, err := l.Store.HistoryKinds()
	for r, readErr := range l.Store.Pending() {
		if readErr != nil {
			return nil, readErr
		}
		if !slices.Contains(names, r.Kind) {
			names = append(names, r.Kind)
		}
	}
	for _, name := range names {
		stored = append(stored, &kinds.Kind{Name: name})
	}
	return stored, err
}
