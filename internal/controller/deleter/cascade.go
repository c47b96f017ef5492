package deleter

import (
	"context"
	"fmt"

	"gleaner/internal/controller/record"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
	"gleaner/store"
)

// maxCascadeEntries keeps an intent small, however much an object owns.
const maxCascadeEntries = 1000

// cascadeEntries returns the history's entries for what Kubernetes will delete with an object.
// Pods and EndpointSlices would only drown the rest.
func (d *Deleter) cascadeEntries(ctx context.Context, a *action) (entries []store.Deletion) {
	for _, o := range a.verdict.Cascade.Members {
		isNoise := o.Kind == kinds.Pod || o.Kind == kinds.EndpointSlice
		if a.verdict.Cascade.Shared[o] || o.Terminating || isNoise || len(entries) == maxCascadeEntries {
			continue
		}
		v := policy.Verdict{Reason: policy.WithOwner, Rule: a.verdict.Rule, DeleteAt: a.verdict.DeleteAt}
		v.Message = "It went with " + a.object.Ref() + ", which owned it."
		if o.Volume() != "" {
			v.Message += fmt.Sprintf(" It was bound to PersistentVolume %q.", o.Volume())
		}
		entry := store.Deletion{Record: record.New(o, v)}
		// Kubernetes would delete the Service anyway, so a manifest that cannot be read holds nothing up.
		entry.Manifest, _ = o.Manifest()
		mayBeAdopted := d.env.Policy.Adopt && o.Kind == kinds.Service && o.Name == a.object.Name
		if entry.Manifest == nil && mayBeAdopted {
			var release func()
			entry.Manifest, release, _ = d.config.Cluster.Manifest(ctx, o)
			release()
		}
		entries = append(entries, entry)
	}
	return entries
}
