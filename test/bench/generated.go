package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/test/fixture"
	"gleaner/test/standin"
)

// startStandIn serves what populate would create in the namespace batch. Its objects are copies of
// the first ones in that namespace of the real server, so they have a real server's defaults and managed fields.
func (b *bench) startStandIn(ctx context.Context, n int) (*standin.Server, error) {
	client := b.client()
	job, jobErr := client.BatchV1().Jobs("batch").Get(ctx, name(0), metav1.GetOptions{})
	service, serviceErr := client.CoreV1().Services("batch").Get(ctx, orphanName(0), metav1.GetOptions{})
	slice, sliceErr := client.DiscoveryV1().EndpointSlices("batch").Get(ctx, orphanName(0)+sliceSuffix, metav1.GetOptions{})
	if err := errors.Join(jobErr, serviceErr, sliceErr); err != nil {
		return nil, err
	}
	uid := func(kind, i int) types.UID { return types.UID(fmt.Sprintf("%08x-0000-4000-8000-%012x", i, kind)) }
	copies := func(count int, nameOf func(int) string, build func(i int) fixture.Object, kind int) standin.Resource {
		numbers := make(map[string]int, count)
		for i := range count {
			numbers[nameOf(i)] = i
		}
		return standin.Resource{
			Count: count,
			Generate: func(i int) fixture.Object {
				o := build(i)
				o.SetName(nameOf(i))
				o.SetUID(uid(kind, i))
				o.SetResourceVersion(strconv.Itoa(1_000_000 + i))
				return o
			},
			Number: func(name string) (int, bool) {
				i, found := numbers[name]
				return i, found
			},
		}
	}
	const jobs, services, slices, others = 1, 2, 3, 4
	// The copies are shallow, because the server only reads them.
	namespaces := []string{"batch", "kube-system"}
	return standin.Start(map[string]standin.Resource{
		"jobs": copies(n/5, name, func(int) fixture.Object { return new(*job) }, jobs),
		"services": copies(n*2/5, orphanName, func(i int) fixture.Object {
			return fixture.Changed(new(*service), func(s *corev1.Service) { s.Spec.Selector = map[string]string{"job-name": orphanName(i)} })
		}, services),
		"endpointslices": copies(n*2/5, func(i int) string { return orphanName(i) + sliceSuffix }, func(i int) fixture.Object {
			o := fixture.Labelled(new(*slice), "kubernetes.io/service-name", orphanName(i))
			o.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: orphanName(i), UID: uid(services, i)}}
			return o
		}, slices),
		"namespaces":             copies(len(namespaces), func(i int) string { return namespaces[i] }, func(int) fixture.Object { return &corev1.Namespace{} }, others),
		"pods":                   copies(0, name, func(int) fixture.Object { return &corev1.Pod{} }, others),
		"persistentvolumeclaims": copies(0, name, func(int) fixture.Object { return &corev1.PersistentVolumeClaim{} }, others),
	}), nil
}
