package policy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	f "gleaner/test/fixture"
)

func dueJob() *batchv1.Job { return f.Succeeded("x", ago(day)) }

func writtenBy(o f.Object, manager, subresource, fields string) f.Object {
	o.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: manager, Subresource: subresource,
		FieldsV1: metav1.NewFieldsV1(fields)}})
	return o
}

func TestWhatAToolWouldCreateAgainStays(t *testing.T) {
	const spec, status = `{"f:spec":{}}`, `{"f:status":{}}`
	rows := []row{
		{name: "another value", objects: given(f.Labelled(f.Service("x"), "app.kubernetes.io/managed-by", "someone")),
			want: "wait job-gone 30m0s"},
		{name: "another manager", objects: given(writtenBy(dueJob(), "kubectl-create", "", spec)), want: succeeded},
		{name: "status subresource", objects: given(writtenBy(dueJob(), "HashiCorp", "status", status)), want: succeeded},
		{name: "status without a subresource", objects: given(writtenBy(dueJob(), "HashiCorp", "", status)), want: succeeded},
	}
	for _, newObject := range []func() f.Object{func() f.Object { return dueJob() },
		func() f.Object { return f.Service("x") }} {
		managed := func(name string, o f.Object) {
			rows = append(rows, row{name: f.Describe(o) + " " + name, objects: given(o), want: "keep managed"})
		}
		for _, key := range strings.Fields(`
			argocd.argoproj.io/tracking-id argocd.argoproj.io/hook argocd.argoproj.io/instance
			app.kubernetes.io/instance helm.sh/hook meta.helm.sh/release-name kustomize.toolkit.fluxcd.io/name
			helm.toolkit.fluxcd.io/name resourceset.fluxcd.controlplane.io/name karmada.io/managed
			kueue.x-k8s.io/multikueue-origin configmanagement.gke.io/managed config.k8s.io/owning-inventory
			kapp.k14s.io/app kapp.k14s.io/identity objectset.rio.cattle.io/hash applyset.kubernetes.io/part-of
			tanka.dev/environment vcluster.loft.sh/managed-by`) {
			managed("label "+key, f.Labelled(newObject(), key, ""))
			managed("annotation "+key, f.Annotated(newObject(), key, "x"))
		}
		managed("Pulumi's label", f.Labelled(newObject(), "app.kubernetes.io/managed-by", "Pulumi"))
		for _, manager := range []string{"HashiCorp", "Terraform", "pulumi-kubernetes-3f2a", "pulumi-resource-kubernetes.exe",
			"provider-kubernetes/demo"} {
			managed(manager, writtenBy(newObject(), manager, "", spec))
		}
	}
	run(t, rows)
}

