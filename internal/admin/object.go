package admin

import (
	"context"
	"fmt"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/report"
	"gleaner/store"
)

func (s *Server) object(ctx context.Context, request Request, versions kinds.Set) (response Response, err error) {
	if len(versions) == 0 || len(request.Namespaces) != 1 {
		return response, fmt.Errorf("a request about %q needs one kind and one namespace", request.Name)
	}
	kind := versions[0]
	ref := store.Ref{Kind: kind.Name, Name: request.Name}
	if !kind.ClusterScoped {
		ref.Namespace = request.Namespaces[0]
	}
	response.Kind = kind.Name
	// The verdict is taken before the history is read, so that an object which gleaner has just deleted is found in one of the two.
	if request.Topic == Verdict && s.Daemon != nil {
		if response.Explanation, err = Explain(ctx, versions, request.Namespaces[0], request.Name, s.Daemon.Explain); err != nil {
			return response, err
		}
		_ = s.Store.Flush()
	}
	if response.Pending, err = s.Store.PendingRecord(ref); err != nil {
		return response, err
	}
	if response.Note, err = s.Store.NoteOf(ref); err != nil {
		return response, err
	}
	if response.Deleted, err = s.Store.LastDeletion(ref); err != nil {
		return response, err
	}
	if response.Explanation != nil {
		LocateArchive(ctx, s.Archive, kind, ref, response.Deleted, response.Explanation)
	}
	response.HistorySince, err = s.Store.HistoryStart(kind.Name)
	return response, err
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
