package policy_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/config/duration"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

const (
	day   = duration.Day
	grace = 30 * time.Minute
	// noVerdict is for an object that is out of scope.
	noVerdict = ""
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return now.Add(-d) }

// flags is the configuration of one case.
type flags struct {
	policy.Policy
	object.Reader
	namespaceUnseen     bool
	noticeSince         time.Time
	seenParents         string
	unserved, forbidden kinds.Set
	comebacks           int
	suspension          policy.Suspension
	// onlyMetadata is the name of a workload of which only the metadata has been seen.
	onlyMetadata string
}

func defaults() *flags {
	return &flags{
		Policy: policy.Policy{Scope: policy.Scope{Kinds: kinds.Builtin()}, Settings: policy.Settings{
			SucceededTTL: day, FailedTTL: 7 * day, OrphanGrace: grace, MissingServiceTTL: duration.Never,
			StuckTTL: duration.Never, EvictedPodTTL: duration.Never, MaxTTL: duration.Never,
			PodTTL: duration.Never, SidecarTTL: duration.Never, SupersededTTL: duration.Never,
		}},
		Reader: object.Reader{MarkerSet: object.MarkerSet{Markers: object.DefaultMarkers()}},
	}
}

// evaluate returns the verdict on the first object, with the rest as facts.
func (c *flags) evaluate(t *testing.T, clock policy.GraceTimer, at time.Time, objects ...f.Object) policy.Verdict {
	t.Helper()
	first, facts := c.read(t, objects)
	memory := policy.Memory{Timer: clock, SeenParents: c.seenParents, NoticeSince: c.noticeSince, Comebacks: c.comebacks}
	memory.Suspension = c.suspension
	memory.PendingOwner = c.PendingOwner(first, facts, func(owner *object.Object) bool {
		return c.Evaluate(owner, facts, policy.Memory{}, at).Pending()
	})
	return c.Evaluate(first, facts, memory, at)
}

func (c *flags) read(t *testing.T, objects []f.Object) (first *object.Object, facts *index.Index) {
	t.Helper()
	facts = c.NewIndex()
	c.Configure(&c.Reader)
	facts.MarkSynced(kinds.Service, "")
	for _, kind := range c.unserved {
		facts.SetServed(kind, "", false)
	}
	for _, kind := range c.forbidden {
		facts.SetForbidden(kind, "", true)
	}
	if !c.namespaceUnseen {
		name := cmp.Or(objects[0].GetNamespace(), "batch")
		namespace, _ := c.Read(kinds.Namespace, f.Namespace(name))
		facts.Put(namespace)
	}
	for _, raw := range objects {
		if raw.GetNamespace() == "" {
			raw.SetNamespace("batch")
		}
		kind := c.kindOf(t, raw)
		if raw.GetName() == c.onlyMetadata {
			raw = meta.AsPartialObjectMetadata(raw)
		}
		o, err := c.Read(kind, raw)
		if err != nil {
			t.Fatal(err)
		}
		if facts.Put(o); first == nil {
			first = o
		}
	}
	return first, facts
}

func (c *flags) kindOf(t *testing.T, o f.Object) *kinds.Kind {
	for _, kind := range slices.Concat(c.Policy.Kinds, kinds.Builtin()).With(kinds.Namespace, kinds.StatefulSet,
		kinds.Deployment, kinds.CronJob, kinds.RayCluster, kinds.ReplicaSet) {
		if gvk := f.TypeOf(o); kind.Kind == gvk.Kind && kind.APIVersion() == gvk.GroupVersion().String() {
			return kind
		}
	}
	t.Fatalf("no kind for %s", f.Describe(o))
	return nil
}

type row struct {
	name    string
	objects []f.Object
	// want is "ACTION REASON", and for a verdict with a deadline "ACTION REASON TIME-LEFT".
	want  string
	says  string
	flags func(*flags)
}

func given(objects ...f.Object) []f.Object { return objects }

