package admin

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"gleaner/internal/archive"
)

// The API has one route, GET /v1/TOPIC. Its reply is a stream of frames, one JSON document a line.

// frame is a Response or, with End set, the last line of a reply. The status
// code is sent before a long list is read, so an error has to come in that last line.
type frame struct {
	Response
	End         bool   `json:",omitempty"`
	Error       string `json:",omitempty"`
	UnknownKind bool   `json:",omitempty"`
}

func (r Request) url() string {
	query := url.Values{"kind": r.Kinds, "namespace": r.Namespaces, "name": {r.Name}}
	if r.Topic == Logs || r.Topic == Manifest {
		maps.Copy(query, url.Values{"uid": {r.UID}, "pod": {r.Filter.Pod}, "container": {r.Filter.Container}, "previous": {strconv.FormatBool(r.Filter.Previous)}})
	}
	if !r.Since.IsZero() {
		query.Set("since", r.Since.Format(time.RFC3339Nano))
	}
	// The host is never looked up, because the client always dials the socket.
	return (&url.URL{Scheme: "http", Host: "gleaner", Path: "/v1/" + string(r.Topic), RawQuery: query.Encode()}).String()
}

func parseRequest(r *http.Request) (request Request, err error) {
	query := r.URL.Query()
	request = Request{Topic: Topic(r.PathValue("topic")), Kinds: query["kind"], Namespaces: query["namespace"], Name: query.Get("name")}
	request.UID, request.Filter = query.Get("uid"), archive.LogFilter{Pod: query.Get("pod"), Container: query.Get("container"), Previous: query.Get("previous") == "true"}
	if query.Has("since") {
		request.Since, err = time.Parse(time.RFC3339Nano, query.Get("since"))
	}
	return request, err
}

// Handler serves the API.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/{topic}", func(w http.ResponseWriter, r *http.Request) {
		request, err := parseRequest(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/jsonl")
		s.stream(r.Context(), request, json.NewEncoder(w))
	})
	return mux
}

func (s *Server) stream(ctx context.Context, request Request, encoder *json.Encoder) {
	// If the flush fails, as on a full disk, what the file already holds is still worth reading.
	_ = s.Store.Flush()
	end := frame{End: true}
	if err := s.respond(ctx, request, func(r Response) bool { return encoder.Encode(frame{Response: r}) == nil }); err != nil {
		end.Error, end.UnknownKind = err.Error(), errors.As(err, new(KindError))
	}
	_ = encoder.Encode(end)
}
