package deleter

import (
	"context"
	"fmt"

	"gleaner/internal/controller/record"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
	"gleaner/store"
)

// maxAlong keeps an intent small, however much an object owns.
const maxAlong = 1000

// along returns the history's entries for what Kubernetes will delete with an object. Pods and EndpointSlices would only drown the rest.
func (d *Deleter) along(ctx context.Context, a *attempt) (entries []store.Deletion) {
	for _, o := range a.verdict.Cascade.Members {
		if a.verdict.Cascade.Shared[o] || o.Terminating || o.Kind == kinds.Pod || o.Kind == kinds.EndpointSlice || len(entries) == maxAlong {
			continue
		}
		v := policy.Verdict{Reason: policy.WithOwner, Rule: a.verdict.Rule, DeleteAt: a.verdict.DeleteAt, Message: "It went with " + a.object.Ref() + ", which owned it."}
		if o.Volume() != "" {
			v.Message += fmt.Sprintf(" It was bound to PersistentVolume %q.", o.Volume())
		}
		entry := store.Deletion{Record: record.New(o, v)}
		// Kubernetes would delete the Service anyway, so a manifest that cannot be read holds nothing up.
		entry.Manifest, _ = o.Manifest()
		if mayBeAdopted := d.config.Features.Adopt && o.Kind == kinds.Service && o.Name == a.object.Name; entry.Manifest == nil && mayBeAdopted {
			var release func()
			entry.Manifest, release, _ = d.config.Cluster.Manifest(ctx, o)
			release()
		}
		entries = append(entries, entry)
	}
	return entries
}
