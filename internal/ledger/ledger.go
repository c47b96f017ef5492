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

// history merges the kinds' histories by time, holding one entry of each.
func (l *Ledger) history(names []string, since time.Time) (rows iter.Seq2[store.Deletion, error], err error) {
	if len(names) == 0 {
		names, err = l.Store.HistoryKinds()
	}
	type head struct {
		row  store.Deletion
		err  error
		next func() (store.Deletion, error, bool)
	}
	return func(yield func(store.Deletion, error) bool) {
		var heads []*head
		advance := func(h *head) {
			var more bool
			if h.row, h.err, more = h.next(); !more {
				heads = slices.DeleteFunc(heads, func(other *head) bool { return other == h })
			}
		}
		for _, name := range names {
			next, stop := iter.Pull2(l.Store.History(name, since))
			defer stop()
			heads = append(heads, &head{next: next})
			advance(heads[len(heads)-1])
		}
		for len(heads) > 0 {
			oldest := slices.MinFunc(heads, func(a, b *head) int { return a.row.At.Compare(b.row.At) })
			if !yield(oldest.row, oldest.err) {
				return
			}
			advance(oldest)
		}
	}, err
}

func (l *Ledger) object(ctx context.Context, q Question, versions kinds.Set) (a Answer, err error) {
	if len(versions) == 0 || len(q.Namespaces) != 1 {
		return a, fmt.Errorf("a question about %q needs one kind and one namespace", q.Name)
	}
	kind := versions[0]
	is := func(r store.Record) bool {
		return r.Kind == kind.Name && r.Name == q.Name && (r.Namespace == q.Namespaces[0] || kind.ClusterScoped())
	}
	a.Kind = kind.Name
	// The verdict comes first: an object that it finds gone is in the history by then.
	if q.Topic == Verdict && l.Explain != nil {
		if a.Explanation, err = Explain(ctx, versions, q.Namespaces[0], q.Name, l.Explain); err != nil {
			return a, err
		}
		_ = l.Store.Flush()
	}
	for r, err := range l.Store.Pending() {
		if err != nil {
			return a, err
		} else if is(r) {
			a.Pending = &r
		}
	}
	for d, err := range l.Store.History(kind.Name, time.Time{}) {
		if err != nil {
			return a, err
		} else if is(d.Record) {
			a.Deleted = &d
		}
	}
	a.HistorySince, err = l.Store.HistoryStart(kind.Name)
	return a, err
}

// Explain tries each version of a kind until it finds the object.
func Explain(ctx context.Context, versions kinds.Set, namespace, name string, explain func(context.Context, object.Key) (report.Explanation, error)) (*report.Explanation, error) {
	e := report.Explanation{State: report.Unknown, Note: "its kind is not defined any more"}
	for _, kind := range versions.Where(func(k *kinds.Kind) bool { return k.Resource != "" }) {
		var err error
		if e, err = explain(ctx, object.Key{Kind: kind, Namespace: namespace, Name: name}); err != nil {
			return nil, err
		}
		if e.State != report.Gone {
			break
		}
	}
	return &e, nil
}