func run(t *testing.T, rows []row) {
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			c := defaults()
			if r.flags != nil {
				r.flags(c)
			}
			v := c.evaluate(t, policy.GraceTimer{}, now, r.objects...)
			got := strings.TrimSpace(string(v.Action) + " " + string(v.Reason))
			if !v.DeleteAt.IsZero() {
				got += " " + v.DeleteAt.Sub(now).String()
			}
			if got != r.want || !strings.Contains(v.Message, r.says) {
				t.Errorf("got %q (%s), want %q (%s)", got, v.Message, r.want, r.says)
			}
			for _, described := range policy.Reasons() {
				if described.Reason == v.Reason || v.Action == policy.None {
					return
				}
			}
			t.Errorf("Reasons does not describe %s", v.Reason)
		})
	}
}

func terminating[T f.Object](o T) T {
	o.SetDeletionTimestamp(&metav1.Time{Time: now})
	return o
}

func due() f.Object { return f.Succeeded("x", ago(day)) }

func TestWhatKeepsAnyObject(t *testing.T) {
	for _, build := range []func() f.Object{due, func() f.Object { return f.Service("x") },
		func() f.Object { return f.Slice("x", "gone") }} {
		t.Run(f.Describe(build()), func(t *testing.T) {
			run(t, []row{
				{name: "terminating", objects: given(terminating(build())), want: "keep terminating"},
				{name: "orphan finalizer", objects: given(f.Held(build(), "orphan")), want: "keep orphan-finalizer"},
				{name: "annotation", objects: given(f.Annotated(build(), "gleaner/keep", "true")), want: "keep keep-mark"},
				{name: "empty label", objects: given(f.Labelled(build(), "gleaner/keep", "")), want: "keep keep-mark"},
				{name: "any other value", objects: given(f.Annotated(build(), "gleaner/keep", "no")), want: "keep keep-mark"},
				{name: "key in capitals", objects: given(f.Annotated(build(), "Gleaner/Keep", "true")), want: "keep keep-mark"},
				{name: "one of two", objects: given(f.Labelled(f.Annotated(build(), "gleaner/keep", "true"), "gleaner/keep",
					"false")), want: "keep keep-mark"},
			})
		})
	}
	run(t, []row{
		{name: "false", objects: given(f.Annotated(due(), "gleaner/keep", " False\n")), want: "delete succeeded 0s"},
		{name: "another finalizer", objects: given(f.Held(due(), "example.com/hold")), want: "delete succeeded 0s"},
	})
}

func TestScope(t *testing.T) {
	team := labels.SelectorFromSet(labels.Set{"team": "ml"})
	byLabels := func(c *flags) { c.ByNamespaceLabels, c.NamespaceSelector = true, team }
	run(t, []row{
		{name: "other kind", objects: given(due()), flags: func(c *flags) { c.Policy.Kinds = kinds.Set{kinds.Service} }},
		{name: "system namespace", objects: given(f.In("kube-system", due()))},
		{name: "system namespace, named", objects: given(f.In("kube-system", due())), want: "delete succeeded 0s",
			flags: func(c *flags) { c.Namespaces = []string{"kube-system"} }},
		{name: "other namespace", objects: given(due()), flags: func(c *flags) { c.Namespaces = []string{"other"} }},
		{name: "excluded, though named", objects: given(due()),
			flags: func(c *flags) { c.Namespaces, c.Excluded = []string{"batch"}, []string{"b*"} }},
		{name: "not selected", objects: given(due()), flags: func(c *flags) { c.Selector = team }},
		{name: "selected", objects: given(f.Labelled(due(), "team", "ml")), want: "delete succeeded 0s",
			flags: func(c *flags) { c.Selector = team }},
		{name: "namespace selected", objects: given(due(), f.Labelled(f.Namespace("batch"), "team", "ml")),
			want: "delete succeeded 0s", flags: byLabels},
		{name: "namespace not selected", objects: given(due(), f.Namespace("batch")), flags: byLabels},
		{name: "namespace not seen", objects: given(due()), flags: func(c *flags) { c.namespaceUnseen = true }},
		{name: "evidence is not narrowed", objects: given(f.Labelled(f.Service("x"), "team", "ml"), f.Job("x")),
			want: "keep job-exists", flags: func(c *flags) { c.Selector = team }},
	})
}
