package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"gleaner/test/fixture"
	"gleaner/test/process"
)

// fill adds n objects: a fifth finished Jobs, two fifths orphaned Services, and their slices. So three fifths are pending.
func (b *bench) fill(ctx context.Context, namespace string, n int) error {
	return errors.Join(
		b.plane.Create(ctx, fixture.Namespace(namespace)),
		b.createJobs(ctx, namespace, n/5, time.Now(), nil),
		b.createServices(ctx, namespace, n*2/5, true))
}

func streaming(on bool) []string { return []string{fmt.Sprint("KUBE_FEATURE_WatchListClient=", on)} }

func (b *bench) scale(ctx context.Context) error {
	const small, large = 10_000, 100_000
	if err := b.fill(ctx, "first", small); err != nil {
		return err
	}
	before, err := b.costs(ctx, small, true)
	if err := errors.Join(err, b.fill(ctx, "second", large-small)); err != nil {
		return err
	}
	for _, on := range []bool{false, true} {
		plain, plainErr := b.plainPeak(ctx, on)
		after, err := b.costs(ctx, large, on)
		if err := errors.Join(plainErr, err); err != nil {
			return err
		}
		peak := after["memory, MiB"]
		b.report(fmt.Sprint("Peak RSS, streaming lists ", on), peak/plain <= 0.35 && peak < 256, "%.2fx (%.0f MiB; plain informers %.0f MiB)", peak/plain, peak, plain)
		if !on {
			continue
		}
		b.report("/healthz after the start", after["/healthz, s"] <= 1, "%.3f s", after["/healthz, s"])
		for _, what := range []string{"start-up, s", "plan, s", "pending, s", "scrape, s", "memory, MiB", "store, MiB"} {
			// Two single timings differ by more than their work does, so a fifth is allowed for noise.
			growth := after[what] / before[what]
			b.report("Growth from 10,000 to 100,000: "+what, growth <= 1.2*large/small, "%.1fx (%.3f to %.3f)", growth, before[what], after[what])
		}
	}
	if err := b.jobLateness(ctx, large); err != nil || !*hold {
		return err
	}
	fmt.Println("Holding", b.plane.Kubeconfig, "until Ctrl-C")
	<-ctx.Done()
	return nil
}

// costs starts gleaner twice, on a new store and on a full one, and takes the higher peak.
func (b *bench) costs(ctx context.Context, objects int, stream bool) (map[string]float64, error) {
	costs := map[string]float64{}
	timed := func(what string, f func() error) error {
		began := time.Now()
		err := f()
		costs[what] = time.Since(began).Seconds()
		return err
	}
	command := func(args ...string) func() error {
		return func() error {
			_, err := process.Run(ctx, *binary, append(args, "--kubeconfig", b.plane.Kubeconfig)...)
			return err
		}
	}
	for range 2 {
		d, err := b.start(ctx, fmt.Sprint(objects, stream, ".db"), streaming(stream), "--orphan-grace=24h")
		if err != nil {
			return nil, err
		}
		err = d.await(ctx, "gleaner_objects", objects)
		costs["start-up, s"] = max(costs["start-up, s"], time.Since(d.started).Seconds())
		costs["/healthz, s"] = max(costs["/healthz, s"], d.healthy.Seconds())
		err = errors.Join(err, timed("pending, s", command("pending", "--store", d.store)), timed("scrape, s", func() error {
			costs["store, MiB"] = d.metric(ctx, "gleaner_store_size_bytes") / (1 << 20)
			return nil
		}))
		peak, peakErr := peakMiB(d.Process)
		costs["memory, MiB"] = max(costs["memory, MiB"], peak)
		if d.Kill(); errors.Join(err, peakErr) != nil {
			return nil, errors.Join(err, peakErr)
		}
	}
	return costs, timed("plan, s", command("plan"))
}

func plainInformers(ctx context.Context, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(config), 0)
	factory.Batch().V1().Jobs().Informer()
	factory.Core().V1().Services().Informer()
	factory.Discovery().V1().EndpointSlices().Informer()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	fmt.Println("filled")
	<-ctx.Done()
	return nil
}

func (b *bench) plainPeak(ctx context.Context, stream bool) (float64, error) {
	p, err := process.Start(streaming(stream), os.Args[0], "-plain-informers", b.plane.Kubeconfig)
	if err != nil {
		return 0, err
	}
	defer p.Kill()
	if err := process.Await(ctx, patience, func() error {
		if !strings.Contains(p.Output(), "filled") {
			return errors.New("the plain informers did not fill: " + p.Output())
		}
		return nil
	}); err != nil {
		return 0, err
	}
	return peakMiB(p)
}

func (b *bench) jobLateness(ctx context.Context, cached int) error {
	const n, quiet = 300, 15 * time.Second
	d, err := b.start(ctx, "late.db", nil, "--orphan-grace=24h")
	if err != nil {
		return err
	}
	defer d.Kill()
	if err := d.await(ctx, "gleaner_objects", cached); err != nil {
		return err
	}
	// This histogram counts every request but watches.
	const requests = "rest_client_request_duration_seconds_count"
	sent := d.metric(ctx, requests)
	time.Sleep(quiet)
	idle := d.metric(ctx, requests) - sent
	b.report("Requests in 15 s with nothing due", idle == 0 && sent > 0, "%.0f", idle)

	finished, due := time.Now().Truncate(time.Second), map[string]time.Time{}
	ttl := func(i int) time.Duration { return 6*time.Second + time.Duration(i)*100*time.Millisecond }
	for i := range n {
		due[name(i)] = finished.Add(ttl(i))
	}
	if err := b.createJobs(ctx, "default", n, finished, func(i int, job *batchv1.Job) { fixture.Annotated(job, "gleaner/ttl", ttl(i).String()) }); err != nil {
		return err
	}
	return b.lateness(ctx, fmt.Sprintf("Lateness p99, Jobs with %d cached", cached), d, due)
}

// lateness waits for the objects that fall due, ten a second, at the given times.
func (b *bench) lateness(ctx context.Context, what string, d *daemon, due map[string]time.Time) error {
	if err := d.await(ctx, "gleaner_deletions_total", len(due)); err != nil {
		return err
	}
	var late []time.Duration
	for _, deletion := range d.deletions() {
		late = append(late, deletion.Time.Sub(due[deletion.Name]))
	}
	slices.Sort(late)
	p99 := late[len(late)*99/100]
	b.report(what, p99 <= time.Second && late[0] >= 0, "%.3f s (median %.3f s)", p99.Seconds(), late[len(late)/2].Seconds())
	return nil
}
