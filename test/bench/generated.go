package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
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
	slice, sliceErr := client.DiscoveryV1().EndpointSlices("batch").
		Get(ctx, orphanName(0)+sliceSuffix, metav1.GetOptions{})
	pod, podErr := client.CoreV1().Pods("batch").Get(ctx, name(0)+podSuffix, metav1.GetOptions{})
	configMap, configMapErr := client.CoreV1().ConfigMaps("batch").Get(ctx, name(0), metav1.GetOptions{})
	secret, secretErr := client.CoreV1().Secrets("batch").Get(ctx, name(0), metav1.GetOptions{})
	if err := errors.Join(jobErr, serviceErr, sliceErr, podErr, configMapErr, secretErr); err != nil {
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
	const jobs, services, slices, pods, configMaps, secrets, others = 1, 2, 3, 4, 5, 6, 7
	none := func(example fixture.Object) standin.Resource {
		return copies(0, name, func(int) fixture.Object { return example.DeepCopyObject().(fixture.Object) }, others)
	}
	// The copies are shallow, because the server only reads them.
	namespaces := []string{"batch", "kube-system"}
	return standin.Start(map[string]standin.Resource{
		"jobs": copies(n/5, name, func(int) fixture.Object { return new(*job) }, jobs),
		"services": copies(n*2/5, orphanName, func(i int) fixture.Object {
			return fixture.Changed(new(*service), func(s *corev1.Service) {
				s.Spec.Selector = map[string]string{"job-name": orphanName(i)}
			})
		}, services),
		"endpointslices": copies(n*2/5, func(i int) string { return orphanName(i) + sliceSuffix },
			func(i int) fixture.Object {
				o := fixture.Labelled(new(*slice), "kubernetes.io/service-name", orphanName(i))
				o.OwnerReferences = []metav1.OwnerReference{
					{APIVersion: "v1", Kind: "Service", Name: orphanName(i), UID: uid(services, i)},
				}
				return o
			}, slices),
		"namespaces": copies(len(namespaces), func(i int) string { return namespaces[i] }, func(int) fixture.Object {
			return &corev1.Namespace{}
		}, others),
		"pods": copies(n/5, func(i int) string { return name(i) + podSuffix }, func(i int) fixture.Object {
			o, jobUID := new(*pod), uid(jobs, i)
			o.Labels = map[string]string{
				"job-name": name(i), batchv1.JobNameLabel: name(i), "controller-uid": string(jobUID),
				batchv1.ControllerUidLabel: string(jobUID),
			}
			o.OwnerReferences = []metav1.OwnerReference{
				{APIVersion: "batch/v1", Kind: "Job", Name: name(i), UID: jobUID, Controller: new(true)},
			}
			return o
		}, pods),
		"configmaps":             copies(n/5, name, func(int) fixture.Object { return new(*configMap) }, configMaps),
		"secrets":                copies(n/5, name, func(int) fixture.Object { return new(*secret) }, secrets),
		"persistentvolumeclaims": none(&corev1.PersistentVolumeClaim{}),
		"persistentvolumes":      none(&corev1.PersistentVolume{}),
		"serviceaccounts":        none(&corev1.ServiceAccount{}),
		"ingresses":              none(&networkingv1.Ingress{}),
		"cronjobs":               none(&batchv1.CronJob{}),
		"deployments":            none(&appsv1.Deployment{}),
		"statefulsets":           none(&appsv1.StatefulSet{}),
		"daemonsets":             none(&appsv1.DaemonSet{}),
	}), nil
}
