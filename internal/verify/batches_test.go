package verify

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// labelledPods selects as the API server does.
type labelledPods struct {
	Cluster
	pods  []labels.Set
	lists atomic.Int32
	delay time.Duration
}

func (p *labelledPods) LiveLabels(
	_ context.Context, q cluster.Query, visit func(string, labels.Set),
) (time.Time, error) {
	p.lists.Add(1)
	time.Sleep(p.delay)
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

func TestBatchAsksAheadForTheServicesThatAreNext(t *testing.T) {
	ofJob := func(name string) []object.Label { return []object.Label{{Key: "job-name", Value: name}} }
	synctest.Test(t, func(t *testing.T) {
		api := &labelledPods{pods: []labels.Set{{"job-name": "next"}, {"job-name": "unforeseen"}}}
		all := &batches{cluster: api, clock: clock.Real{}, latest: map[cluster.Query]*batch{}}
		all.upcoming = func(string) [][]object.Label { return [][]object.Label{ofJob("next"), ofJob("after")} }
		expect := func(job string, orphanedAt time.Time, isUsed bool, lists int32) {
			t.Helper()
			search := labelSearch{query: cluster.Query{Kind: kinds.Pod}, terms: ofJob(job), notBefore: orphanedAt}
			name, validUntil, err := all.find(t.Context(), search)
			if (name != "") != isUsed || api.lists.Load() != lists || time.Until(validUntil) < margin || err != nil {
				t.Fatalf("%s: got %q until %v and %v, after %d lists", job, name, validUntil, err, api.lists.Load())
			}
		}
		longAgo := time.Now()
		expect("first", longAgo, false, 1)
		expect("next", longAgo, true, 1)
		expect("after", longAgo, false, 1)
		expect("unforeseen", longAgo, true, 2)

		time.Sleep(time.Second)
		expect("after", time.Now(), false, 3)
		time.Sleep(MaxAge - margin)
		expect("after", longAgo, false, 4)
	})
}

func TestQuickBacklogWaitsOnlyForItsFirstLists(t *testing.T) {
	// Twenty Services come during each list, and a list has room for about 160.
	if lists, waited := searchBacklog(t, 5*time.Millisecond); lists > 15 || waited > 2*20+lists {
		t.Errorf("there were %d lists, and %d Services waited for one", lists, waited)
	}
}

func TestSlowBacklogStartsNoListEarly(t *testing.T) {
	// The backlog takes 200 seconds, and each list is good for four.
	if lists, _ := searchBacklog(t, 100*time.Millisecond); lists > 52 {
		t.Errorf("there were %d lists", lists)
	}
}

// searchBacklog checks 2,000 Services, one in each interval. It counts the lists, and the searches that waited for one.
func searchBacklog(t *testing.T, interval time.Duration) (lists, waitedForOne int32) {
	const services, used = 2000, 1234
	ofJob := func(i int) []object.Label {
		return []object.Label{{Key: "job-name", Value: fmt.Sprintf("job-%030d", i)}}
	}
	synctest.Test(t, func(t *testing.T) {
		api := &labelledPods{pods: []labels.Set{{"job-name": ofJob(used)[0].Value}}, delay: 100 * time.Millisecond}
		all := &batches{cluster: api, clock: clock.Real{}, latest: map[cluster.Query]*batch{}}
		var next, waited atomic.Int32
		all.upcoming = func(string) (selectors [][]object.Label) {
			for i := int(next.Load()); i < services; i++ {
				selectors = append(selectors, ofJob(i))
			}
			return selectors
		}
		var searching sync.WaitGroup
		for i := range services {
			searching.Go(func() {
				began := time.Now()
				name, validUntil, err := all.find(t.Context(), labelSearch{query: cluster.Query{Kind: kinds.Pod}, terms: ofJob(i)})
				if (name != "") != (i == used) || time.Until(validUntil) < margin || err != nil {
					t.Errorf("Service %d: got %q until %v and %v", i, name, validUntil, err)
				}
				if time.Since(began) > 0 {
					waited.Add(1)
				}
			})
			time.Sleep(interval)
			next.Add(1)
		}
		searching.Wait()
		lists, waitedForOne = api.lists.Load(), waited.Load()
		for _, b := range all.latest {
			if len(b.earlier) > 6 || slices.ContainsFunc(b.earlier, func(old *batch) bool { return old.earlier != nil }) {
				t.Errorf("old batches are still in memory: %v", b.earlier)
			}
		}
	})
	return lists, waitedForOne
}

func TestBatchThatFindsTooManyPodsAnswersOnlyItsOwnSearches(t *testing.T) {
	ofJob := func(name string) labelSearch {
		return labelSearch{query: cluster.Query{Kind: kinds.Pod}, terms: []object.Label{{Key: "job-name", Value: name}}}
	}
	synctest.Test(t, func(t *testing.T) {
		api := &labelledPods{delay: time.Second}
		api.pods = append(slices.Repeat([]labels.Set{{"job-name": "wide"}}, maxShared), labels.Set{"job-name": "next"})
		all := &batches{cluster: api, clock: clock.Real{}, latest: map[cluster.Query]*batch{}}
		all.upcoming = func(string) [][]object.Label { return [][]object.Label{ofJob("wide").terms, ofJob("next").terms} }
		go func() { _, _, _ = all.find(t.Context(), ofJob("wide")) }()
		synctest.Wait()
		var searching sync.WaitGroup
		for range 20 {
			searching.Go(func() {
				if name, _, err := all.find(t.Context(), ofJob("next")); name == "" || err != nil {
					t.Errorf("got %q and %v, want the last Pod", name, err)
				}
			})
		}
		if searching.Wait(); api.lists.Load() > 3 {
			t.Errorf("20 searches took %d lists", api.lists.Load())
		}
	})
}
