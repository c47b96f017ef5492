package controller

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// witness asks the API server what a cache cannot prove. A failed read is an
// error, and never evidence that something is absent.
type witness struct {
	cluster Cluster
	objects *shared[*index.Index]
	pods    *shared[podLabels]
}

func newWitness(api Cluster, now func() time.Time) *witness {
	return &witness{
		cluster: api,
		objects: newShared(now, func(ctx context.Context, q cluster.Query) (*index.Index, error) {
			listed := index.New()
			_, err := api.List(ctx, q, listed.Put)
			return listed, err
		}),
		pods: newShared(now, func(ctx context.Context, q cluster.Query) (podLabels, error) {
			pods := podLabels{}
			return pods, api.ListLabels(ctx, q, pods.add)
		}),
	}
}

// testimony is what the API server said about a verdict.
type testimony struct {
	// objection is the verdict that the server's facts call for, or nil if they confirm the cache's.
	objection *policy.Verdict
	// goodUntil is when the oldest shared list behind it goes stale. It is zero if there was none.
	goodUntil time.Time
}

func (t *testimony) relyOn(goodUntil time.Time) {
	if t.goodUntil.IsZero() || goodUntil.Before(t.goodUntil) {
		t.goodUntil = goodUntil
	}
}

func (t *testimony) expired(now time.Time) bool {
	return !t.goodUntil.IsZero() && now.After(t.goodUntil)
}

// inquiry is the examination of one verdict.
type inquiry struct {
	*witness
	testimony
	o *object.Object
	v policy.Verdict
}

// examine checks everything that v.Confirm asks for. The reads of one object
// come last, since they are the only ones that can be fresh at the DELETE.
func (w *witness) examine(ctx context.Context, o *object.Object, v policy.Verdict) (testimony, error) {
	q := &inquiry{witness: w, o: o, v: v}
	err := q.ask(ctx, q.selectedPods, q.endpoints, q.parentsByUID, q.parentsByName)
	return q.testimony, err
}

// examineUse checks only what no cache holds. It is for a caller that has just listed the rest.
func (w *witness) examineUse(ctx context.Context, o *object.Object, v policy.Verdict) (testimony, error) {
	q := &inquiry{witness: w, o: o, v: v}
	err := q.ask(ctx, q.selectedPods)
	return q.testimony, err
}

func (q *inquiry) ask(ctx context.Context, questions ...func(context.Context) error) error {
	for _, question := range questions {
		if err := question(ctx); err != nil || q.objection != nil {
			return err
		}
	}
	return nil
}

// list returns a list that began after the object became an orphan: an older one may predate its Job.
func (q *inquiry) list(ctx context.Context, query cluster.Query) (*index.Index, error) {
	listed, goodUntil, err := q.objects.get(ctx, query, q.v.Since)
	q.relyOn(goodUntil)
	return listed, err
}

func (q *inquiry) selectedPods(ctx context.Context) error {
	if len(q.v.Confirm.Selector) == 0 {
		return nil
	}
	query := cluster.Query{Kind: kinds.Pod, Namespace: q.o.Namespace, Fields: cluster.UnfinishedPods}
	pods, goodUntil, err := q.pods.get(ctx, query, q.v.Since)
	if err != nil {
		return err
	}
	q.relyOn(goodUntil)
	if name, found := pods.match(q.v.Confirm.Selector); found {
		q.objection = new(policy.SelectsPod(name))
	}
	return nil
}

func (q *inquiry) endpoints(ctx context.Context) error {
	if !q.v.Confirm.NoEndpoints {
		return nil
	}
	listed, err := q.list(ctx, cluster.Query{Kind: kinds.EndpointSlice, Namespace: q.o.Namespace})
	if err != nil {
		return err
	}
	if v, serving := policy.Serving(q.o, listed); serving {
		q.objection = &v
	}
	return nil
}

// parentsByUID lists, since no label can be trusted to find a Job by its UID.
func (q *inquiry) parentsByUID(ctx context.Context) error {
	for _, l := range q.v.Confirm.Absent {
		if l.Relation != object.BelongsToUID {
			continue
		}
		listed, err := q.list(ctx, cluster.Query{Kind: l.Kind, Namespace: q.o.Namespace, Metadata: true})
		if err != nil {
			return err
		}
		if parent := listed.ByUID(q.o.Namespace, types.UID(l.Name)); parent != nil {
			q.objection = new(policy.Exists(parent))
		}
	}
	return nil
}

func (q *inquiry) parentsByName(ctx context.Context) error {
	for _, l := range q.v.Confirm.Absent {
		if l.Relation == object.BelongsToUID {
			continue
		}
		parent, err := q.cluster.Get(ctx, q.o.Target(l))
		if err != nil {
			return err
		}
		if parent != nil && (l.UID == "" || l.UID == parent.UID) {
			q.objection = new(policy.Exists(parent))
		}
	}
	return nil
}

// podLabels files each Pod under each of its labels, so that a selector is matched against few.
type podLabels map[object.Label][]*labelledPod

type labelledPod struct {
	name   string
	labels labels.Set
}

func (p podLabels) add(name string, set labels.Set) {
	pod := &labelledPod{name, set}
	for key, value := range set {
		label := object.Label{Key: key, Value: value}
		p[label] = append(p[label], pod)
	}
}

func (p podLabels) match(selector []object.Label) (name string, found bool) {
	rarest := slices.MinFunc(selector, func(a, b object.Label) int { return len(p[a]) - len(p[b]) })
	for _, pod := range p[rarest] {
		differs := func(term object.Label) bool {
			value, ok := pod.labels[term.Key]
			return !ok || value != term.Value
		}
		if !slices.ContainsFunc(selector, differs) {
			return pod.name, true
		}
	}
	return "", false
}
