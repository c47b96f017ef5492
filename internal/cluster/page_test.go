package cluster

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"gleaner/internal/kinds"
	"gleaner/test/fixture"
)

func TestOnlyAWholeListOfTheRightKindIsDecoded(t *testing.T) {
	want := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "next"},
		Items: []corev1.Pod{*fixture.Pod("a", "x"), *fixture.Pod("b", "y")}}
	body, err := runtime.Encode(scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme),
		corev1.SchemeGroupVersion), want)
	if err != nil {
		t.Fatal(err)
	}
	decode := func(kind *kinds.Kind, body []byte) (got *corev1.PodList, err error) {
		got = &corev1.PodList{}
		got.ListMeta, err = Query{Kind: kind}.decodePage(body, func(metav1.ListMeta) {}, func(o runtime.Object) error {
			if pod, ok := o.(*corev1.Pod); ok {
				got.Items = append(got.Items, *pod)
			}
			return nil
		})
		return got, err
	}
	for length := range len(body) + 1 {
		if got, err := decode(kinds.Pod, body[:length]); (err == nil || length == len(body)) && cmp.Diff(want, got) != "" {
			t.Fatalf("the first %d of %d bytes give %v, %v", length, len(body), got, err)
		}
	}
	if _, err := decode(kinds.ConfigMap, body); err == nil {
		t.Error("a list of Pods was taken for a list of metadata")
	}
}
