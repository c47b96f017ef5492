package standin

import (
	"bufio"
	"net/http"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	restwatch "k8s.io/client-go/rest/watch"

	"gleaner/test/fixture"
	"gleaner/test/proxy"
)

var protobuf, _ = runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)

func (s *Server) version() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return firstVersion + len(s.deletions)
}

// selected returns the range of numbers that a request covers. It knows the selector of a name, and takes
// all Pods to have finished.
func (s *Server) selected(r proxy.Request) (from, to int) {
	selector := r.HTTP.URL.Query().Get("fieldSelector")
	if strings.Contains(selector, "status.phase!=Succeeded") {
		return 0, 0
	}
	name, byName := strings.CutPrefix(selector, "metadata.name=")
	if !byName {
		return 0, s.resources[r.Resource].Count
	}
	if number, found := s.resources[r.Resource].Number(name); found {
		return number, number + 1
	}
	return 0, 0
}

// list has the continue token VERSION-NUMBER. Unlike a real server, it leaves out what was
// deleted after the first page.
func (s *Server) list(w http.ResponseWriter, r proxy.Request) {
	resource, query, version := s.resources[r.Resource], r.HTTP.URL.Query(), strconv.Itoa(s.version())
	next, end := s.selected(r)
	if first, number, continues := strings.Cut(query.Get("continue"), "-"); continues {
		version = first
		next, _ = strconv.Atoi(number)
	}
	limit, _ := strconv.Atoi(query.Get("limit"))
	var items []runtime.Object
	for ; next < end && (limit == 0 || len(items) < limit); next++ {
		if s.exists(r.Resource, next) {
			items = append(items, asAccepted(r, resource.Generate(next)))
		}
	}
	listKind := asAccepted(r, resource.Generate(0)).GetObjectKind().GroupVersionKind()
	listKind.Kind += "List"
	list, err := scheme.Scheme.New(listKind)
	if err != nil {
		list = &metav1.PartialObjectMetadataList{}
	}
	list.GetObjectKind().SetGroupVersionKind(listKind)
	_ = meta.SetList(list, items)
	page := list.(metav1.ListInterface)
	page.SetResourceVersion(version)
	if next < end {
		page.SetContinue(version + "-" + strconv.Itoa(next))
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_ = protobuf.Serializer.Encode(list, w)
}

func (s *Server) watch(w http.ResponseWriter, r proxy.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
	resource, query, buffered := s.resources[r.Resource], r.HTTP.URL.Query(), bufio.NewWriterSize(w, 64<<10)
	encoder := restwatch.NewEncoder(streaming.NewEncoder(protobuf.StreamSerializer.NewFrameWriter(buffered),
		protobuf.StreamSerializer.Serializer), protobuf.Serializer)
	send := func(event watch.EventType, o fixture.Object) {
		_ = encoder.Encode(&watch.Event{Type: event, Object: asAccepted(r, o)})
	}
	defer func() { _ = buffered.Flush() }()
	version, err := strconv.Atoi(query.Get("resourceVersion"))
	// A watch from no resourceVersion, or from 0, begins with the objects that exist.
	if err != nil || version == 0 {
		version = s.version()
		for i, end := s.selected(r); i < end && r.HTTP.Context().Err() == nil; i++ {
			if s.exists(r.Resource, i) {
				send(watch.Added, resource.Generate(i))
			}
		}
	}
	if query.Get("sendInitialEvents") == "true" {
		bookmark := fixture.Annotated(resource.Generate(0), metav1.InitialEventsAnnotationKey, "true")
		bookmark.SetResourceVersion(strconv.Itoa(version))
		send(watch.Bookmark, bookmark)
	}
	for {
		s.mu.Lock()
		missed, expired, changed := s.deletions[max(version-firstVersion, 0):], version-firstVersion < s.compacted, s.changed
		s.mu.Unlock()
		if expired {
			_ = encoder.Encode(&watch.Event{
				Type: watch.Error, Object: new(statusOf(apierrors.NewResourceExpired("too old resource version"))),
			})
			return
		}
		for _, d := range missed {
			if version++; d.resource == r.Resource {
				deleted := resource.Generate(d.number)
				deleted.SetResourceVersion(strconv.Itoa(version))
				send(watch.Deleted, deleted)
			}
		}
		_ = buffered.Flush()
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-r.HTTP.Context().Done():
			return
		}
	}
}
