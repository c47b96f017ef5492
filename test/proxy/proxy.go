// Package proxy stands between gleaner and a test's API server, on loopback. It
// records requests, and lets a test delay, fail or stall them.
package proxy

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Request is a request as RBAC sees it.
type Request struct {
	Verb, Resource, Namespace, Name string
	At                              time.Time
	HTTP                            *http.Request
}

// Is reports whether the request is for the resource, with one of the verbs.
func (r Request) Is(resource string, verbs ...string) bool {
	return r.Resource == resource && slices.Contains(verbs, r.Verb)
}

// Fault handles a request. It calls forward to let the API server answer into the given writer.
type Fault func(w http.ResponseWriter, r Request, forward func(http.ResponseWriter))

// Proxy passes everything on until it is given a Fault.
type Proxy struct {
	// Config reaches the API server through the proxy, with the upstream's credentials.
	Config *rest.Config
	server *httptest.Server

	mu       sync.Mutex
	fault    Fault
	requests []Request
}

// Start starts a proxy to upstream.
func Start(upstream *rest.Config) (*Proxy, error) {
	target, err := url.Parse(upstream.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(upstream))
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0)
	reverse := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: quiet}
	p := &Proxy{Config: rest.CopyConfig(upstream)}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, raw *http.Request) {
		r := parse(raw)
		p.mu.Lock()
		p.requests = append(p.requests, r)
		fault := p.fault
		p.mu.Unlock()
		if forward := func(w http.ResponseWriter) { reverse.ServeHTTP(w, raw) }; fault == nil {
			forward(w)
		} else {
			fault(w, r, forward)
		}
	}))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	p.Config.Host, p.Config.CAData = p.server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return p, nil
}

func parse(raw *http.Request) Request {
	r := Request{At: time.Now(), HTTP: raw}
	parts := strings.Split(strings.Trim(raw.URL.Path, "/"), "/")
	if prefix := map[string]int{"api": 2, "apis": 3}[parts[0]]; prefix < len(parts) {
		parts = parts[prefix:]
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		r.Namespace, parts = parts[1], parts[2:]
	}
	if r.Resource = parts[0]; len(parts) > 1 {
		r.Name = parts[1]
	}
	r.Verb = map[string]string{"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}[raw.Method]
	if raw.URL.Query().Get("watch") == "true" {
		r.Verb = "watch"
	} else if r.Verb == "get" && r.Name == "" {
		r.Verb = "list"
	}
	return r
}

// Set applies a fault to later requests. Nil ends it.
func (p *Proxy) Set(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

// Requests returns the requests so far that match.
func (p *Proxy) Requests(match func(Request) bool) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r Request) bool { return !match(r) })
}

// Disconnect ends every request under way, watches too.
func (p *Proxy) Disconnect() { p.server.CloseClientConnections() }

// Stop stops the proxy.
func (p *Proxy) Stop() {
	p.Disconnect()
	p.server.Close()
}

// Fail answers as the API server does when it refuses a request.
func Fail(w http.ResponseWriter, code int, reason metav1.StatusReason) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: "refused by the test's proxy",
	})
}

// Hang returns when the client gives up.
func Hang(r Request) {
	_, _ = io.Copy(io.Discard, r.HTTP.Body)
	<-r.HTTP.Context().Done()
}

// Muted is a writer that silently drops what is written while muted returns true.
func Muted(w http.ResponseWriter, muted func() bool) http.ResponseWriter {
	return mutedWriter{w, muted}
}

type mutedWriter struct {
	http.ResponseWriter
	muted func() bool
}

func (m mutedWriter) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func (m mutedWriter) Write(data []byte) (int, error) {
	if m.muted() {
		return len(data), nil
	}
	return m.ResponseWriter.Write(data)
}
