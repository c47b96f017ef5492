package integration

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func ofRun(value string, o f.Object) f.Object { return f.Labelled(o, "run", value) }

func TestSystemLinkedClaimGoesOnlyIfItsParentWasSeen(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, withCRDs)}
	flags := []string{"--kinds=service,configmap,pvc", "--link=run=workflow"}
	parent := exp.create(f.Workflow.New("train"))
	exp.goes(ofRun("train", f.Claim("seen")))
	exp.goes(ofRun("train", f.WithClusterIP(f.Selecting("ui", "app", "ui"))))
	exp.goes(ofRun("typo", f.ConfigMap("restorable")))
	exp.stays(ofRun("typo", f.Claim("unseen")))
	exp.stays(ofRun("other", f.ConfigMap("of-another")))
	exp.stays(f.Argo("other", "Succeeded", longAgo))
	g := exp.start(flags...)
	g.awaitMetric(3, "gleaner_objects", "reason=parent-exists")
	g.stop()

	exp.delete(parent)
	exp.assertContains(exp.explain("pvc/seen", flags...), "wait (parent-gone)")
	exp.runAndCheck(flags...).awaitMetric(1, "gleaner_objects", "reason=parent-unknown")
}

func TestParentWhoseCRDIsMissingIsNotGone(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, private(t))}
	flags := []string{"--kinds=service,configmap", "--link=run=mpijob"}
	configMap := exp.stays(ofRun("train", f.ConfigMap("config")))
	if verdict := exp.plan(flags...)["configmap/config"]; verdict != "keep parent-unknown" {
		t.Errorf("plan says %q", verdict)
	}
	exp.runAndCheck(flags...).awaitMetric(1, "gleaner_objects", "reason=parent-unknown")
	_, err := exp.plane.Install(t.Context(), f.MPIJobV2)
	exp.must(err)
	exp.awaitGone(configMap)
}

func TestParentThatTheCacheHasNotSeenKeeps(t *testing.T) {
	for _, link := range []string{"run=pod", "run=pod:app"} {
		t.Run(link, func(t *testing.T) {
			env := newTestEnv(t, bare)
			stalled := env.stallWatches("pods")
			g := env.start("--kinds=configmap", "--link", link)
			stalled.Store(true)
			env.create(f.Labelled(f.Pod("a", ""), "app", "a"))
			configMap := env.create(ofRun("a", f.ConfigMap("config")))
			g.assertSavedByLiveCheck(configMap)
		})
	}
}

func deployment(kind, podSpec string) f.Object {
	return f.Parse(`{apiVersion: apps/v1, kind: ` + kind + `, metadata: {name: web}, spec: {
		selector: {matchLabels: {app: ` + kind + `}}, template: {metadata: {labels: {app: ` + kind + `}},
		spec: {containers: [{name: main, image: example.invalid/web}], ` + podSpec + `}}}}`)
}

func TestTemplatesAndPullSecretsKeepCompanions(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	cronJob := f.CronJob("nightly")
	cronJob.Spec.JobTemplate.Spec.Template.Spec.Volumes = f.Mounting("of-cronjob")
	exp.create(cronJob)
	exp.create(deployment("Deployment", "volumes: [{name: v, configMap: {name: of-deployment}}]"))
	exp.create(deployment("StatefulSet", "serviceAccountName: of-statefulset"))
	exp.create(deployment("DaemonSet", "imagePullSecrets: [{name: of-daemonset}]"))
	exp.create(f.Changed(f.ServiceAccount("builder"), func(a *corev1.ServiceAccount) {
		a.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "of-account"}}
	}))
	exp.create(f.Changed(f.Ingress("shop", "shop"), func(i *networkingv1.Ingress) {
		i.Spec.TLS = []networkingv1.IngressTLS{{SecretName: "of-ingress"}}
	}))
	exp.stays(f.Of("gone", f.Claim("of-cronjob")))
	for _, o := range []f.Object{
		f.ConfigMap("of-deployment"), f.ServiceAccount("of-statefulset"), f.Secret("of-daemonset"), f.Secret("of-account"),
		f.Secret("of-ingress"), f.NetworkPolicy("of-template", "app=Deployment"),
	} {
		exp.stays(ofRun("gone", o))
	}
	exp.goes(ofRun("gone", f.Secret("unused")))
	flags := []string{"--kinds=service,configmap,secret,sa,pvc,netpol", "--link=run=job"}
	if verdict := exp.plan(flags...)["secret/of-ingress"]; verdict != "keep in-use" {
		t.Errorf("plan says %q", verdict)
	}
	exp.runAndCheck(flags...)
}

func TestSystemNetworkAndCustomCompanions(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, withCRDs)}
	file := exp.writeFile("kinds.yaml",
		"kinds: [{name: route, apiVersion: net.example.com/v1, kind: Route, resource: routes, companion: true}]")
	exp.create(f.Labelled(f.Pod("running", ""), "app", "running"))
	exp.create(f.Labelled(f.FinishedPod("done", "", longAgo), "app", "done"))
	exp.create(f.Slice("serving", "serving", "10.0.0.1"))
	exp.create(&corev1.Service{
		ObjectMeta: f.Meta("service", "external"),
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "example.invalid"},
	})
	for _, o := range []f.Object{
		f.Ingress("serving", "serving"), f.Ingress("external", "external"),
		f.NetworkPolicy("running", "app=running"), f.NetworkPolicy("expression", "app in (running,other)"),
		f.DisruptionBudget("running", "app=running"),
	} {
		exp.stays(f.Of("gone", o))
	}
	for _, o := range []f.Object{
		f.Ingress("idle", "idle"), f.NetworkPolicy("done", "app=done"), f.NetworkPolicy("narrowed", "app=running,tier"),
		f.DisruptionBudget("done", "app in (done)"), f.Route.New("custom"),
	} {
		exp.goes(f.Of("gone", o))
	}
	exp.runAndCheck("--kinds=service,ing,netpol,pdb,route", "--kind-file", file)
	for _, o := range exp.gone {
		exp.restoreWithKubectl(o, "yaml")
	}
}

func TestFeaturesThatAreOffAreNotWatched(t *testing.T) {
	// The workloads count in a cascade whatever --guard-kinds says.
	const always = "jobs namespaces cronjobs daemonsets deployments statefulsets"
	for flags, more := range map[string]string{
		"--kinds=job --guard-kinds=none":                               "",
		"--kinds=job,service,endpointslice --guard-kinds=none":         "services endpointslices pods",
		"--kinds=job,configmap --guard-kinds=pod --convention=dagster": "configmaps pods",
		"--kinds=job --guard-kinds=pod,persistentvolumeclaim,persistentvolume": "pods persistentvolumeclaims " +
			"persistentvolumes",
	} {
		t.Run(flags, func(t *testing.T) {
			env := newTestEnv(t, bare)
			env.start(strings.Fields(flags)...)
			want, watched := sets.New(strings.Fields(always+" "+more)...), sets.New[string]()
			// After a plain list, gleaner may be ready before it has opened the watch.
			env.poll(func() bool {
				for _, r := range env.proxy.Requests(func(r proxy.Request) bool { return r.Verb == "watch" }) {
					watched.Insert(r.Resource)
				}
				return watched.IsSuperset(want)
			})
			if diff := cmp.Diff(want, watched); diff != "" {
				t.Error(diff)
			}
		})
	}
}
