package plan

import (
	"context"
	"log/slog"
	"slices"

	"gleaner/informer"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/report"
)

// OtherKinds counts the finished objects of each known workload kind that is installed but not turned on.
// It is only a hint, so it passes over a kind that cannot be listed.
func (s *Snapshot) OtherKinds(ctx context.Context, known kinds.Set) (others []report.OtherKind) {
	for _, versions := range known.Where((*kinds.Kind).IsWorkload).ByResource() {
		if len(versions.Where(s.rules.Kinds.Has)) > 0 || !isServed(s.objects, versions) {
			continue
		}
		if versions[0] == kinds.Pod && s.objects.Synced(kinds.Pod, "") {
			others = append(others, s.finishedPods()...)
			continue
		}
		// The objects are read as they would be if the kind were turned on alone.
		reader := *s.client.Reader
		reader.Features = kinds.Features{Kinds: versions}
		other, known := report.OtherKind{Name: versions[0].Name}, index.New()
		options := informer.Options{
			Client: s.client.WithReader(&reader), Kinds: versions, Namespaces: s.rules.Namespaces,
			Log: slog.New(slog.DiscardHandler),
		}
		err := informer.List(ctx, options, known, func(o *object.Object) {
			if s.wouldBeConsidered(o) {
				other.Finished++
			}
		})
		if err == nil && isServed(known, versions) && (versions[0].CRD || other.Finished > 0) {
			others = append(others, other)
		}
	}
	return others
}

func isServed(known *index.Index, versions kinds.Set) bool {
	return slices.ContainsFunc(versions, func(k *kinds.Kind) bool { return known.Served(k, "") })
}

// finishedPods counts from the snapshot, because Pods are the longest list of all.
func (s *Snapshot) finishedPods() []report.OtherKind {
	pods := report.OtherKind{Name: kinds.Pod.Name}
	for namespace := range s.objects.Namespaces() {
		for pod := range s.objects.OfKind(kinds.Pod, namespace) {
			if s.wouldBeConsidered(pod) {
				pods.Finished++
			}
		}
	}
	if pods.Finished == 0 {
		return nil
	}
	return []report.OtherKind{pods}
}

// wouldBeConsidered is false for a Pod with an owner, because turning Pods on would not delete it.
func (s *Snapshot) wouldBeConsidered(o *object.Object) bool {
	return o.Finish != nil && s.rules.CoversNamespace(o.Namespace) && (o.Kind != kinds.Pod || len(o.Owners()) == 0)
}
