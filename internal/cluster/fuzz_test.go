package cluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"gleaner/internal/kinds"
	"gleaner/test/fixture"
)

func inEnvelope(t testing.TB, kind string, list *corev1.ServiceList) []byte {
	raw, err := list.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	envelope, err := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: kind}, Raw: raw}).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return append([]byte(protobufPrefix), envelope...)
}

// decodeAtOnce reads a page of Services with Kubernetes' own code. The kind is that which the page claims to be.
func decodeAtOnce(body []byte) (kind string, list *corev1.ServiceList, err error) {
	list = &corev1.ServiceList{}
	if data, isProtobuf := bytes.CutPrefix(body, []byte(protobufPrefix)); isProtobuf {
		var envelope runtime.Unknown
		err = envelope.Unmarshal(data)
		return envelope.Kind, list, errors.Join(err, list.Unmarshal(envelope.Raw))
	}
	var claimed metav1.TypeMeta
	err = errors.Join(json.Unmarshal(body, &claimed), utiljson.Unmarshal(body, list))
	return claimed.Kind, list, err
}

func decodeOneByOne(body []byte) (list *corev1.ServiceList, err error) {
	list = &corev1.ServiceList{}
	query := Query{Kind: kinds.Service}
	list.ListMeta, err = query.decodePage(body, func(metav1.ListMeta) {}, func(o runtime.Object) error {
		if service, isService := o.(*corev1.Service); isService {
			list.Items = append(list.Items, *service)
		}
		return nil
	})
	return list, err
}

// A page that is accepted holds exactly what Kubernetes' own code finds in it. An object that is lost would look gone.
func FuzzPage(f *testing.F) {
	list := &corev1.ServiceList{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceList"},
		ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "next"},
		Items:    []corev1.Service{*fixture.Service("a"), *fixture.Service("b")},
	}
	asText, err := json.Marshal(list)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(asText)
	f.Add(inEnvelope(f, "ServiceList", list))
	f.Add(inEnvelope(f, "Status", list))
	f.Add([]byte(`{"apiVersion":"v1","kind":"Status","metadata":{"resourceVersion":"7"},"status":"Failure"}`))
	f.Add([]byte(`{"apiVersion":"v1","kind":"PodList","metadata":{"resourceVersion":"7"},"items":[]}`))
	const start = protobufPrefix + "\x0a\x0d\x12\x0bServiceList"
	const version, item = "\x0a\x03\x12\x017", "\x05\x0a\x03\x0a\x01a"
	f.Add([]byte(start + "\x12\x0c" + version + "\x12" + item))
	// The item's tag takes two bytes; the item is a number; the list comes twice; another kind follows the list.
	f.Add([]byte(start + "\x12\x0d" + version + "\x92\x00" + item))
	f.Add([]byte(start + "\x12\x07" + version + "\x10\x01"))
	f.Add([]byte(start + "\x12\x0c" + version + "\x12" + item + "\x12\x05" + version))
	f.Add([]byte(start + "\x12\x05" + version + "\x0a\x08\x12\x06Status"))

	f.Fuzz(func(t *testing.T, body []byte) {
		kind, want, wantErr := decodeAtOnce(body)
		got, err := decodeOneByOne(body)
		isSameService := func(a, b corev1.Service) bool { return reflect.DeepEqual(a, b) }
		switch {
		case err != nil:
		case wantErr != nil || kind != "ServiceList":
			t.Fatalf("a %q was accepted, of which Kubernetes says: %v", kind, wantErr)
		case got.ResourceVersion != want.ResourceVersion || got.Continue != want.Continue ||
			!slices.EqualFunc(got.Items, want.Items, isSameService):
			t.Fatalf("got %v, want %v", got, want)
		}
		if wantErr != nil || want.ResourceVersion == "" {
			return
		}
		again, err := decodeOneByOne(inEnvelope(t, "ServiceList", want))
		if err != nil || len(again.Items) != len(want.Items) {
			t.Errorf("as Kubernetes would send it, %v gives %v, %v", want, again, err)
		}
	})
}
