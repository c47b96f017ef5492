package deleter

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/controller/record"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/store"
)

// maxCascadeEntries keeps an intent small, however much an object owns.
const maxCascadeEntries = 1000

// describe adds to an intent what the history tells of the object, and the entries for what Kubernetes will delete
// with it. Pods are only counted, and EndpointSlices left out, because they would drown the rest.
func (d *Deleter) describe(ctx context.Context, a *action, intent *store.Deletion) {
	cascade := a.verdict.Cascade
	d.addFacts(intent, a.object, cascade.Members)
	pods, podsOf := 0, podsByOwner(cascade.Members)
	for _, o := range cascade.Members {
		switch {
		case cascade.Shared[o] || o.Terminating || o.Kind == kinds.EndpointSlice:
		case o.Kind == kinds.Pod:
			pods++
		case len(intent.Cascade) == maxCascadeEntries:
			d.addSize(intent, o)
		default:
			entry := d.memberEntry(ctx, a, o)
			d.addFacts(&entry, o, podsOf[o.UID()])
			// The owner's entry counts all the Pods.
			entry.Pods = new(0)
			intent.Cascade = append(intent.Cascade, entry)
		}
	}
	if d.watchesPods || !a.object.Kind.HasCascade() {
		intent.Pods = &pods
	}
}

func podsByOwner(members []*object.Object) map[types.UID][]*object.Object {
	pods := map[types.UID][]*object.Object{}
	for _, o := range members {
		if owners := o.Owners(); o.Kind == kinds.Pod && len(owners) > 0 {
			pods[owners[0].UID] = append(pods[owners[0].UID], o)
		}
	}
	return pods
}

// addFacts sends no request. owned are the objects among which o's Pods are.
func (d *Deleter) addFacts(entry *store.Deletion, o *object.Object, owned []*object.Object) {
	failure, _ := o.Failure(owned)
	entry.FailureReason, entry.Exit, entry.Labels = failure.Reason, record.Exit(failure), o.Labels()
	d.addSize(entry, o)
}

// addSize counts a claim as freed only if its volume is known to go with it.
func (d *Deleter) addSize(entry *store.Deletion, claim *object.Object) {
	if claim.Kind != kinds.PVC || claim.Volume() == "" {
		return
	}
	entry.ClaimBytes += claim.Storage()
	d.config.Tracker.Read(func(s policy.State) {
		if volume := s.Facts.VolumeOf(claim); volume != nil && volume.NotRetained() {
			entry.FreedBytes += claim.Storage()
		}
	})
}

func (d *Deleter) memberEntry(ctx context.Context, a *action, o *object.Object) store.Deletion {
	v := policy.Verdict{Reason: policy.WithOwner, Rule: a.verdict.Rule, DeleteAt: a.verdict.DeleteAt}
	v.Message = "It went with " + a.object.Ref() + ", which owned it."
	if a.object.Kind == kinds.Namespace {
		v.Message = "It went with " + a.object.Ref() + "."
	}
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
	return entry
}
