package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"gleaner/test/fixture"
)

const (
	concurrency = 16
	sliceSuffix = "-x7k2p"
)

// podSpec is a Pod spec of the size that a pipeline launcher typically creates.
var podSpec = fixture.Using(fixture.Pod("", ""), `{
  serviceAccountName: pipeline-runner, nodeSelector: {pool: batch},
  tolerations: [{key: batch, operator: Exists, effect: NoSchedule}],
  volumes: [{name: config, configMap: {name: pipeline-config}}, {name: scratch, emptyDir: {}},
    {name: credentials, secret: {secretName: object-store}}],
  containers: [{name: main, image: "example.invalid/pipelines/trainer:2030.01.01-a1b2c3d4",
    command: [python, -m, trainer.main],
    args: [--input=/scratch/inputs/dataset, --output=/scratch/outputs/model, --epochs=10, --batch-size=256],
    env: [{name: PIPELINE, value: nightly-training},
      {name: BUCKET, value: "s3://artifacts/pipelines/nightly-training"}, {name: LOG_LEVEL, value: info},
      {name: OMP_NUM_THREADS, value: "4"}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
      {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}],
    resources: {requests: {cpu: "2", memory: 4Gi}, limits: {memory: 8Gi}},
    volumeMounts: [{name: config, mountPath: /etc/pipeline}, {name: scratch, mountPath: /scratch},
      {name: credentials, mountPath: /var/run/credentials}]}]}`).Spec

// name returns the i-th object name. The names are as long and as randomly ordered as those that
// Tangle, a pipeline system, generates.
func name(i int) string { return fmt.Sprintf("tangle-ce-%020x", uint64(i+1)*0x9e3779b97f4a7c15) }

