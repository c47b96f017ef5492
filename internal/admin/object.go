package admin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/report"
	"gleaner/store"
)

// ObjectLine is what the store holds about one object. The reply to Verdict adds the daemon's Explanation, if a daemon
// answers.
type ObjectLine struct {
	ending
	Pending      *store.Record       `json:"Pending,omitempty"`
	Note         *store.Note         `json:"Note,omitempty"`
	Deleted      *store.Deletion     `json:"Deleted,omitempty"`
	HistorySince time.Time           `json:"HistorySince,omitzero"`
	Explanation  *report.Explanation `json:"Explanation,omitempty"`
}

func (r Request) checkOneObject() error {
	if len(r.Kinds) != 1 || len(r.Namespaces) != 1 {
		return fmt.Errorf("a request about %q needs one kind and one namespace", r.Name)
	}
	return nil
}

func (s *Server) object(_ context.Context, request Request, yield func(ObjectLine) bool) error {
	versions, err := s.resolve(request.Kinds)
	if err := cmp.Or(err, request.checkOneObject()); err != nil {
		return err
	}
	ref := store.Ref{Kind: versions[0].Name, Name: request.Name}
	if !versions[0].ClusterScoped {
		ref.Namespace = request.Namespaces[0]
	}
	var l ObjectLine
	var errs [4]error
	l.Pending, errs[0] = s.Store.PendingRecord(ref)
	l.Note, errs[1] = s.Store.NoteOf(ref)
	l.Deleted, errs[2] = s.Store.LastDeletion(ref)
	l.HistorySince, errs[3] = s.Store.HistoryStart(ref.Kind)
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	yield(l)
	return nil
}

func (s *Server) verdict(ctx context.Context, request Request, yield func(ObjectLine) bool) error {
	versions, err := s.resolve(request.Kinds)
	if err != nil || request.checkOneObject() != nil || s.Daemon == nil {
		return s.object(ctx, request, yield)
	}
	// The verdict comes before the history, so that an object which gleaner has just deleted is in one of the two.
	e, err := Explain(ctx, versions, request, s.Daemon.Explain)
	if err != nil {
		return err
	}
	_ = s.Store.Flush()
	return s.object(ctx, request, func(l ObjectLine) bool {
		LocateArchive(ctx, s.Archive, versions[0], request, l.Deleted, e)
		l.Explanation = e
		return yield(l)
	})
}

// Explain tries each version of a kind until it finds the object.
func Explain(ctx context.Context, versions kinds.Set, r Request,
	explain func(context.Context, object.Key) (report.Explanation, error)) (*report.Explanation, error) {
	e := report.Explanation{State: report.Unknown, Note: "its kind is not defined any more"}
	for _, kind := range versions.Where(func(k *kinds.Kind) bool { return k.Resource != "" }) {
		var err error
		if e, err = explain(ctx, object.Key{Kind: kind, Namespace: r.Namespaces[0], Name: r.Name}); err != nil {
			return nil, err
		}
		if e.State != report.Gone {
			break
		}
	}
	return &e, nil
}
