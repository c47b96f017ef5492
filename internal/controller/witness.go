package controller

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	err := q.ask(ctx, q.selectedPods, q.users, q.endpoints, q.parentsByUID, q.owner, q.parentsByName)
	return q.testimony, err
}

// examineUse checks only what no cache holds. It is for a caller that has just listed the rest.
func (w *witness) examineUse(ctx context.Context, o *object.Object, v policy.Verdict) (testimony, error) {
	q := &inquiry{witness: w, o: o, v: v}
	// Only labelled claims were listed.
	q.v.Confirm.Absent = slices.DeleteFunc(slices.Clone(v.Confirm.Absent), func(l object.Link) bool { return l.Kind != kinds.Claim })
	err := q.ask(ctx, q.selectedPods, q.users, q.parentsByName)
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
	// A list of Jobs may be slow without harm. A UID that is absent never comes back, and
	// for their templates the list only backs up a cache, which is consulted again afterwards.
	if query.Kind != kinds.Job {
		q.relyOn(goodUntil)
	}
	return listed, err
}

func (q *inquiry) selectedPods(ctx context.Context) error {
	if len(q.v.Confirm.Selector) == 0 {
		return nil
	}
	query := cluster.Query{Kind: kinds.Pod, Namespace: q.o.Namespace, Fields: cluster.UnfinishedPods}
	if q.v.Confirm.AnyPhase {
		query.Fields = ""
	}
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

// users lists Jobs too, though they are cached: a claim's data must not hang on a cache being fresh.
func (q *inquiry) users(ctx context.Context) error {
	queries := []cluster.Query{{Kind: kinds.Job}, {Kind: kinds.Pod, Fields: cluster.UnfinishedPods}}
	if q.o.Kind == kinds.Role {
		queries = []cluster.Query{{Kind: kinds.RoleBinding}}
	}
	for _, key := range q.v.Confirm.Unused {
		for _, query := range queries {
			query.Namespace = key.Namespace
			listed, err := q.list(ctx, query)
			if err != nil {
				return err
			}
			if v, used := policy.Used(key, listed); used {
				q.objection = &v
				return nil
			}
		}
	}
	return nil
}

func (q *inquiry) owner(ctx context.Context) error {
	judged := q.v.Confirm.Unchanged
	if judged == nil {
		return nil
	}
	live, err := q.find(ctx, judged.Key)
	if err == nil && (live == nil || live.ResourceVersion != judged.ResourceVersion) {
		q.objection = new(policy.OwnerChanged(judged))
	}
	return err
}

// find returns an object's metadata, or nil if there is none.
func (w *witness) find(ctx context.Context, key object.Key) (live *object.Object, err error) {
	_, err = w.cluster.List(ctx, cluster.Named(key), func(o *object.Object) { live = o })
	if key.Kind.Custom != nil && apierrors.IsNotFound(err) {
		// Its objects went with the CRD.
		return nil, nil
	}
	return live, err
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
