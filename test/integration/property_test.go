package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	f "gleaner/test/fixture"
)

var graphs = flag.Uint64("graphs", 4, "the number of random graphs of owners, users, marks and links")

// node is an object of a random graph, with what the oracle may know of it. The oracle uses none of gleaner's code.
type node struct {
	f.Object
	kind   string
	owners []*node
	// marked is also set for a claim whose volume is marked, and running for whatever has not finished.
	marked, running bool
	uses            []*node
}

type graph struct {
	*testEnv
	random *rand.Rand
	nodes  []*node
}

func (g *graph) oneIn(n int) bool { return g.random.IntN(n) == 0 }

// pick returns a recent object of one of the kinds, or nil. With recent ones the trees grow deep.
func (g *graph) pick(kinds ...string) *node {
	recent := g.nodes[max(len(g.nodes)-12, 0):]
	choices := slices.DeleteFunc(slices.Clone(recent), func(n *node) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, n.kind)
	})
	if len(choices) == 0 {
		return nil
	}
	return choices[g.random.IntN(len(choices))]
}

// newUser lets a Pod or a Pod template mount something, or be selected by a Service.
func (g *graph) newUser(n *node) {
	n.running = true
	used := g.pick("claim", "configmap", "secret", "service")
	pod, isPod := n.Object.(*corev1.Pod)
	switch {
	case used == nil:
	case used.kind != "service":
		n.uses = append(n.uses, used)
		f.UserOf(used.Object, n.Object)
	case isPod:
		n.uses = append(n.uses, used)
		f.Labelled(pod, "app", used.GetName())
	}
}

func (g *graph) newNode(name string) *node {
	kinds := []string{
		"job", "job", "job", "job", "pod", "pod", "pod", "claim", "claim", "configmap", "secret", "service", "jobset",
		"workflow", "deployment",
	}
	n := &node{kind: kinds[g.random.IntN(len(kinds))]}
	switch running := g.oneIn(6); {
	case n.kind == "job" && running:
		n.Object = f.Job(name)
		g.newUser(n)
	case n.kind == "job":
		n.Object = f.Succeeded(name, longAgo)
	case n.kind == "pod" && g.oneIn(2):
		n.Object = f.Pod(name, "")
		g.newUser(n)
	case n.kind == "pod":
		n.Object = f.FinishedPod(name, "", longAgo)
	case n.kind == "deployment":
		n.Object = f.Deployment(name)
		g.newUser(n)
		if awaited := g.pick("job"); awaited != nil && g.oneIn(2) {
			n.uses = append(n.uses, awaited)
			f.Using(n.Object, "{initContainers: [{name: wait, image: i, args: [job, "+awaited.GetName()+"]}]}")
		}
	case n.kind == "jobset":
		n.Object = f.JobSet.Ended(name, "Completed", longAgo)
	case n.kind == "workflow" && running:
		n.Object, n.running = f.Workflow.New(name), true
	case n.kind == "workflow":
		n.Object = f.Argo(name, "Succeeded", longAgo)
	case n.kind == "claim":
		claim := f.Claim(name)
		volume := f.Bound(claim, g.namespace)
		if n.Object, n.marked = claim, g.oneIn(12); n.marked {
			f.Kept(volume)
		}
		g.create(volume)
	default:
		n.Object = map[string]f.Object{
			"configmap": f.ConfigMap(name), "secret": f.Secret(name), "service": f.Selecting(name, "app", name),
		}[n.kind]
	}
	return n
}

