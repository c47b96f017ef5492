package plan

import (
	"context"
	"log/slog"

	"gleaner/informer"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/report"
)

// OtherKinds counts the finished objects of each known workload kind that is installed but not turned on.
// It is only a hint, so it passes over a kind that cannot be listed.
func (s *Snapshot) OtherKinds(ctx context.Context, known kinds.Set) (others []report.OtherKind) {
	features := s.client.Reader.Features
	defer func() { s.client.Reader.Features = features }()
	for _, versions := range known.Where(func(k *kinds.Kind) bool { return k.Rule == kinds.WorkloadRule }).ByResource() {
		if len(versions.Where(s.rules.Kinds.Has)) > 0 {
			continue
		}
		// The objects are read as they would be if the kind were turned on alone.
		s.client.Reader.Features = kinds.Features{Kinds: versions}
		other, unserved := report.OtherKind{Name: versions[0].Name}, 0
		options := informer.Options{Client: s.client, Kinds: versions, Namespaces: s.rules.Namespaces, Log: slog.New(slog.DiscardHandler), Unserved: func(*kinds.Kind) { unserved++ }}
		err := informer.List(ctx, options, func(o *object.Object) {
			// A Pod with an owner goes with that owner, so turning Pods on would not delete it.
			if o.Finish != nil && s.rules.CoversNamespace(o.Namespace) && (o.Kind != kinds.Pod || len(o.Owners()) == 0) {
				other.Finished++
			}
		})
		if err == nil && unserved < len(versions) && (versions[0].CRD || other.Finished > 0) {
			others = append(others, other)
		}
	}
	return others
}
