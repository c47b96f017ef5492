package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/controlplane"
	f "gleaner/test/fixture"
	"gleaner/test/process"
)

const (
	namespace = "pipelines"
	// collected is shown as the reason for an object that Kubernetes' garbage collector deleted.
	collected = "(with its owner)"
)

// demoObject is an object that the demo creates, together with its expected outcome.
type demoObject struct {
	object       f.Object
	goes, orphan bool
	reason       string
	description  string
}

// createObjects creates leftovers that gleaner must delete, and similar objects that it must keep.
func (d *demo) createObjects(ctx context.Context) error {
	err := d.plane.Create(ctx, f.Namespace(namespace))
	for _, system := range []f.System{f.JobSet, f.Workflow, f.PipelineRun, f.DaskJob} {
		_, installErr := d.plane.Install(ctx, system)
		err = errors.Join(err, installErr)
	}
	add := func(p demoObject) f.Object {
		err = errors.Join(err, d.plane.Create(ctx, f.In(cmp.Or(p.object.GetNamespace(), namespace), p.object)))
		d.objects = append(d.objects, p)
		return p.object
	}
	goes := func(o f.Object, reason, description string) f.Object {
		return add(demoObject{object: o, goes: true, reason: reason, description: description})
	}
	goesAfterGrace := func(o f.Object, reason, description string) {
		add(demoObject{object: o, goes: true, orphan: true, reason: reason, description: description})
	}
	stays := func(o f.Object, reason, description string) f.Object {
		return add(demoObject{object: o, reason: reason, description: description})
	}
	// The extra hour keeps a rounded age the same on every run.
	daysAgo := func(n int) time.Time { return time.Now().Add(-time.Duration(24*n+1) * time.Hour) }

	train := goes(f.Succeeded("train", daysAgo(3)), "succeeded", "succeeded three days ago")
	goes(f.Owned(f.FinishedPod("train-0", "train", daysAgo(3)), train), collected, "that Job's Pod")
	goesAfterGrace(f.Service("train"), "job-gone", "that Job's headless Service, which has no owner")
	goes(f.Failed("import", daysAgo(10)), "failed", "failed ten days ago")
	sweep := goes(f.JobSet.Ended("sweep", "Completed", daysAgo(3)), "succeeded", "a JobSet that completed three days ago")
	goes(f.Owned(f.Succeeded("sweep-workers-0", daysAgo(3)), sweep), collected, "that JobSet's Job")
	goes(f.Argo("etl", "Succeeded", daysAgo(3)), "succeeded", "an Argo Workflow that succeeded three days ago")
	goes(f.PipelineRun.Tekton("build", "False", daysAgo(10)), "failed", "a Tekton PipelineRun that failed ten days ago")
	goesAfterGrace(f.Service("leaked"), "job-gone", "left by a Job that was deleted long ago")
	goesAfterGrace(f.Slice("stray-x7k2p", "stray"), "service-gone", "an EndpointSlice with no Service")

	stays(f.IndexedJob("running", "running"), "unfinished", "still running")
	stays(f.Service("running"), "job-exists", "the running Job's Service")
	tune := stays(f.JobSet.New("tune"), "unfinished", "a JobSet that is still running")
	stays(f.Owned(f.Succeeded("tune-workers-0", daysAgo(3)), tune), "owned", "finished, but its JobSet would run it again")
	stays(f.Labelled(f.Argo("report", "Succeeded", daysAgo(3)), "workflows.argoproj.io/workflow-archiving-status",
		"Pending"), "held", "a Workflow that Argo has not archived yet")
	stays(f.Held(f.PipelineRun.Tekton("release", "True", daysAgo(3)), "results.tekton.dev/pipelinerun"), "held",
		"a PipelineRun that Tekton Results has not stored yet")
	err = errors.Join(err, d.plane.Create(ctx, f.In(namespace, f.Dask("analysis", "Successful", daysAgo(3)))))
	stays(f.Failed("export", daysAgo(2)), "failed", "failed two days ago; failed Jobs are kept for seven days")
	stays(f.Annotated(f.Succeeded("migrate", daysAgo(30)), "argocd.argoproj.io/tracking-id",
		"shop:batch/Job:pipelines/migrate"), "managed", "Argo CD would run it again")
	stays(f.Annotated(f.Succeeded("baseline", daysAgo(30)), "gleaner/keep", "true"), "keep-mark",
		"annotated gleaner/keep=true")
	download := stays(f.Succeeded("download", daysAgo(30)), "dependent-in-use", "it owns a claim that a Deployment mounts")
	model := f.In(namespace, f.Owned(f.Claim("model"), download))
	err = errors.Join(err, d.plane.Create(ctx, model),
		d.plane.Create(ctx, f.In(namespace, f.UserOf(model, f.Deployment("inference")))))
	tenant := f.Annotated(f.Namespace("research"), "gleaner/succeeded-ttl", "30d")
	err = errors.Join(err, d.plane.Create(ctx, tenant))
	stays(f.In(tenant.Name, f.Succeeded("paper", daysAgo(3))), "succeeded", "its Namespace sets a TTL of thirty days")
	scratch := f.In(tenant.Name, f.Claim("scratch"))
	scratch.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse("500Gi")
	err = errors.Join(err, d.plane.Create(ctx, scratch))
	stays(f.Selecting("postgres", "app", "postgres"), "no-job-link", "headless, but does not select a Job")
	held := stays(f.Held(f.Slice("held-9fq4d", "held", "10.1.0.7"), "example.com/hold"), "terminating",
		"terminating, but blocked by a finalizer")
	err = errors.Join(err, d.plane.Delete(ctx, held),
		d.plane.StartControllers(ctx, controlplane.GarbageCollector, controlplane.EndpointSlices))
	if err != nil {
		return err
	}
	return process.Await(ctx, waitTimeout, func() error {
		for _, service := range []string{"train", "running", "postgres", "leaked"} {
			slices, err := d.plane.Client.DiscoveryV1().EndpointSlices(namespace).List(ctx, metav1.ListOptions{
				LabelSelector: "kubernetes.io/service-name=" + service,
			})
			if err != nil || len(slices.Items) == 0 {
				return errors.Join(err, fmt.Errorf("the Service %s has no slice", service))
			}
			if service == "leaked" {
				d.objects = append(d.objects, demoObject{
					object: &slices.Items[0], goes: true, orphan: true, reason: collected, description: "the leaked Service's slice",
				})
			}
		}
		return nil
	})
}
