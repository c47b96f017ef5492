package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"gleaner/internal/archive"
)

// A request is GET /v1/TOPIC, and its reply has one JSON document a line. A command may well be of another version
// than the daemon that it asks, so the names in that JSON do not change.

// idleTimeout is how long a command waits for the next line. To explain an object, the daemon may have to list Pods.
const idleTimeout = time.Minute

// flushAfter keeps the lines of a slow answer from waiting in a buffer until the command has given up.
const flushAfter = time.Second

// ending is the last line of every reply, so each type of line embeds it. The status code is sent before a long list
// is read, and so an error has to come here.
type ending struct {
	End         bool   `json:"End,omitempty"`
	Error       string `json:"Error,omitempty"`
	UnknownKind bool   `json:"UnknownKind,omitempty"`
}

func (e ending) end() ending { return e }

type line interface{ end() ending }

// Handler serves the API.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	Pending.serve(mux, s)
	Plan.serve(mux, s)
	Status.serve(mux, s)
	History.serve(mux, s)
	Restore.serve(mux, s)
	Object.serve(mux, s)
	Verdict.serve(mux, s)
	Logs.serve(mux, s)
	Manifest.serve(mux, s)
	PodManifest.serve(mux, s)
	Archived.serve(mux, s)
	DeletedNames.serve(mux, s)
	ArchivedNames.serve(mux, s)
	return mux
}

func (t Topic[L]) serve(mux *http.ServeMux, s *Server) {
	mux.HandleFunc("GET /v1/"+t.name, func(w http.ResponseWriter, r *http.Request) {
		request, err := parseRequest(r.URL.Query())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/jsonl")
		// If the flush fails, as on a full disk, what the file already holds is still worth reading.
		_ = s.Store.Flush()
		encoder, last := json.NewEncoder(w), ending{End: true}
		flushedAt := time.Now()
		send := func(l L) bool {
			err := encoder.Encode(l)
			if err == nil && time.Since(flushedAt) > flushAfter {
				err, flushedAt = http.NewResponseController(w).Flush(), time.Now()
			}
			return err == nil
		}
		if err := t.answer(s, r.Context(), request, send); err != nil {
			last.Error, last.UnknownKind = err.Error(), errors.As(err, new(KindError))
		}
		_ = encoder.Encode(last)
	})
}

// askDaemon sends one request over a connection to a daemon, and closes the connection.
func (t Topic[L]) askDaemon(ctx context.Context, connection net.Conn, request Request, yield func(L) bool) error {
	defer func() { _ = connection.Close() }()
	client := &http.Client{Transport: &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return connection, nil },
		DisableKeepAlives: true,
	}}
	// The host is never looked up, because the client has its connection already.
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://gleaner/v1/"+t.name+"?"+request.query(), nil)
	if err != nil {
		return err
	}
	_ = connection.SetReadDeadline(time.Now().Add(idleTimeout))
	reply, err := client.Do(get)
	if err != nil {
		return fmt.Errorf("the daemon did not answer: %w; if it is another version of gleaner, "+
			"query it with that version", err)
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode == http.StatusNotFound {
		return fmt.Errorf("the daemon answered %s; it may be an older version of gleaner, which cannot do this", reply.Status)
	}
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the daemon answered %s", reply.Status)
	}
	for decoder := json.NewDecoder(reply.Body); ; {
		var l L
		_ = connection.SetReadDeadline(time.Now().Add(idleTimeout))
		err := decoder.Decode(&l)
		switch last := l.end(); {
		case err != nil:
			return fmt.Errorf("the daemon did not finish its answer: %w", err)
		case last.UnknownKind:
			return KindError{errors.New(last.Error)}
		case last.Error != "":
			return errors.New(last.Error)
		case last.End || !yield(l):
			return nil
		}
	}
}

func (r Request) query() string {
	query := url.Values{
		"kind": r.Kinds, "namespace": r.Namespaces, "name": {r.Name}, "uid": {r.UID},
		"pod": {r.Filter.Pod}, "container": {r.Filter.Container}, "previous": {strconv.FormatBool(r.Filter.Previous)},
		"outcome": {string(r.Outcome)}, "label": {r.Label}, "claims": {strconv.FormatBool(r.WithClaims)},
	}
	if !r.Since.IsZero() {
		query.Set("since", r.Since.Format(time.RFC3339Nano))
	}
	return query.Encode()
}

func parseRequest(query url.Values) (r Request, err error) {
	r = Request{Kinds: query["kind"], Namespaces: query["namespace"], Name: query.Get("name"), UID: query.Get("uid")}
	r.Outcome, r.Label = archive.Outcome(query.Get("outcome")), query.Get("label")
	r.WithClaims = query.Get("claims") == "true"
	r.Filter = archive.LogFilter{
		Pod: query.Get("pod"), Container: query.Get("container"), Previous: query.Get("previous") == "true",
	}
	if query.Has("since") {
		r.Since, err = time.Parse(time.RFC3339Nano, query.Get("since"))
	}
	return r, err
}
