package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gleaner/internal/index"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// Survey visits the verdicts that a daemon started at now would reach on the listed objects, Pod check included.
func Survey(ctx context.Context, rules *policy.Rules, api Cluster, listed *index.Index, now time.Time, visit func(*object.Object, policy.Verdict)) error {
	for _, namespace := range slices.Sorted(listed.Namespaces()) {
		// On a clock that stands still, each list is made once for the namespace.
		w := newWitness(api, func() time.Time { return now })
		for o := range listed.In(namespace) {
			v := rules.Judge(o, listed, policy.Clock{}, now)
			if v.Action == policy.None {
				continue
			}
			found, err := w.examineUse(ctx, o, v)
			if err != nil {
				return fmt.Errorf("cannot check what uses %s %q: %w", o.Kind.Name, o.Path(), err)
			}
			if found.objection != nil {
				v = *found.objection
			}
			visit(o, v)
		}
	}
	return nil
}
