package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"

	"gleaner/test/process"
)

// The baselines use client-go as it comes. Each runs in a process of its own, as gleaner does.
const (
	plainInformers  = "informers"
	dynamicInformer = "workflows"
	bareList        = "list"
)

const baselineDone = "done"

// runBaseline is the work of such a process. It then stays, so that its memory can be read.
func runBaseline(ctx context.Context, name, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	client := kubernetes.NewForConfigOrDie(config)
	switch name {
	case plainInformers:
		factory := informers.NewSharedInformerFactory(client, 0)
		factory.Batch().V1().Jobs().Informer()
		factory.Core().V1().Services().Informer()
		factory.Discovery().V1().EndpointSlices().Informer()
		factory.Core().V1().Pods().Informer()
		factory.Core().V1().ConfigMaps().Informer()
		factory.Core().V1().Secrets().Informer()
		factory.Apps().V1().Deployments().Informer()
		factory.Core().V1().Namespaces().Informer()
		factory.Start(ctx.Done())
		factory.WaitForCacheSync(ctx.Done())
	case dynamicInformer:
		factory := dynamicinformer.NewDynamicSharedInformerFactory(dynamic.NewForConfigOrDie(config), 0)
		factory.ForResource(schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "workflows"})
		factory.Start(ctx.Done())
		factory.WaitForCacheSync(ctx.Done())
	case bareList:
		core := client.CoreV1()
		err = errors.Join(
			listInPages(ctx, client.BatchV1().Jobs("").List), listInPages(ctx, core.Services("").List),
			listInPages(ctx, client.DiscoveryV1().EndpointSlices("").List), listInPages(ctx, core.Pods("").List),
			listInPages(ctx, core.ConfigMaps("").List), listInPages(ctx, core.Secrets("").List),
			listInPages(ctx, client.AppsV1().Deployments("").List), listInPages(ctx, core.Namespaces().List))
	}
	if err == nil {
		fmt.Println(baselineDone)
		<-ctx.Done()
	}
	return err
}

// listInPages keeps nothing. client-go's pager asks for 500 objects at a time, and its typed clients ask for protobuf.
func listInPages[L runtime.Object](
	ctx context.Context, list func(context.Context, metav1.ListOptions) (L, error),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(runtime.Object) error { return nil })
}

// measureBaseline returns how long a baseline takes, and its peak RSS.
func (b *bench) measureBaseline(ctx context.Context, name string, mode listMode) (seconds, peak float64, err error) {
	began := time.Now()
	p, err := process.Start([]string{mode.env}, os.Args[0], "-baseline", name, b.plane.Kubeconfig)
	if err != nil {
		return 0, 0, err
	}
	defer p.Kill()
	err = poll(ctx, func() error {
		if !strings.Contains(p.Output(), baselineDone) && p.Running() {
			return errors.New("the baseline has not finished: " + p.Output())
		}
		return nil
	})
	seconds = time.Since(began).Seconds()
	peak, peakErr := peakMiB(p)
	return seconds, peak, errors.Join(err, peakErr)
}
