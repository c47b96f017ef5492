package informer_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
)

// server speaks the list and watch protocol for one kind, in memory. Without a socket, the tests
// can run on the fake clock of testing/synctest, where a minute of silence takes no time.
type server struct {
	kind *kinds.Kind
	// delay, if it is set, is called before a request is answered, and may block.
	delay func(*http.Request)

	mu sync.Mutex
	// names holds every object.
	// Objects are only ever added, so an object's resourceVersion is its position, counted from 1.
	names []string
	// intercept, if it is set, may answer a request in place of the server.
	intercept func(*http.Request) *http.Response
	// noBookmarks leaves out the bookmark that an API server usually sends every minute.
	noBookmarks bool
	// dropsBookmarks also leaves out the bookmark that ends a streaming list.
	dropsBookmarks bool
	// generation counts the calls of stall, and cuts those of cut.
	generation, cuts int
	// lists holds the plain and the streaming lists of all objects.
	lists []*http.Request
	// served are the versions of the kind that discovery shows.
	served []string
}

type document = map[string]any

func (s *server) with(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *server) add(name string) { s.with(func() { s.names = append(s.names, name) }) }

// stall makes the open watches fall silent without ending.
func (s *server) stall() { s.with(func() { s.generation++ }) }

// cut ends the open watches cleanly.
func (s *server) cut() { s.with(func() { s.cuts++ }) }

func (s *server) listCount() (n int) {
	s.with(func() { n = len(s.lists) })
	return n
}

func (s *server) object(version int, name string, annotations map[string]string) document {
	return document{
		"apiVersion": s.kind.APIVersion(), "kind": s.kind.Kind,
		"metadata": metav1.ObjectMeta{Namespace: "batch", Name: name, ResourceVersion: strconv.Itoa(version),
			Annotations: annotations},
	}
}

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

func isStreamingList(r *http.Request) bool { return r.URL.Query().Has("sendInitialEvents") }

func reply(code int, body io.Reader) *http.Response {
	closer, ok := body.(io.ReadCloser)
	if !ok {
		closer = io.NopCloser(body)
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: closer}
}

func refuse(code int, reason metav1.StatusReason) *http.Response {
	return reply(code,
		strings.NewReader(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": %d, "reason": %q}`,
			code, reason)))
}

// RoundTrip implements http.RoundTripper.
func (s *server) RoundTrip(r *http.Request) (*http.Response, error) {
	if s.delay != nil {
		s.delay(r)
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if path := r.URL.Path; path == "/apis" || (strings.HasPrefix(path, "/apis/") && strings.Count(path, "/") == 3) {
		return s.discovery(path)
	}
	if s.intercept != nil {
		if response := s.intercept(r); response != nil {
			return response, nil
		}
	}
	if (!isWatch(r) && r.URL.Query().Get("limit") != "1") || isStreamingList(r) {
		s.lists = append(s.lists, r)
	}
	if isWatch(r) {
		body, w := io.Pipe()
		go s.watch(r, w, s.generation, s.cuts)
		return reply(http.StatusOK, body), nil
	}
	items := []document{}
	for i, name := range s.names {
		items = append(items, s.object(i+1, name, nil))
	}
	list, err := json.Marshal(asAsked(r, document{
		"apiVersion": s.kind.APIVersion(), "kind": s.kind.Kind + "List", "items": items,
		"metadata": metav1.ListMeta{ResourceVersion: strconv.Itoa(len(s.names))},
	}, "PartialObjectMetadataList"))
	return reply(http.StatusOK, bytes.NewReader(list)), err
}

func (s *server) discovery(path string) (*http.Response, error) {
	group := metav1.APIGroup{Name: s.kind.Group}
	for _, version := range s.served {
		group.Versions = append(group.Versions,
			metav1.GroupVersionForDiscovery{GroupVersion: group.Name + "/" + version, Version: version})
	}
	answer := document{"resources": []metav1.APIResource{{Name: s.kind.Resource}}}
	if path == "/apis" {
		answer = document{"groups": []metav1.APIGroup{{Name: "apps"}, group}}
	}
	body, err := json.Marshal(answer)
	return reply(http.StatusOK, bytes.NewReader(body)), err
}

// asAsked turns a document into its metadata, if the request asks for that.
func asAsked(r *http.Request, d document, kind string) document {
	if strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata") {
		d["apiVersion"], d["kind"] = "meta.k8s.io/v1", kind
	}
	return d
}

func (s *server) watch(r *http.Request, w *io.PipeWriter, generation, cuts int) {
	defer func() { _ = w.CloseWithError(r.Context().Err()) }()
	sent, listing := 0, isStreamingList(r)
	if !listing {
		sent, _ = strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	}
	timeout, err := time.ParseDuration(r.URL.Query().Get("timeoutSeconds") + "s")
	hasTimeout, began := err == nil, time.Now()
	for lastBookmark := time.Now(); r.Context().Err() == nil; time.Sleep(250 * time.Millisecond) {
		var events []document
		s.mu.Lock()
		stalled, cut := s.generation != generation, s.cuts != cuts
		for ; sent < len(s.names); sent++ {
			events = append(events,
				document{"type": "ADDED", "object": asAsked(r, s.object(sent+1, s.names[sent], nil), "PartialObjectMetadata")})
		}
		if listing && !s.dropsBookmarks {
			events = append(events,
				document{"type": "BOOKMARK",
					"object": s.object(sent, "", map[string]string{metav1.InitialEventsAnnotationKey: "true"})})
		} else if !s.noBookmarks && !s.dropsBookmarks && time.Since(lastBookmark) >= time.Minute {
			events, lastBookmark = append(events, document{"type": "BOOKMARK", "object": s.object(sent, "", nil)}), time.Now()
		}
		listing = false
		s.mu.Unlock()
		// An API server ends a watch after the time that the client asked for, which the reflector picks at random.
		if cut || (hasTimeout && !stalled && time.Since(began) >= timeout) {
			return
		}
		for _, event := range events {
			if !stalled && json.NewEncoder(w).Encode(event) != nil {
				return
			}
		}
	}
}
