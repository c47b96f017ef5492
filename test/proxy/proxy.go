// Package proxy is a reverse proxy on loopback between gleaner and a test's API server.
// It records requests, and lets a test delay, fail or stall them.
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

// Request is an HTTP request with the verb, resource, namespace and name that RBAC would derive from it.
type Request struct {
	Verb, Resource, Namespace, Name string
	At                              time.Time
	HTTP                            *http.Request
}

// Is reports whether the request is for the resource, with one of the verbs.
func (r Request) Is(resource string, verbs ...string) bool {
	return r.Resource == resource && slices.Contains(verbs, r.Verb)
}

// Fault intercepts a request. It may call forward, which sends the request to the API server
// and writes the response to the given writer.
type Fault func(w http.ResponseWriter, r Request, forward func(http.ResponseWriter))

// Proxy forwards every request unchanged, unless a Fault is set.
type Proxy struct {
	// Config reaches the API server through the proxy, with the upstream's credentials.
	Config *rest.Config
	server *httptest.Server

	mu       sync.Mutex
	fault    Fault
	requests []Request
}

var quiet = log.New(io.Discard, "", 0)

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
	reverse := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1,
		ErrorLog: quiet,
	}
	p := &Proxy{fault: noFault}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, raw *http.Request) {
		r := Parse(raw)
		p.mu.Lock()
		p.requests = append(p.requests, r)
		fault := p.fault
		p.mu.Unlock()
		fault(w, r, func(w http.ResponseWriter) { reverse.ServeHTTP(w, raw) })
	}))
	p.Config = StartTLS(p.server, upstream)
	return p, nil
}

// StartTLS starts a server with HTTP/2, and returns a copy of config that leads to that server.
func StartTLS(server *httptest.Server, config *rest.Config) *rest.Config {
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.StartTLS()
	config = rest.CopyConfig(config)
	config.Host = server.URL
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return config
}

// Parse derives the verb, resource, namespace and name of a request.
func Parse(raw *http.Request) Request {
	r := Request{At: time.Now(), HTTP: raw}
	parts := strings.Split(strings.Trim(raw.URL.Path, "/"), "/")
	if prefix := map[string]int{"api": 2, "apis": 3}[parts[0]]; prefix < len(parts) {
		parts = parts[prefix:]
	}
	if len(parts) > 2 && parts[0] == "namespaces" {
		r.Namespace, parts = parts[1], parts[2:]
	}
	r.Resource = parts[0]
	if len(parts) > 1 {
		r.Name = parts[1]
	}
	r.Verb = map[string]string{
		"GET": "get", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete",
	}[raw.Method]
	if raw.URL.Query().Get("watch") == "true" {
		r.Verb = "watch"
	} else if r.Verb == "get" && r.Name == "" {
		r.Verb = "list"
	}
	return r
}

// Set applies a fault to all later requests. Passing nil removes the fault.
func (p *Proxy) Set(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fault = fault; fault == nil {
		p.fault = noFault
	}
}

// Add applies a fault to all later requests, in front of the one that is set already.
func (p *Proxy) Add(fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	inner := p.fault
	p.fault = func(w http.ResponseWriter, r Request, forward func(http.ResponseWriter)) {
		fault(w, r, func(w http.ResponseWriter) { inner(w, r, forward) })
	}
}

func noFault(w http.ResponseWriter, _ Request, forward func(http.ResponseWriter)) { forward(w) }

// Requests returns the recorded requests for which match returns true.
func (p *Proxy) Requests(match func(Request) bool) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r Request) bool { return !match(r) })
}

// Disconnect closes all client connections, which aborts every request in flight, including watches.
func (p *Proxy) Disconnect() { p.server.CloseClientConnections() }

// Stop stops the proxy.
func (p *Proxy) Stop() {
	p.Disconnect()
	p.server.Close()
}

// Fail responds with a Status, as the API server does when it rejects a request.
func Fail(w http.ResponseWriter, code int, reason metav1.StatusReason) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: "refused by the test's proxy",
	})
}

// Hang sends no response, and blocks until the client cancels the request.
func Hang(r Request) {
	_, _ = io.Copy(io.Discard, r.HTTP.Body)
	<-r.HTTP.Context().Done()
}

// Muted wraps w so that writes are silently dropped while muted returns true.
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
