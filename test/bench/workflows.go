package main

import (
	"context"
	"errors"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/fixture"
)

// workflows compares peak memory with a plain dynamic informer's. As in a real Workflow, the bytes are in
// the nodes of the status.
func (b *bench) workflows(ctx context.Context) error {
	const count, nodesEach, nodeBytes = 10_000, 100, 1000
	nodes := map[string]any{}
	for i := range nodesEach {
		nodes[name(i)] = map[string]any{
			"id": name(i), "type": "Pod", "phase": "Succeeded", "message": strings.Repeat("x", nodeBytes-125),
		}
	}
	crd := fixture.Workflow.CRD()
	// Argo's CRD has no status subresource, and treats the nodes as one field.
	fixture.Set(crd, "spec.versions",
		`[{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
		spec: {type: object, x-kubernetes-preserve-unknown-fields: true},
		status: {type: object, x-kubernetes-map-type: atomic, x-kubernetes-preserve-unknown-fields: true}}}}}]`)
	if err := errors.Join(b.plane.InstallCRD(ctx, crd, fixture.Workflow), forEachParallel(ctx, count, func(i int) error {
		workflow := fixture.In("default", fixture.Argo(name(i), "Succeeded", time.Now()))
		workflow.SetUID("")
		workflow.Object["status"].(map[string]any)["nodes"] = nodes
		_, err := b.plane.Resource(workflow).Create(ctx, workflow, metav1.CreateOptions{})
		return err
	})); err != nil {
		return err
	}
	for _, mode := range listModes {
		c := costs{}
		_, plain, err := b.measureBaseline(ctx, dynamicInformer, mode)
		err = errors.Join(err, b.measureDaemon(ctx, c, mode, count, "--kinds=workflow"))
		if err != nil {
			return err
		}
		peak := c[memory+mode.name][0]
		b.report("Peak RSS with 10,000 Workflows"+string(mode.name), peak/plain <= 0.1,
			"%.3fx (%.0f MiB; a dynamic informer %.0f MiB)", peak/plain, peak, plain)
	}
	return nil
}
