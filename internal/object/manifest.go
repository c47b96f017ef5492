package object

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxPacked is the most bytes that a cache spends on a manifest. A leaked Service takes about 150.
const maxPacked = 256

// pack keeps a small Service's manifest in the cache. No rule reads the manifest, but it must be
// stored before the DELETE, and fetching it then would make three requests of two.
func (o *Object) pack(service *corev1.Service) {
	small := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Labels: service.Labels, Annotations: service.Annotations}, Spec: service.Spec}
	if small.Size() > maxPacked {
		return
	}
	if data, err := small.Marshal(); err == nil {
		o.packed = string(data)
	}
}

// Manifest returns the object as JSON, or nil if the cache does not hold its manifest.
func (o *Object) Manifest() ([]byte, error) {
	if o.packed == "" {
		return nil, nil
	}
	service := &corev1.Service{}
	if err := service.Unmarshal([]byte(o.packed)); err != nil {
		return nil, err
	}
	service.APIVersion, service.Kind, service.Namespace, service.Name = o.Kind.APIVersion(), o.Kind.Kind, o.Namespace, o.Name
	return json.Marshal(service)
}
