package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"gleaner/test/fixture"
	"gleaner/test/kubelet"
	"gleaner/test/s3server"
)

const (
	archivedJobs = 1000
	logBytes     = 64 << 10
	hugeLogBytes = 1 << 30
	nodeName     = "node"
)

// archive compares gleaner with a bare loop that makes the same reads and writes, and deletes the Jobs too.
func (b *bench) archive(ctx context.Context) error {
	server, stop, err := b.startSinkAndNode(ctx)
	if err != nil {
		return err
	}
	defer stop()
	var bare, own []float64
	for round := 0; round < rounds && err == nil; round++ {
		var bareRate, ownRate float64
		if bareRate, err = b.archiveWithLoop(ctx, server, fmt.Sprint("bare-", round)); err == nil {
			ownRate, _, err = b.archiveWithGleaner(ctx, server, fmt.Sprint("own-", round), archivedJobs, name)
		}
		bare, own = append(bare, bareRate), append(own, ownRate)
	}
	if err != nil {
		return err
	}
	ratio := median(own) / median(bare)
	b.report(fmt.Sprintf("Archiving %d workloads", archivedJobs), ratio >= 0.7, "%.2fx (%.0f/s; a bare loop %.0f/s)",
		ratio, median(own), median(bare))

	_, small, smallErr := b.archiveWithGleaner(ctx, server, "small", 1, name)
	_, huge, err := b.archiveWithGleaner(ctx, server, "huge", 1, func(int) string { return "huge" })
	b.report("Peak RSS with a log of 1 GiB, against one of 64 KiB", huge/small <= 1.5, "%.2fx (%.0f MiB; %.0f MiB)",
		huge/small, huge, small)
	return errors.Join(smallErr, err)
}

// startSinkAndNode starts a bucket, and a Node on which each Pod has a log of logBytes, except the one named huge.
func (b *bench) startSinkAndNode(ctx context.Context) (server *s3server.Server, stop func(), err error) {
	if server, err = s3server.Start(ctx, b.plane.Dir); err != nil {
		return nil, nil, err
	}
	chunk := strings.Repeat("epoch 1, loss 0\n", logBytes/16)
	stopNode, err := kubelet.Start(ctx, b.plane, nodeName, func(w http.ResponseWriter, r kubelet.Request) {
		if r.OnlyEnd {
			_, _ = io.WriteString(w, chunk[:160])
			return
		}
		for range map[bool]int{false: 1, true: hugeLogBytes / logBytes}[r.Pod == "huge"] {
			_, _ = io.WriteString(w, chunk)
		}
	})
	stop = func() {
		stopNode()
		server.Kill()
	}
	if err != nil {
		stop()
		return nil, nil, err
	}
	return server, stop, nil
}

// createFailed creates Jobs that failed at the given time, each with one Pod of the same name.
func (b *bench) createFailed(ctx context.Context, namespace string, n int, name func(int) string, at time.Time) error {
	return errors.Join(b.plane.Create(ctx, fixture.Namespace(namespace)), forEachParallel(ctx, n, func(i int) error {
		job := fixture.In(namespace, fixture.Failed(name(i), at))
		job.Spec.Template.Spec = podSpec
		if err := b.plane.Create(ctx, job); err != nil {
			return err
		}
		pod := podOnNode(job, name(i))
		pod.Status = failedAt(at)
		return b.plane.Create(ctx, pod)
	}))
}

func podOnNode(job *batchv1.Job, name string) *corev1.Pod {
	pod := fixture.In(job.Namespace, fixture.Owned(fixture.Pod(name, job.Name), job))
	pod.Spec = podSpec
	pod.Spec.NodeName = nodeName
	return pod
}

func failedAt(at time.Time) corev1.PodStatus {
	end := &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: metav1.NewTime(at)}
	return corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{
		Name: "main", State: corev1.ContainerState{Terminated: end},
	}}}
}

// archiveWithGleaner is timed from when gleaner's caches are filled to its last deletion.
func (b *bench) archiveWithGleaner(
	ctx context.Context, server *s3server.Server, namespace string, n int, name func(int) string,
) (rate, peak float64, err error) {
	if err := b.createFailed(ctx, namespace, n, name, longAgo); err != nil {
		return 0, 0, err
	}
	d, err := b.start(ctx, namespace+".db", server.Env, "-n", namespace, "--delete-rate=unlimited",
		"--archive=s3://"+s3server.Bucket)
	if err != nil {
		return 0, 0, err
	}
	defer d.Kill()
	if err := d.await(ctx, "gleaner_deletions_total", n); err != nil {
		return 0, 0, err
	}
	peak, err = peakMiB(d.Process)
	return float64(n) / d.logged("deleted")[n-1].Time.Sub(d.logged("the caches are filled")[0].Time).Seconds(), peak, err
}

func (b *bench) archiveWithLoop(
	ctx context.Context, server *s3server.Server, namespace string,
) (rate float64, err error) {
	if err := b.createFailed(ctx, namespace, archivedJobs, name, longAgo); err != nil {
		return 0, err
	}
	client, began := b.plane.Client, time.Now()
	_, err = metadata.NewForConfigOrDie(b.plane.Config).Resource(corev1.SchemeGroupVersion.WithResource("pods")).
		Namespace(namespace).List(ctx, metav1.ListOptions{})
	err = errors.Join(err, forEachParallel(ctx, archivedJobs, func(i int) error {
		folder := namespace + "/job/" + name(i) + "/uid/"
		put := func(file string, data []byte, err error) error {
			if err == nil {
				_, err = server.Client.PutObject(ctx, &s3.PutObjectInput{
					Bucket: new(s3server.Bucket), Key: new(folder + file), Body: bytes.NewReader(data),
				})
			}
			return err
		}
		_, err := server.Client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: new(s3server.Bucket), Prefix: &folder})
		job, jobErr := client.BatchV1().RESTClient().Get().Namespace(namespace).Resource("jobs").Name(name(i)).
			SetHeader("Accept", "application/json").DoRaw(ctx)
		pod, podErr := client.CoreV1().RESTClient().Get().Namespace(namespace).Resource("pods").Name(name(i)).
			SetHeader("Accept", "application/json").DoRaw(ctx)
		log, logErr := client.CoreV1().Pods(namespace).GetLogs(name(i), &corev1.PodLogOptions{}).DoRaw(ctx)
		_, endErr := client.CoreV1().Pods(namespace).
			GetLogs(name(i), &corev1.PodLogOptions{TailLines: new(int64(10))}).DoRaw(ctx)
		return errors.Join(err, endErr,
			put("manifest.json", job, jobErr), put("pods/pod/uid/manifest.json", pod, podErr),
			put("pods/pod/uid/main.0.log", log, logErr), put("pods/pod/uid/logs.json", []byte("{}"), nil),
			put("archive.json", []byte("{}"), nil),
			client.BatchV1().Jobs(namespace).Delete(ctx, name(i), metav1.DeleteOptions{
				PropagationPolicy: new(metav1.DeletePropagationBackground),
			}))
	}))
	return archivedJobs / time.Since(began).Seconds(), err
}
