package main

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"gleaner/test/fixture"
)

// This file stands in for the kubelet and the Job controller, which write the status of a failed Pod and of its Job.

const (
	failuresPerSecond = 10
	// podsOfAShape makes the three shapes together last for a minute.
	podsOfAShape   = 20 * failuresPerSecond
	attemptsOfAJob = 4
	podsOfLargeJob = 1000
)

type jobShape string

const (
	retrying    jobShape = "Jobs that retry"
	failsAtOnce jobShape = "Jobs that fail at once"
	oneLargeJob jobShape = "one large Job"
)

var jobShapes = []jobShape{retrying, failsAtOnce, oneLargeJob}

type runningJob struct {
	*batchv1.Job
	// mu keeps the writes in order, because the API server refuses a count of failed Pods that goes down.
	mu sync.Mutex
}

// failure is the end of one Pod.
type failure struct {
	shape jobShape
	job   *runningJob
	pod   *corev1.Pod
	// at is when the write of the Pod's end was sent.
	at time.Time
}

func (f *failure) logKey() string {
	return fmt.Sprintf("%s/job/%s/%s/pods/%s/%s/main.0.log", f.job.Namespace, f.job.Name, f.job.UID, f.pod.Name, f.pod.UID)
}

// prepareFailures creates running Jobs and Pods, and returns the Pods that are to fail, with the shapes in turn.
func (b *bench) prepareFailures(ctx context.Context, namespace string) ([]*failure, error) {
	var failures []*failure
	var pods []*corev1.Pod
	jobs := map[string]*runningJob{}
	for i := range podsOfAShape {
		names := map[jobShape]string{
			retrying: fmt.Sprint("retries-", i%(podsOfAShape/attemptsOfAJob)), failsAtOnce: fmt.Sprint("fails-", i),
			oneLargeJob: "large",
		}
		for _, shape := range jobShapes {
			name := names[shape]
			if jobs[name] == nil {
				jobs[name] = &runningJob{Job: fixture.In(namespace, fixture.Job(name))}
				jobs[name].Spec.Template.Spec = podSpec
				if err := b.plane.Create(ctx, jobs[name].Job); err != nil {
					return nil, err
				}
			}
			pod := podOnNode(jobs[name].Job, fmt.Sprint(name, "-", i))
			failures, pods = append(failures, &failure{shape: shape, job: jobs[name], pod: pod}), append(pods, pod)
		}
	}
	for i := podsOfAShape; i < podsOfLargeJob; i++ {
		pods = append(pods, podOnNode(jobs["large"].Job, fmt.Sprint("large-", i)))
	}
	return failures, forEachParallel(ctx, len(pods), func(i int) error {
		pods[i].Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{
			Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		}}}
		return b.plane.Create(ctx, pods[i])
	})
}

// failInTurn waits for no write before the next, so that a slow API server does not lower the rate.
func (b *bench) failInTurn(ctx context.Context, failures []*failure) error {
	group, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for i := 0; i < len(failures) && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / failuresPerSecond)))
		group.Go(func() error { return b.fail(ctx, failures[i]) })
	}
	return group.Wait()
}

func (b *bench) fail(ctx context.Context, f *failure) error {
	f.at = time.Now()
	if err := b.patchStatus(ctx, f.pod, failedAt(f.at)); err != nil {
		return err
	}
	f.job.mu.Lock()
	defer f.job.mu.Unlock()
	if f.shape == failsAtOnce {
		f.job.Status = fixture.Failed(f.job.Name, time.Now()).Status
	}
	f.job.Status.Failed++
	return b.patchStatus(ctx, f.job.Job, f.job.Status)
}

func (b *bench) patchStatus(ctx context.Context, o fixture.Object, status any) error {
	patch, err := json.Marshal(map[string]any{"status": status})
	if err != nil {
		return err
	}
	return b.plane.Patch(ctx, o, string(patch), "status")
}
