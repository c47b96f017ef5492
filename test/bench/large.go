package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "gleaner/test/fixture"
)

// maxLargeGrowth is how much more memory the same number of objects may take if each is as large
// as the API server allows.
const maxLargeGrowth = 3

// large has gleaner delete the same objects twice, first small and then large, and compares its peak memory.
func (b *bench) large(ctx context.Context) error {
	var peaks []float64
	for _, size := range []int{10, 250_000} {
		peak, err := b.peakWithObjectsOf(ctx, size)
		if err != nil {
			return err
		}
		peaks = append(peaks, peak)
	}
	b.report("Peak RSS with large objects, against small ones", peaks[1]/peaks[0] <= maxLargeGrowth,
		"%.2fx (%.0f MiB; small ones %.0f MiB)", peaks[1]/peaks[0], peaks[1], peaks[0])
	return nil
}

func (b *bench) peakWithObjectsOf(ctx context.Context, size int) (float64, error) {
	const pods, services, configMaps = 500, 800, 20
	padding, first, second := strings.Repeat("x", size), fmt.Sprint("first-", size), fmt.Sprint("second-", size)
	create := func(namespace string, n int, build func(name string) f.Object) error {
		return forEachParallel(ctx, n, func(i int) error {
			return b.plane.Create(ctx, f.In(namespace, f.Annotated(build(name(i)), "padding", padding)))
		})
	}
	pod := func(name string) f.Object { return f.Pod(name, "running") }
	service := func(name string) f.Object { return f.Service(name) }
	// As JSON such a ConfigMap would be too large for a request, so it is sent as protobuf.
	client := b.client()
	createConfigMap := func(i int) error {
		configMap := f.Of("gone", f.ConfigMap(name(i)))
		configMap.Data["html"] = strings.Repeat("<", 4*size)
		_, err := client.CoreV1().ConfigMaps(first+"-services").Create(ctx, configMap, metav1.CreateOptions{})
		return err
	}
	if err := errors.Join(
		b.plane.Create(ctx, f.Namespace(first)), b.plane.Create(ctx, f.Namespace(second)),
		b.plane.Create(ctx, f.Namespace(first+"-services")),
		create(first, pods, pod), create(second, pods, pod), create(first, 1, service), create(second, 1, service),
		create(first+"-services", services, service), forEachParallel(ctx, configMaps, createConfigMap),
	); err != nil {
		return 0, err
	}
	d, err := b.start(ctx, first+".db", []string{"KUBE_FEATURE_WatchListClient=false"},
		"--kinds=service,configmap", "--delete-rate=unlimited", "--orphan-grace=2s",
		"-n", first, "-n", second, "-n", first+"-services")
	if err != nil {
		return 0, err
	}
	defer d.Kill()
	if err := d.await(ctx, "gleaner_deletions_total", 2+services+configMaps); err != nil {
		return 0, err
	}
	return peakMiB(d.Process)
}
