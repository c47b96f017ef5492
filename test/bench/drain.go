package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/controlplane"
	"gleaner/test/fixture"
	"gleaner/test/process"
	"gleaner/test/proxy"
)

const (
	backlog       = 10_000
	unrelatedPods = 50_000
)

var longAgo = time.Now().AddDate(0, -1, 0)

// ttlController counts the requests that Kubernetes' TTL controller and garbage collector send
// to delete a finished Job.
func (b *bench) ttlController(ctx context.Context) error {
	const n = 200
	counter, err := proxy.Start(b.plane.Config)
	if err != nil {
		return err
	}
	defer counter.Stop()
	if err := errors.Join(
		b.createJobs(ctx, allIn("default"), n, longAgo, func(_ int, job *batchv1.Job) {
			job.Spec.TTLSecondsAfterFinished = new(int32(0))
		}),
		controlplane.WriteKubeconfig(b.plane.Kubeconfig, counter.Config),
		b.plane.StartControllers(ctx, controlplane.GarbageCollector, "ttl-after-finished-controller"),
	); err != nil {
		return err
	}
	err = process.Await(ctx, waitTimeout, func() error {
		left, err := b.plane.Client.BatchV1().Jobs("default").List(ctx, metav1.ListOptions{Limit: 1})
		if err == nil && len(left.Items) > 0 {
			return errors.New("the TTL controller left Jobs")
		}
		return err
	})
	time.Sleep(time.Second)
	sent := counter.Requests(func(r proxy.Request) bool { return r.Resource == "jobs" && r.Name != "" })
	printInfo("Requests for each Job: TTL controller and collector", fmt.Sprintf("%.2f", float64(len(sent))/n))
	// Stop the controller manager first, because the proxy cannot stop while it has open requests.
	b.plane.Stop()
	return err
}

const drainNamespace = "drain"

var background = metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}

func (b *bench) prepareDrain(ctx context.Context) error {
	err := b.plane.Create(ctx, fixture.Namespace(drainNamespace))
	return errors.Join(err, b.createBystanders(ctx, allIn(drainNamespace), backlog))
}

func (b *bench) jobDrain(ctx context.Context) error {
	if err := b.prepareDrain(ctx); err != nil {
		return err
	}
	client := b.client()
	return b.drain(ctx, "Job", 0.9, 1.05,
		func(forGleaner bool) error {
			err := b.createJobs(ctx, allIn(drainNamespace), backlog, longAgo, nil)
			if forGleaner {
				// No garbage collector runs, so the Pods of the last backlog are still there.
				pods := client.CoreV1().Pods(drainNamespace)
				err = errors.Join(err, pods.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}),
					b.createPodsOfJobs(ctx))
			}
			return err
		},
		func(i int) error { return client.BatchV1().Jobs(drainNamespace).Delete(ctx, name(i), background) })
}

func (b *bench) serviceDrain(ctx context.Context) error {
	err := errors.Join(b.prepareDrain(ctx), b.createPodsOfOtherJobs(ctx, allIn(drainNamespace), unrelatedPods))
	if err != nil {
		return err
	}
	services := b.client().CoreV1().Services(drainNamespace)
	if err := b.drain(ctx, "Service", 0.5, 2.05,
		func(bool) error { return b.createServices(ctx, allIn(drainNamespace), backlog, false) },
		func(i int) error { return services.Delete(ctx, orphanName(i), background) },
	); err != nil {
		return err
	}
	return b.serviceLateness(ctx, drainNamespace)
}

// drain compares gleaner's delete rate with that of a plain loop of DELETE requests. They
// take turns, each on a fresh backlog, and are timed from their first deletion to their last.
func (b *bench) drain(
	ctx context.Context, kind string, minRatio, maxRequests float64,
	populate func(forGleaner bool) error, bareDelete func(int) error,
) error {
	var bare, own, requests []float64
	for round := range rounds {
		err := populate(false)
		began := time.Now()
		err = errors.Join(err, forEachParallel(ctx, backlog, bareDelete))
		bare = append(bare, backlog/time.Since(began).Seconds())
		if err := errors.Join(err, populate(true)); err != nil {
			return err
		}
		rate, sent, err := b.drainWithGleaner(ctx, fmt.Sprint(kind, round, ".db"))
		if err != nil {
			return err
		}
		own, requests = append(own, rate), append(requests, sent/backlog)
	}
	ratio := median(own) / median(bare)
	b.report(fmt.Sprintf("Unpaced drain of %d %ss", backlog, kind), ratio >= minRatio,
		"%.2fx (%.0f a second; a bare loop %.0f)", ratio, own, bare)
	b.report("Requests for each "+kind, median(requests) <= maxRequests, "%.3f", median(requests))
	return nil
}

func (b *bench) drainWithGleaner(ctx context.Context, store string) (rate, requests float64, err error) {
	d, err := b.start(ctx, store, nil, "--delete-rate=unlimited", "--orphan-grace=2s")
	if err != nil {
		return 0, 0, err
	}
	defer d.Kill()
	// The times come from the log. Fifty scrapes a second would take a tenth of gleaner's CPU time.
	d.pause = time.Second
	if err := d.await(ctx, "gleaner_deletions_total", backlog); err != nil {
		return 0, 0, err
	}
	deletions := d.logged("deleted")
	return backlog / deletions[len(deletions)-1].Time.Sub(deletions[0].Time).Seconds(),
		d.metric(ctx, "rest_client_requests_total"), nil
}
