package policy_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/kinds"
	f "gleaner/test/fixture"
)

const (
	parentGone    = "wait parent-gone 30m0s"
	parentExists  = "keep parent-exists"
	parentUnknown = "keep parent-unknown"
)

func links(t *testing.T, texts ...string) func(*flags) {
	return func(c *flags) {
		for _, text := range texts {
			rule, err := kinds.ParseLink(text, kinds.Builtin())
			if err != nil {
				t.Fatal(err)
			}
			c.Links = append(c.Links, rule)
		}
	}
}

func convention(name string) func(*flags) {
	return func(c *flags) {
		all := kinds.Conventions()
		c.Conventions = all[slices.IndexFunc(all, func(c *kinds.Convention) bool { return c.Name == name }):][:1]
		if links := c.Conventions[0].Links; links != nil {
			c.Links = links(kinds.Builtin())
		}
	}
}

func both(first, second func(*flags)) func(*flags) {
	return func(c *flags) {
		first(c)
		second(c)
	}
}

func seen(parents string) func(*flags) { return func(c *flags) { c.seenParents = parents } }

func TestLinks(t *testing.T) {
	of := func(value string) f.Object { return f.Labelled(f.ConfigMap("x"), "run", value) }
	workflow, byLabel := links(t, "run=wf"), links(t, " run = Pods : app ")
	unserved := func(name string, versions int) func(*flags) {
		found, _ := kinds.Builtin().Find(name)
		return both(links(t, "run="+name), func(c *flags) { c.unserved = found[:versions] })
	}
	external := &corev1.Service{ObjectMeta: f.Meta("service", "x"),
		Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName}}
	claim := given(f.Labelled(f.Claim("x"), "run", "a"))
	run(t, []row{
		{name: "off", objects: given(of("a")), want: noVerdict},
		{name: "gone", objects: given(of("a"), f.Job("a")), want: parentGone, flags: workflow},
		{name: "exists", objects: given(of("a"), f.Argo("a", "Succeeded", ago(day))), want: parentExists, flags: workflow},
		{name: "Job is gone", objects: given(of("a")), want: orphan, flags: links(t, "run=job")},
		{name: "Job exists", objects: given(of("a"), f.Job("a")), want: "keep job-exists", flags: links(t, "run=job")},
		{name: "Service", objects: given(f.Labelled(f.WithClusterIP(f.Selecting("x", "app", "y")), "run", "a")),
			want: parentGone, flags: workflow},
		{name: "a Pod is no dependent", objects: given(f.Labelled(f.Pod("x", ""), "run", "a")), want: noVerdict,
			flags: both(workflow, seen("workflows.argoproj.io/a"))},
		{name: "one of two parents exists", objects: given(f.Of("b", of("a")), f.Job("b")), want: "keep job-exists",
			flags: workflow},
		{name: "running Pod", objects: given(of("a"), f.Pod("a", "")), want: parentExists, flags: links(t, "run=pod")},
		{name: "by label", objects: given(of("A_1"), f.Labelled(f.Pod("p", ""), "app", "A_1")), want: parentExists,
			flags: byLabel},
		{name: "by label, gone", objects: given(of("A_1"), f.Labelled(f.Pod("p", ""), "app", "other")), want: parentGone,
			flags: byLabel},
		{name: "used by an unfinished workload",
			objects: given(of("a"), f.Set(f.Workflow.New("b"), "spec.volumes", "[{name: v, configMap: {name: x}}]")),
			want:    "keep in-use", flags: workflow},
		{name: "perhaps used through a parameter",
			objects: given(of("a"),
				f.Set(f.Workflow.New("b"), "spec.volumes", "[{configMap: {name: '{{inputs.parameters.map}}'}}]")),
			want: "keep in-use", says: "parameter", flags: workflow},
		{name: "used by a finished one",
			objects: given(of("a"), f.Set(f.Argo("b", "Failed", now), "spec.volumes", "[{name: v, configMap: {name: x}}]")),
			want:    parentGone, flags: workflow},

		{name: "empty", objects: given(of("")), want: parentUnknown, says: "empty", flags: workflow},
		{name: "empty, by label", objects: given(of("")), want: parentUnknown, flags: byLabel},
		{name: "empty, beside gleaner/job", objects: given(f.Of("gone", of(""))), want: parentUnknown, flags: workflow},
		{name: "no name", objects: given(of("My_Run")), want: parentUnknown, says: "no valid name", flags: workflow},
		{name: "cut short", objects: given(of(strings.Repeat("a", 63))), want: parentUnknown, says: "cut short",
			flags: workflow},
		{name: "CRD is missing", objects: given(of("a")), want: parentUnknown, says: "does not serve",
			flags: unserved("workflow", 1)},
		{name: "one version is missing", objects: given(of("a")), want: parentGone, flags: unserved("mpijob", 1)},
		{name: "both versions are missing", objects: given(of("a")), want: parentUnknown, flags: unserved("mpijob", 2)},

		{name: "claim whose parent was never seen", objects: claim, want: parentUnknown, says: "never seen", flags: workflow},
		{name: "claim of which another parent was seen", objects: claim, want: parentUnknown,
			flags: both(workflow, seen("workflows.argoproj.io/b"))},
		{name: "claim whose parent was seen", objects: claim, want: parentGone,
			flags: both(workflow, seen("workflows.argoproj.io/a"))},
		{name: "ExternalName Service", objects: given(f.Labelled(external, "run", "a")), want: parentUnknown,
			flags: workflow},
		{name: "ExternalName Service whose parent was seen", objects: given(external), want: parentGone,
			flags: both(workflow, seen("workflows.argoproj.io/a"))},
		{name: "volume", objects: given(f.Labelled(f.Volume("x", "batch", "claim"), "run", "a")), want: parentUnknown,
			flags: workflow},
	})
}