// forEachParallel calls f for each i from 0 to n-1, on concurrency goroutines.
func forEachParallel(ctx context.Context, n int, f func(i int) error) error {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range concurrency {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := f(i); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// client returns a client that uses protobuf, as gleaner does.
func (b *bench) client() kubernetes.Interface {
	config := *b.plane.Config
	config.ContentType = runtime.ContentTypeProtobuf
	return kubernetes.NewForConfigOrDie(&config)
}

// placement gives the namespace of the i-th object of a kind.
type placement func(i int) string

func allIn(namespace string) placement { return func(int) string { return namespace } }

func spreadOver(namespaces int) placement {
	return func(i int) string { return fmt.Sprintf("team-%04d", i%namespaces) }
}

func (b *bench) createJobs(
	ctx context.Context, in placement, n int, finished time.Time, change func(int, *batchv1.Job),
) error {
	client := b.client()
	return forEachParallel(ctx, n, func(i int) error {
		jobs := client.BatchV1().Jobs(in(i))
		job := fixture.Labelled(fixture.Succeeded(name(i), finished), "pipeline", "nightly-training")
		job.UID, job.Spec.Template.Spec = "", podSpec
		if change != nil {
			change(i, job)
		}
		created, err := jobs.Create(ctx, job, metav1.CreateOptions{})
		if err == nil {
			created.Status = job.Status
			_, err = jobs.UpdateStatus(ctx, created, metav1.UpdateOptions{})
		}
		return err
	})
}

func createPod(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) error {
	pods := client.CoreV1().Pods(pod.Namespace)
	created, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	if err == nil {
		pod.Status.QOSClass = created.Status.QOSClass
		created.Status = pod.Status
		_, err = pods.UpdateStatus(ctx, created, metav1.UpdateOptions{})
	}
	return err
}

const podSuffix = "-0-q9w4z"

// createPodsOfJobs gives each Job a finished Pod, with the labels that the Job controller would set.
func (b *bench) createPodsOfJobs(ctx context.Context) error {
	client := b.client()
	jobs, err := client.BatchV1().Jobs("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	return forEachParallel(ctx, len(jobs.Items), func(i int) error {
		job := &jobs.Items[i]
		pod := fixture.Owned(fixture.FinishedPod(job.Name+podSuffix, job.Name, job.Status.CompletionTime.Time), job)
		pod.Namespace, pod.Labels, pod.Spec = job.Namespace, job.Spec.Template.Labels, podSpec
		return createPod(ctx, client, pod)
	})
}

// createBystanders creates n ConfigMaps and n Secrets that have no owner and no mark, so that gleaner
// has no use for them.
func (b *bench) createBystanders(ctx context.Context, in placement, n int) error {
	core := b.client().CoreV1()
	return forEachParallel(ctx, n, func(i int) error {
		_, configMapErr := core.ConfigMaps(in(i)).Create(ctx, fixture.ConfigMap(name(i)), metav1.CreateOptions{})
		_, secretErr := core.Secrets(in(i)).Create(ctx, fixture.Secret(name(i)), metav1.CreateOptions{})
		return errors.Join(configMapErr, secretErr)
	})
}

// orphanName returns the name of the i-th Service. No Job has the same name, so the Service is an orphan.
func orphanName(i int) string { return name(1_000_000 + i) }

func (b *bench) createServices(ctx context.Context, in placement, n int, withSlices bool) error {
	client := b.client()
	return forEachParallel(ctx, n, func(i int) error {
		service, err := client.CoreV1().Services(in(i)).Create(ctx, fixture.Service(orphanName(i)), metav1.CreateOptions{})
		if err == nil && withSlices {
			_, err = client.DiscoveryV1().EndpointSlices(in(i)).
				Create(ctx, fixture.Owned(fixture.Slice(service.Name+sliceSuffix, service.Name), service), metav1.CreateOptions{})
		}
		return err
	})
}

const replicas = 10

func deploymentName(i int) string { return fmt.Sprintf("checkout-%06d", i) }

func replicaName(i int) string {
	return fmt.Sprintf("%s-7c9d8f6b54-%05d", deploymentName(i/replicas), i%replicas)
}

// asReplica makes a Pod the i-th of all Deployments' Pods. Its ReplicaSet does not exist, because gleaner reads none.
func asReplica(pod *corev1.Pod, i int) *corev1.Pod {
	deployment := deploymentName(i / replicas)
	pod.Name = replicaName(i)
	pod.Labels = map[string]string{"app": deployment, "tier": "web", "pod-template-hash": fmt.Sprintf("%010x", i/replicas)}
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "apps/v1", Kind: "ReplicaSet", Name: deployment + "-7c9d8f6b54", Controller: new(true),
		UID: types.UID(fmt.Sprintf("%08x-0000-4000-8000-000000000000", i/replicas)),
	}}
	return pod
}

func runningPod() *corev1.Pod {
	pod := fixture.StartedPod("", longAgo)
	pod.UID, pod.Spec = "", podSpec
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: "main", Ready: true, Image: podSpec.Containers[0].Image,
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *pod.Status.StartTime}},
	}}
	for _, condition := range []corev1.PodConditionType{
		corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady,
	} {
		pod.Status.Conditions = append(pod.Status.Conditions,
			corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: *pod.Status.StartTime})
	}
	return pod
}

// createDeployments creates as many as it takes to have the given number of running Pods.
func (b *bench) createDeployments(ctx context.Context, in placement, pods int) error {
	client := b.client()
	return forEachParallel(ctx, pods, func(i int) error {
		namespace := in(i / replicas)
		if i%replicas == 0 {
			deployment := fixture.Deployment(deploymentName(i / replicas))
			deployment.Spec.Template.Spec = podSpec
			deployment.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyAlways
			if _, err := client.AppsV1().Deployments(namespace).Create(ctx, deployment, metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		return createPod(ctx, client, fixture.In(namespace, asReplica(runningPod(), i)))
	})
}

// createPodsOfOtherJobs creates running Pods that have the label key by which the Services select.
func (b *bench) createPodsOfOtherJobs(ctx context.Context, in placement, n int) error {
	client := b.client()
	return forEachParallel(ctx, n, func(i int) error {
		pod := fixture.In(in(i), runningPod())
		pod.Name = name(2_000_000 + i)
		return createPod(ctx, client, fixture.Labelled(pod, "job-name", pod.Name))
	})
}
