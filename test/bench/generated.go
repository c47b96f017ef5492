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

// mix says how many objects the stand-in serves. leftovers are Jobs, Services and slices, in the shares of populate.
// bystanders counts the ConfigMaps, and again the Secrets.
type mix struct{ leftovers, podsOfJobs, runningPods, bystanders int }

// asPopulated is what populate creates.
func asPopulated(n int) mix { return mix{n, n / 5, n / 5, n / 5} }

// startStandIn serves copies of the first objects that populate has created on the real server, so they have a real
// server's defaults and managed fields.
func (b *bench) startStandIn(ctx context.Context, m mix) (*standin.Server, error) {
	client, in, n := b.client(), spreadOver(manyNamespaces), m.leftovers
	core, none := client.CoreV1(), metav1.GetOptions{}
	job, jobErr := client.BatchV1().Jobs(in(0)).Get(ctx, name(0), none)
	service, serviceErr := core.Services(in(0)).Get(ctx, orphanName(0), none)
	slice, sliceErr := client.DiscoveryV1().EndpointSlices(in(0)).Get(ctx, orphanName(0)+sliceSuffix, none)
	pod, podErr := core.Pods(in(0)).Get(ctx, name(0)+podSuffix, none)
	replica, replicaErr := core.Pods(in(0)).Get(ctx, replicaName(0), none)
	deployment, deploymentErr := client.AppsV1().Deployments(in(0)).Get(ctx, deploymentName(0), none)
	configMap, configMapErr := core.ConfigMaps(in(0)).Get(ctx, name(0), none)
	secret, secretErr := core.Secrets(in(0)).Get(ctx, name(0), none)
	err := errors.Join(jobErr, serviceErr, sliceErr, podErr, replicaErr, deploymentErr, configMapErr, secretErr)
	if err != nil {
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
	empty := func(example fixture.Object) standin.Resource {
		return copies(0, name, func(int) fixture.Object { return example.DeepCopyObject().(fixture.Object) }, others)
	}
	// The copies are shallow, because the server only reads them.
	namespaceName := func(i int) string {
		if i == manyNamespaces {
			return "kube-system"
		}
		return in(i)
	}
	podName := func(i int) string {
		if i >= m.podsOfJobs {
			return replicaName(i - m.podsOfJobs)
		}
		return name(i) + podSuffix
	}
	return standin.Start(map[string]standin.Resource{
		"jobs": copies(n/5, name, func(i int) fixture.Object { return fixture.In(in(i), new(*job)) }, jobs),
		"services": copies(n*2/5, orphanName, func(i int) fixture.Object {
			return fixture.Changed(fixture.In(in(i), new(*service)), func(s *corev1.Service) {
				s.Spec.Selector = map[string]string{"job-name": orphanName(i)}
			})
		}, services),
		"endpointslices": copies(n*2/5, func(i int) string { return orphanName(i) + sliceSuffix },
			func(i int) fixture.Object {
				o := fixture.Labelled(fixture.In(in(i), new(*slice)), "kubernetes.io/service-name", orphanName(i))
				o.OwnerReferences = []metav1.OwnerReference{
					{APIVersion: "v1", Kind: "Service", Name: orphanName(i), UID: uid(services, i)},
				}
				return o
			}, slices),
		"namespaces": copies(manyNamespaces+1, namespaceName, func(int) fixture.Object {
			return &corev1.Namespace{}
		}, others),
		"pods": copies(m.podsOfJobs+m.runningPods, podName, func(i int) fixture.Object {
			if i -= m.podsOfJobs; i >= 0 {
				return fixture.In(in(i/replicas), asReplica(new(*replica), i))
			}
			i += m.podsOfJobs
			o, jobUID := fixture.In(in(i), new(*pod)), uid(jobs, i)
			o.Labels = map[string]string{
				"job-name": name(i), batchv1.JobNameLabel: name(i), "controller-uid": string(jobUID),
				batchv1.ControllerUidLabel: string(jobUID),
			}
			o.OwnerReferences = []metav1.OwnerReference{
				{APIVersion: "batch/v1", Kind: "Job", Name: name(i), UID: jobUID, Controller: new(true)},
			}
			return o
		}, pods),
		"deployments": copies(m.runningPods/replicas, deploymentName, func(i int) fixture.Object {
			o := fixture.In(in(i), new(*deployment))
			o.Spec.Template.Labels = map[string]string{"app": deploymentName(i)}
			return o
		}, others),
		"configmaps": copies(m.bystanders, name, func(i int) fixture.Object {
			return fixture.In(in(i), new(*configMap))
		}, configMaps),
		"secrets": copies(m.bystanders, name, func(i int) fixture.Object {
			return fixture.In(in(i), new(*secret))
		}, secrets),
		"persistentvolumeclaims": empty(&corev1.PersistentVolumeClaim{}),
		"persistentvolumes":      empty(&corev1.PersistentVolume{}),
		"serviceaccounts":        empty(&corev1.ServiceAccount{}),
		"ingresses":              empty(&networkingv1.Ingress{}),
		"cronjobs":               empty(&batchv1.CronJob{}),
		"statefulsets":           empty(&appsv1.StatefulSet{}),
		"daemonsets":             empty(&appsv1.DaemonSet{}),
	}), nil
}
