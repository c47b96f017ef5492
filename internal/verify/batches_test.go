package verify

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/object"
)

// labelledPods selects as the API server does.
type labelledPods struct {
	Cluster
	pods  []labels.Set
	lists atomic.Int32
}

func (p *labelledPods) LiveLabels(
	_ context.Context, q cluster.Query, visit func(string, labels.Set),
) (time.Time, error) {
	p.lists.Add(1)
	selector, err := labels.Parse(q.Labels)
	for i, set := range p.pods {
		if err == nil && selector.Matches(set) {
			visit(fmt.Sprint("pod-", i), set)
		}
	}
	return time.Time{}, err
}

func TestBatchFindsWhatAListForEachSearchWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	someLabels := func() labels.Set {
		set := labels.Set{}
		for range 1 + random.IntN(2) {
			// A value may be empty, or a word of the selectors' syntax.
			set[[]string{"app", "in", "a.b/c"}[random.IntN(3)]] = []string{"", "x", "in", "notin", "1"}[random.IntN(5)]
		}
		return set
	}
	for range 100 {
		synctest.Test(t, func(t *testing.T) {
			api := &labelledPods{pods: []labels.Set{someLabels(), someLabels(), someLabels()}}
			all := &batches{cluster: api, clock: clock.Real{}, latest: map[cluster.Query]*batch{}}
			var searching sync.WaitGroup
			for range 40 {
				var search labelSearch
				wanted, want := someLabels(), false
				for key, value := range wanted {
					search.terms = append(search.terms, object.Label{Key: key, Value: value})
				}
				for _, pod := range api.pods {
					want = want || labels.SelectorFromValidatedSet(wanted).Matches(pod)
				}
				searching.Go(func() {
					if name, _, err := all.find(t.Context(), search); (name != "") != want || err != nil {
						t.Errorf("%v among %v: got %q and %v", wanted, api.pods, name, err)
					}
				})
			}
			searching.Wait()
			// There are six sets of keys, and the first search for each does not wait for others.
			if lists := api.lists.Load(); lists > 12 {
				t.Errorf("40 searches took %d lists", lists)
			}
		})
	}
}
