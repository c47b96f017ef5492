package ledger

import (
	"context"
	"fmt"
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/report"
	"gleaner/store"
)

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