func (g *graph) grow(name string) {
	n := g.newNode(name)
	owners := []int{0, 1, 1, 1, 1, 2}[g.random.IntN(6)]
	if n.kind == "deployment" || ((n.kind == "job" || n.kind == "jobset") && !g.oneIn(3)) {
		owners = 0
	}
	for range owners {
		owner := g.pick("job", "jobset", "workflow", "pod")
		if g.oneIn(5) {
			owner = g.pick()
		}
		if owner != nil && !slices.Contains(n.owners, owner) {
			n.owners = append(n.owners, owner)
			f.Owned(n.Object, owner.Object)
		}
	}
	parent := g.pick("job")
	if parent != nil && slices.Contains([]string{"claim", "configmap", "secret", "service"}, n.kind) &&
		(owners == 0 || g.oneIn(4)) {
		f.Of(parent.GetName(), n.Object)
	}
	if g.oneIn(25) {
		n.marked = true
		mark := []func(f.Object, string, string) f.Object{f.Labelled[f.Object], f.Annotated[f.Object]}[g.random.IntN(2)]
		mark(n.Object, []string{"gleaner/keep", "gleaner.io/keep"}[g.random.IntN(2)], "true")
	}
	g.create(n.Object)
	g.nodes = append(g.nodes, n)
}

// whyProtected is the oracle. It returns "" for an object that was allowed to go.
func (g *graph) whyProtected(n *node, isGone map[*node]bool, claimsAreOn bool) string {
	switch {
	case n.marked:
		return "it, or its volume, is marked"
	case n.running && n.kind != "pod":
		return "it has not finished"
	case n.kind == "claim" && !claimsAreOn &&
		slices.ContainsFunc(n.owners, func(owner *node) bool { return owner.kind == "job" }):
		return "it holds the data of a Job"
	}
	for _, user := range g.nodes {
		if !isGone[user] && slices.Contains(user.uses, n) {
			return f.Describe(user.Object) + " uses it"
		}
	}
	return ""
}

func TestNothingProtectedGoesAndWhatGoesIsWhatThePlanShowed(t *testing.T) {
	for seed := range *graphs {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := &graph{testEnv: newTestEnv(t, withCRDs), random: rand.New(rand.NewPCG(seed, 20))}
			for i := range 350 {
				g.grow(fmt.Sprint("x-", i))
			}
			claimsAreOn := seed%2 == 1
			kinds := "--kinds=job,jobset,service,endpointslice"
			if claimsAreOn {
				kinds += ",pvc,cm,secret"
			}
			plan := g.document("plan", "-n", g.namespace, kinds)
			shown := map[string]bool{}
			for _, item := range append(plan.Items, plan.Followers...) {
				shown[refOf(item)] = true
			}

			daemon := g.start(kinds)
			goneAndPods := func() (isGone map[*node]bool, pods int) {
				isGone = map[*node]bool{}
				for _, n := range g.nodes {
					if isGone[n] = g.get(n.Object) == nil; isGone[n] && n.kind == "pod" {
						pods++
					}
				}
				return isGone, pods
			}
			for _, n := range g.nodes {
				if shown[f.Describe(n.Object)] {
					g.await(f.Describe(n.Object)+" to go, as the plan said", func() bool { return g.get(n.Object) == nil })
				}
			}
			g.await("the Pods that the plan counted to go", func() bool {
				_, pods := goneAndPods()
				return pods >= plan.Totals.Pods
			})
			g.outlastGrace()
			objects := func(label string) float64 { return daemon.metricOrZero("gleaner_objects", label) }
			g.await("nothing to be pending", func() bool {
				return objects("action=wait")+objects("action=delete") == 0
			})

			isGone, pods := goneAndPods()
			for _, n := range g.nodes {
				if why := g.whyProtected(n, isGone, claimsAreOn); isGone[n] && why != "" {
					t.Errorf("%s went, although %s", f.Describe(n.Object), why)
				}
				if isGone[n] && n.kind != "pod" && !shown[f.Describe(n.Object)] {
					t.Errorf("%s went, and the plan had not shown it", f.Describe(n.Object))
				}
			}
			kept := objects("reason=dependent-kept") + objects("reason=dependent-in-use")
			if pods != plan.Totals.Pods || len(plan.Items) < 15 || len(plan.Followers) < 10 || kept < 5 {
				t.Errorf("%d Pods went, and the plan counted %d; it had %d items and %d followers, and %v owners stayed", pods,
					plan.Totals.Pods, len(plan.Items), len(plan.Followers), kept)
			}
		})
	}
}