func TestCustomWorkloadShowsTheLabelsOfItsFuturePods(t *testing.T) {
	c := defaults()
	c.Configure(&c.Reader)
	for template, want := range map[string]bool{"{labels: {app: train}}": true, "{labels: {app: other}}": false,
		"{labels: {app: '{{name}}'}}": true, "{name: train}": false} {
		raw := f.Set(f.Workflow.New("x"), "spec.templates", "[{metadata: "+template+"}]")
		o, err := c.Read(c.kindOf(t, raw), raw)
		if err != nil || o.MayHavePodsMatching(labels.SelectorFromSet(labels.Set{"app": "train"})) != want {
			t.Errorf("app=train should match a template with %s: %v; error: %v", template, want, err)
		}
	}
}

func TestConventions(t *testing.T) {
	tektonClaim := func() *corev1.PersistentVolumeClaim {
		claim := f.Claim("x")
		claim.Labels = map[string]string{"tekton.dev/pipelineRun": "a", "app.kubernetes.io/component": "affinity-assistant",
			"app.kubernetes.io/instance": "affinity-assistant-1"}
		return claim
	}
	sparkMap := func(role string) f.Object {
		return f.Labelled(f.Labelled(f.ConfigMap("x"), "spark-app-selector", "spark-1"), "spark-role", role)
	}
	ofRunner := func(o f.Object) f.Object { return f.Labelled(o, "runner-pod", "runner") }
	dagsterJob := func() f.Object {
		return f.Labelled(f.Labelled(dueJob(), "app.kubernetes.io/instance", "dagster"), "dagster/run-id", "1")
	}
	tekton, spark, arc, dagster := convention("tekton"), convention("spark"), convention("arc"), convention("dagster")
	run(t, []row{
		{name: "tekton", objects: given(tektonClaim()), want: parentGone, flags: tekton},
		{name: "tekton, run exists", objects: given(tektonClaim(), f.PipelineRun.New("a")), want: parentExists,
			flags: tekton},
		{name: "tekton, another instance", objects: given(f.Labelled(tektonClaim(), "app.kubernetes.io/instance", "shop")),
			want: "keep managed", flags: tekton},
		{name: "tekton, not the assistant's", objects: given(f.Labelled(f.Claim("x"), "tekton.dev/pipelineRun", "a")),
			want: "keep no-job-link", flags: tekton},

		{name: "spark", objects: given(sparkMap("executor")), want: "wait parent-gone 24h0m0s", flags: spark},
		{name: "spark, a longer grace", objects: given(sparkMap("executor")), want: "wait parent-gone 48h0m0s",
			flags: both(spark, func(c *flags) { c.OrphanGrace = 48 * time.Hour })},
		{name: "spark, a Pod is left",
			objects: given(sparkMap("executor"), f.Labelled(f.FinishedPod("p", "", now), "spark-app-selector", "spark-1")),
			want:    parentExists, flags: spark},
		{name: "spark, the driver's", objects: given(sparkMap("driver")), want: "keep no-job-link", flags: spark},

		{name: "arc, Secret", objects: given(ofRunner(f.Secret("x"))), want: parentGone, flags: arc},
		{name: "arc, runner exists", objects: given(ofRunner(f.Pod("x", "")), f.Pod("runner", "")), want: parentExists,
			flags: arc},
		{name: "arc, runner exists, but the Pod is stuck", want: "wait stuck 1h0m0s",
			objects: given(ofRunner(f.Waiting(f.Pod("x", ""), "ErrImagePull")), f.Pod("runner", "")),
			flags:   both(arc, func(c *flags) { c.StuckTTL = time.Hour })},
		{name: "arc, runner is gone, and the Pod is stuck", want: parentGone,
			objects: given(ofRunner(f.Waiting(f.Pod("x", ""), "ErrImagePull"))),
			flags:   both(both(arc, seen("pods/runner")), func(c *flags) { c.StuckTTL = time.Hour })},
		{name: "arc, runner never seen", objects: given(ofRunner(f.Pod("x", ""))), want: parentUnknown, flags: arc},
		{name: "arc, runner gone", objects: given(ofRunner(f.Pod("x", ""))), want: parentGone,
			flags: both(arc, seen("pods/runner"))},
		{name: "arc, owned Pod", objects: given(ofRunner(f.OfReplicaSet(f.Pod("x", "")))), want: unfinished,
			flags: both(arc, seen("pods/runner"))},
		{name: "arc, ConfigMap", objects: given(ofRunner(f.ConfigMap("x"))), want: noVerdict, flags: arc},

		{name: "dagster", objects: given(dagsterJob()), want: succeeded, flags: dagster},
		{name: "dagster is off", objects: given(dagsterJob()), want: "keep managed"},
		{name: "dagster, another marker", objects: given(f.Annotated(dagsterJob(), "helm.sh/hook", "x")),
			want: "keep managed", flags: dagster},
		{name: "dagster, no run", objects: given(f.Labelled(dueJob(), "app.kubernetes.io/instance", "dagster")),
			want: "keep managed", flags: dagster},
	})
}