func TestMarkThatIsNearlyRightKeeps(t *testing.T) {
	const badMark = "keep bad-mark"
	namespace := func(key string) f.Object { return f.Annotated(f.Namespace("batch"), key, "never") }
	onTemplate := dueJob()
	onTemplate.Spec.Template.Annotations = map[string]string{"gleaner/ttl": "never"}
	rows := []row{
		{name: "Namespace's TTL on a Job", objects: given(f.Annotated(dueJob(), "gleaner/succeeded-ttl", "30d")),
			want: badMark, says: "likely key is gleaner/ttl"},
		{name: "TTL on a Service", objects: given(f.Annotated(f.Service("x"), "gleaner/ttl", "never")), want: badMark,
			says: "likely key is gleaner/keep"},
		{name: "TTL on a claim", objects: given(f.Labelled(f.Of("gone", f.Claim("x")), "gleaner/ttl", "never")),
			want: badMark, says: "likely key is gleaner/keep"},
		{name: "TTL on a Namespace", objects: given(dueJob(), namespace("gleaner/ttl")), want: badMark,
			says: "gleaner/succeeded-ttl or gleaner/failed-ttl"},
		{name: "typo on a Namespace", objects: given(f.Service("x"), namespace("gleaner/kep")), want: badMark,
			says: "Its Namespace"},
		{name: "link in capitals", objects: given(f.Labelled(f.Service("x"), "gleaner/Job", "other")), want: badMark,
			says: "likely key is gleaner/job"},
		{name: "beside a TTL mark", objects: given(ttl(f.Labelled(dueJob(), "gleaner/keeep", "true"), "0")), want: badMark},
		{name: "typo before ttl", objects: given(f.Annotated(dueJob(), "gleaner_ttl", "never")), want: badMark,
			says: "likely key is gleaner/ttl"},
		{name: "key that a flag names", objects: given(f.Labelled(dueJob(), "gleaner/enabled", "true")), want: succeeded,
			flags: func(c *flags) {
				c.Selector = labels.SelectorFromSet(labels.Set{"gleaner/enabled": "true"})
			}},
		{name: "on the Pod template", objects: given(onTemplate), want: badMark, says: "Pod template"},
	}
	for _, key := range []string{"gleaner.io/keep", "gleaner/keeep", "Gleaner/Retain", "gleaner.keep", "gleaner-keep",
		"gleanr/keep", "gleaner/paused", "gleaner-paused"} {
		rows = append(rows, row{name: key, objects: given(f.Annotated(dueJob(), key, "true")), want: badMark,
			says: "likely key is gleaner/keep"})
	}
	for _, key := range []string{"gleaner", "gleaner-team", "gleaners.example/x", "example.com/keep", "gleaner/job"} {
		rows = append(rows, row{name: key, objects: given(f.Labelled(dueJob(), key, "x")), want: succeeded})
	}
	run(t, rows)
}

func TestPodThatWasDisruptedHasFailed(t *testing.T) {
	pod := func(status corev1.ConditionStatus) []f.Object {
		p := f.FinishedPod("x", "", ago(day))
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: status}}
		return given(p)
	}
	run(t, []row{{name: "True", objects: pod(corev1.ConditionTrue), want: failed},
		{name: "False", objects: pod(corev1.ConditionFalse), want: succeeded}})
}

func TestImplausibleFinishTimeKeeps(t *testing.T) {
	var rows []row
	for _, at := range []time.Time{time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), time.Unix(0, 0), time.Unix(-1, 0),
		time.Date(1, 1, 1, 0, 0, 1, 0, time.UTC)} {
		for _, o := range given(f.Succeeded("x", at), f.Failed("x", at), f.FinishedPod("x", "", at),
			f.JobSet.Ended("x", "Completed", at), f.Volcano("x", "Completed", at)) {
			rows = append(rows, row{name: f.Describe(o) + at.String(), objects: given(o), want: "keep no-finish-time"})
		}
	}
	run(t, rows)
}

func TestObjectPastTheLimitsOfTheCacheKeepsMore(t *testing.T) {
	mounting := func(n int) f.Object {
		job := f.Job("user")
		for i := range n {
			job.Spec.Template.Spec.Volumes = append(job.Spec.Template.Spec.Volumes, f.Mounting(fmt.Sprint("claim-", i))...)
		}
		return job
	}
	owned := dueJob()
	for i := range 8 {
		f.Owned(owned, f.CronJob(fmt.Sprint("cron-", i)))
	}
	longName := strings.Repeat("r", 33_000)
	run(t, []row{
		{name: "the last of many claims", objects: given(f.Of("gone", f.Claim("claim-999")), mounting(1000)),
			want: "keep in-use"},
		{name: "not among a few claims", objects: given(f.Of("gone", f.Claim("claim-999")), mounting(64)),
			want: "wait job-gone 30m0s"},
		{name: "Role with a long name", objects: given(f.Of("gone", f.Role(longName)), f.RoleBinding("b", longName, "a")),
			want: "keep in-use"},
		{name: "the last of many owners", objects: given(f.Owned(owned, f.Job("other"))), want: "keep owned",
			flags: func(c *flags) {
				c.AllowOwners = append(c.AllowOwners, f.TypeOf(f.CronJob("")).GroupKind())
			}},
	})
}
