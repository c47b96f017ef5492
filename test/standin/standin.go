// Package standin stands in for an API server with more objects than a real one could hold on a small machine. It
// generates the objects as it sends them, and speaks as much of the list and watch protocol as gleaner's defaults use.
package standin

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"gleaner/test/fixture"
	"gleaner/test/proxy"
)

// Resource is the objects of one kind.
type Resource struct {
	Count int
	// Generate returns object number i. For i = 0 it must work even if Count is 0.
	Generate func(i int) fixture.Object
	// Number is the reverse of Generate. It returns false for a name that no object has.
	Number func(name string) (int, bool)
}

// Server serves resources by their plural names.
type Server struct {
	Config    *rest.Config
	server    *httptest.Server
	resources map[string]Resource

	mu sync.Mutex
	// deletions is the history of changes. The resourceVersion is firstVersion plus its length.
	deletions []deletion
	isDeleted map[deletion]bool
	// compacted is the length of the history that can no longer be watched.
	compacted int
	// changed is closed, and replaced, at each change.
	changed chan struct{}
}

type deletion struct {
	resource string
	number   int
}

const firstVersion = 10_000_000

// Start serves on loopback, with TLS and HTTP/2 as a real API server does.
func Start(resources map[string]Resource) *Server {
	s := &Server{resources: resources, isDeleted: map[deletion]bool{}, changed: make(chan struct{})}
	s.server = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.Config = proxy.StartTLS(s.server, &rest.Config{})
	return s
}

// Stop ends all requests.
func (s *Server) Stop() {
	s.server.CloseClientConnections()
	s.server.Close()
}

// Compact forgets the history, so that every watch ends with 410 Gone, and its client must list again.
func (s *Server) Compact() {
	s.change(func() {
		s.deletions = append(s.deletions, deletion{})
		s.compacted = len(s.deletions)
	})
}

func (s *Server) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) exists(resource string, number int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.isDeleted[deletion{resource, number}]
}

func (s *Server) serve(w http.ResponseWriter, raw *http.Request) {
	r := proxy.Parse(raw)
	resource, known := s.resources[r.Resource]
	switch {
	case r.Resource == "selfsubjectaccessreviews":
		writeJSON(w, http.StatusCreated, &authorizationv1.SelfSubjectAccessReview{
			Status: authorizationv1.SubjectAccessReviewStatus{Allowed: true},
		})
	case raw.URL.Path == "/apis":
		// No CRD is installed.
		writeJSON(w, http.StatusOK, &metav1.APIGroupList{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}, Groups: []metav1.APIGroup{{Name: "batch"}},
		})
	case !known:
		http.NotFound(w, raw)
	case r.Verb == "list":
		s.list(w, r)
	case r.Verb == "watch":
		s.watch(w, r)
	default:
		number, found := resource.Number(r.Name)
		switch {
		case !found || !s.exists(r.Resource, number):
			status := notFound(resource, r)
			writeJSON(w, http.StatusNotFound, &status)
		case r.Verb == "delete":
			s.change(func() {
				s.deletions, s.isDeleted[deletion{r.Resource, number}] = append(s.deletions, deletion{r.Resource, number}), true
			})
			fallthrough
		default:
			w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
			_ = protobuf.Serializer.Encode(asAccepted(r, resource.Generate(number)), w)
		}
	}
}

func notFound(resource Resource, r proxy.Request) metav1.Status {
	return statusOf(apierrors.NewNotFound(schema.GroupResource{
		Group: fixture.TypeOf(resource.Generate(0)).Group, Resource: r.Resource,
	}, r.Name))
}

func statusOf(err *apierrors.StatusError) metav1.Status {
	err.ErrStatus.APIVersion, err.ErrStatus.Kind = "v1", "Status"
	return err.ErrStatus
}

func writeJSON(w http.ResponseWriter, code int, o runtime.Object) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(o)
}

// asAccepted returns the object with its type, or only its metadata if the client has asked for that.
func asAccepted(r proxy.Request, o fixture.Object) fixture.Object {
	if !strings.Contains(r.HTTP.Header.Get("Accept"), "as=PartialObjectMetadata") {
		o.GetObjectKind().SetGroupVersionKind(fixture.TypeOf(o))
		return o
	}
	partial := meta.AsPartialObjectMetadata(o)
	partial.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
	return partial
}