func TestNetworkCompanionsAndStatefulSets(t *testing.T) {
	set := &appsv1.StatefulSet{ObjectMeta: f.Meta("sts", "db"),
		Spec: appsv1.StatefulSetSpec{VolumeClaimTemplates: []corev1.PersistentVolumeClaim{*f.Claim("data")}}}
	bucket := f.Changed(f.Ingress("x", ""), func(i *networkingv1.Ingress) { i.Spec.DefaultBackend.Service = nil })
	run(t, []row{
		{name: "Ingress", objects: given(f.Of("gone", f.Ingress("x", "ui"))), want: orphan},
		{name: "Ingress to a bucket", objects: given(f.Of("gone", bucket)), want: "keep in-use"},
		{name: "NetworkPolicy", objects: given(f.Of("gone", f.NetworkPolicy("x", "app=a"))), want: orphan},
		{name: "NetworkPolicy of all Pods", objects: given(f.Of("gone", f.NetworkPolicy("x", ""))), want: "keep in-use"},
		{name: "NetworkPolicy of all Pods but some", objects: given(f.Of("gone", f.NetworkPolicy("x", "app notin (a)"))),
			want: "keep in-use"},
		{name: "budget of all Pods", objects: given(f.Of("gone", f.DisruptionBudget("x", ""))), want: "keep in-use"},
		{name: "claim of a StatefulSet", objects: given(f.Of("gone", f.Claim("data-db-12")), set), want: "keep in-use"},
		{name: "claim of a similar name", objects: given(f.Of("gone", f.Claim("data-db-old")), set), want: orphan},
	})
}
