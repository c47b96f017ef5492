package policy_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/kinds"
	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

const (
	succeeded = "delete succeeded 0s"
	failed    = "wait failed 144h0m0s"
)

func torch(condition, podPolicy string) *unstructured.Unstructured {
	return f.Set(f.PyTorchJob.Ended("x", condition, ago(day)), "spec.runPolicy.cleanPodPolicy", podPolicy)
}

func TestCustomWorkloads(t *testing.T) {
	at := ago(day)
	const ownTTL = "spec.runPolicy.ttlSecondsAfterFinished"
	run(t, []row{
		{name: "JobSet running", objects: given(f.JobSet.Ended("x", "Suspended", at)), want: "keep unfinished"},
		{name: "JobSet", objects: given(f.JobSet.Ended("x", "Completed", at)), want: succeeded},
		{name: "JobSet's own TTL",
			objects: given(f.Set(f.JobSet.Ended("x", "Failed", at), "spec.ttlSecondsAfterFinished", "86400")),
			want:    "wait own-ttl 5m0s"},
		{name: "own TTL of centuries",
			objects: given(f.Set(f.JobSet.Ended("x", "Failed", at), "spec.ttlSecondsAfterFinished", "99999999999")),
			want:    "keep own-ttl"},
		{name: "own TTL is text",
			objects: given(f.Set(f.JobSet.Ended("x", "Failed", at), "spec.ttlSecondsAfterFinished", "1h")),
			want:    "keep bad-ttl"},
		{name: "own TTL is negative",
			objects: given(f.Set(f.JobSet.Ended("x", "Failed", at), "spec.ttlSecondsAfterFinished", "-1")),
			want:    "keep bad-ttl"},
		{name: "condition is False",
			objects: given(f.Set(f.JobSet.New("x"), "status.conditions", `[{type: Completed, status: "False"}]`)),
			want:    "keep unfinished"},
		{name: "status of a strange shape",
			objects: given(f.Set(f.JobSet.New("x"), "status.conditions", `[3, {type: [Completed]}]`)), want: "keep unfinished"},
		{name: "TrainJob's JobSet", objects: given(f.Owned(f.JobSet.Ended("x", "Completed", at), f.TrainJob.New("x"))),
			want: "keep owned"},
		{name: "TrainJob", objects: given(f.TrainJob.Ended("x", "Complete", at)), want: succeeded},

		{name: "policy not stored", objects: given(f.TFJob.Ended("x", "Succeeded", at)), want: succeeded},
		{name: "policy All", objects: given(torch("Failed", "All")), want: failed},
		{name: "policy None", objects: given(torch("Succeeded", "None")), want: "keep keep-pods"},
		{name: "policy None, failed", objects: given(torch("Failed", "None")), want: "keep keep-pods"},
		{name: "policy None, own TTL", objects: given(f.Set(torch("Failed", "None"), ownTTL, "86100")),
			want: "delete own-ttl 0s"},
		{name: "policy None, TTL mark", objects: given(ttl(torch("Failed", "None"), "1d")), want: "delete ttl-mark 0s"},
		{name: "MPIJob v1's TTL", objects: given(f.Set(f.MPIJob.Ended("x", "Failed", at), ownTTL, "86100")),
			want: "delete own-ttl 0s"},

		{name: "Ray succeeded", objects: given(f.Ray("x", "Complete", "SUCCEEDED", at)), want: succeeded},
		{name: "Ray stopped", objects: given(f.Ray("x", "Complete", "STOPPED", at)), want: failed},
		{name: "Ray retrying", objects: given(f.Ray("x", "Retrying", "FAILED", at)), want: "keep unfinished"},
		{name: "Ray's TTL is its cluster's",
			objects: given(f.Set(f.Ray("x", "Failed", "FAILED", at), "spec.ttlSecondsAfterFinished", "0")), want: failed},
		{name: "Ray with no end time", objects: given(f.Set(f.Ray("x", "Failed", "FAILED", at), "status.endTime", "null")),
			want: "keep no-finish-time"},
		{name: "Volcano", objects: given(f.Volcano("x", "Completed", at)), want: succeeded},
		{name: "Volcano terminated", objects: given(f.Volcano("x", "Terminated", at)), want: failed},
		{name: "Volcano aborted", objects: given(f.Volcano("x", "Aborted", at)), want: "keep unfinished"},
	})
}

func TestPod(t *testing.T) {
	pod := func(change func(*corev1.PodStatus)) []f.Object {
		return given(f.Changed(f.FinishedPod("x", "j", ago(9*day)), func(p *corev1.Pod) { change(&p.Status) }))
	}
	recent := f.FinishedPod("y", "j", ago(day)).Status.ContainerStatuses
	conditions := []corev1.PodCondition{{LastTransitionTime: metav1.NewTime(ago(day))},
		{LastTransitionTime: metav1.NewTime(ago(9 * day))}}
	run(t, []row{
		{name: "pending", objects: given(f.Pod("x", "j")), want: noVerdict},
		{name: "last container", objects: pod(func(s *corev1.PodStatus) { s.InitContainerStatuses = recent }),
			want: succeeded},
		{name: "never started", want: failed, objects: pod(func(s *corev1.PodStatus) {
			s.Phase, s.ContainerStatuses, s.Conditions = corev1.PodFailed, nil, conditions
		})},
		{name: "container lost", want: succeeded, objects: pod(func(s *corev1.PodStatus) {
			s.ContainerStatuses, s.Conditions = append(s.ContainerStatuses, corev1.ContainerStatus{}), conditions
		})},
		{name: "no time at all", objects: pod(func(s *corev1.PodStatus) { s.ContainerStatuses = nil }),
			want: "keep no-finish-time"},
		{name: "owned, though allowed", objects: given(f.Owned(f.FinishedPod("x", "j", ago(day)), f.Job("j"))),
			want: "keep owned", flags: func(c *flags) {
				c.AllowOwners = []schema.GroupKind{{Group: "batch", Kind: "Job"}}
			}},
	})
}

func TestKubeflowService(t *testing.T) {
	of := func(owner f.Object) []f.Object {
		return given(f.Owned(f.Selecting("x-worker-0", "training.kubeflow.org/job-name", "x"), owner), owner)
	}
	const gone = "wait pods-gone 30m0s"
	run(t, []row{
		{name: "All", objects: of(torch("Failed", "All")), want: gone},
		{name: "Running", objects: of(torch("Succeeded", "Running")), want: gone},
		{name: "None", objects: of(torch("Succeeded", "None")), want: "keep owned"},
		{name: "not stored", objects: of(torch("Succeeded", "null")), want: "keep owned"},
		{name: "unfinished", objects: of(torch("Running", "All")), want: "keep owned"},
		{name: "owner kept", objects: of(f.Labelled(torch("Failed", "All"), "gleaner/keep", "true")), want: "keep owned"},
		{name: "owner not seen", objects: of(torch("Failed", "All"))[:1], want: "keep owned"},
		{name: "owner's namesake",
			objects: append(of(torch("Running", "All"))[:1], f.Set(torch("Failed", "All"), "metadata.uid", "other")),
			want:    "keep owned"},
		{name: "endpoint", objects: append(of(torch("Failed", "All")), f.Slice("s", "x-worker-0", "10.0.0.1")),
			want: "keep in-use"},
	})
}

func funnel(c *flags) { c.Conventions = []*kinds.Convention{kinds.Funnel} }

func TestCompanions(t *testing.T) {
	volume := func() *corev1.PersistentVolume { return f.Of("j", f.Volume("v", "batch", "x")) }
	bound := func(subject rbacv1.Subject) []f.Object {
		return given(f.Changed(f.Of("j", f.RoleBinding("b", "x", "x")),
			func(b *rbacv1.RoleBinding) { b.Subjects[0] = subject }))
	}
	rows := []row{
		{name: "orphan", objects: given(f.Of("j", f.ConfigMap("x"))), want: orphan},
		{name: "empty label", objects: given(f.Of("", f.ConfigMap("x"))), want: "keep no-job-link"},
		{name: "Job exists", objects: given(f.Of("x", f.Secret("x")), due()), want: "keep job-exists"},
		{name: "owned", objects: given(f.Owned(f.Of("j", f.Secret("x")), f.Job("y"))), want: "keep owned"},
		{name: "managed", objects: given(f.Labelled(f.Of("j", f.Claim("x")), "helm.sh/hook", "x")), want: "keep managed"},
		{name: "used by a finished Job",
			objects: given(f.Of("j", f.ServiceAccount("x")), f.Using(f.Succeeded("y", now), "{serviceAccountName: x}")),
			want:    orphan},
		{name: "default ServiceAccount", objects: given(f.Of("j", f.ServiceAccount("default")), f.Job("y")),
			want: "keep in-use"},
		{name: "namesake of another kind",
			objects: given(f.Of("j", f.Secret("x")), f.Using(f.Job("y"), "{serviceAccountName: x}")), want: orphan},

		{name: "bound Role", objects: given(f.Of("j", f.Role("x")), f.RoleBinding("b", "x", "y")), want: "keep in-use"},
		{name: "binding in use",
			objects: given(f.Of("j", f.RoleBinding("b", "r", "x")), f.Using(f.Job("y"), "{serviceAccountName: x}")),
			want:    "keep in-use"},
		{name: "binding not in use", objects: given(f.Of("j", f.RoleBinding("b", "r", "x")), f.Job("y")), want: orphan},
		{name: "binding to another namespace",
			objects: bound(rbacv1.Subject{Kind: "ServiceAccount", Name: "x", Namespace: "other"}), want: "keep in-use"},
		{name: "binding to all ServiceAccounts",
			objects: bound(rbacv1.Subject{Kind: "Group", Name: "system:serviceaccounts:batch"}), want: "keep in-use"},

		{name: "volume", objects: given(volume()), want: orphan},
		{name: "volume with its claim", objects: given(volume(), f.Claim("x")), want: "keep claim-exists"},
		{name: "volume whose claim a Job awaits",
			objects: given(volume(), f.Using(f.Job("y"), "{volumes: [{persistentVolumeClaim: {claimName: x}}]}")),
			want:    "keep in-use"},
		{name: "volume with no claimRef",
			objects: given(f.Changed(volume(), func(v *corev1.PersistentVolume) { v.Spec.ClaimRef = nil })),
			want:    "keep no-job-link"},
		{name: "volume of a system namespace", objects: given(f.Of("j", f.Volume("v", "kube-system", "x")))},
		{name: "volume not retained", want: "keep not-retained",
			objects: given(f.Changed(volume(), func(v *corev1.PersistentVolume) {
				v.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
			}))},

		{name: "Funnel", objects: given(f.OfTask("t1", f.Role("funnel-worker-sa-batch-t1-role"))), want: orphan,
			flags: funnel},
		{name: "Funnel, convention off", objects: given(f.OfTask("t1", f.ConfigMap("funnel-worker-config-t1"))),
			want: noVerdict},
		{name: "Funnel, shared", objects: given(f.OfTask("t1", f.ServiceAccount("funnel-worker-sa-batch"))),
			want: "keep no-job-link", flags: funnel},
		{name: "Funnel, a longer ID", objects: given(f.OfTask("t1", f.ConfigMap("funnel-worker-config-t12"))),
			want: "keep no-job-link", flags: funnel},
	}
	for spec, companion := range map[string]f.Object{
		"{serviceAccountName: x}":                                            f.ServiceAccount("x"),
		"{imagePullSecrets: [{name: x}]}":                                    f.Secret("x"),
		"{volumes: [{secret: {secretName: x}}]}":                             f.Secret("x"),
		"{volumes: [{configMap: {name: x}}]}":                                f.ConfigMap("x"),
		"{volumes: [{persistentVolumeClaim: {claimName: x}}]}":               f.Claim("x"),
		"{volumes: [{projected: {sources: [{secret: {name: x}}]}}]}":         f.Secret("x"),
		"{volumes: [{projected: {sources: [{configMap: {name: x}}]}}]}":      f.ConfigMap("x"),
		"{volumes: [{csi: {nodePublishSecretRef: {name: x}}}]}":              f.Secret("x"),
		"{volumes: [{azureFile: {secretName: x}}]}":                          f.Secret("x"),
		"{containers: [{env: [{valueFrom: {secretKeyRef: {name: x}}}]}]}":    f.Secret("x"),
		"{containers: [{env: [{valueFrom: {configMapKeyRef: {name: x}}}]}]}": f.ConfigMap("x"),
		"{initContainers: [{envFrom: [{configMapRef: {name: x}}]}]}":         f.ConfigMap("x"),
		"{ephemeralContainers: [{envFrom: [{secretRef: {name: x}}]}]}":       f.Secret("x"),
	} {
		rows = append(rows,
			row{name: "Job with " + spec, objects: given(f.Of("j", companion), f.Using(f.Job("y"), spec)), want: "keep in-use"},
			row{name: "Pod with " + spec, objects: given(f.Of("j", companion), f.Using(f.Pod("y", "y"), spec)),
				want: "keep in-use"})
	}
	run(t, rows)
}

func TestWhatStopsUnfinishedWork(t *testing.T) {
	executor := func(job *batchv1.Job) *batchv1.Job { return f.Labelled(job, "app", "funnel-executor") }
	stop := func(c *flags) { c.Policy.MissingServiceTTL = time.Hour }
	indexed := func(change func(*batchv1.Job)) []f.Object { return given(f.Changed(f.IndexedJob("x", "x"), change)) }
	run(t, []row{
		{name: "executor", objects: given(executor(f.Job("t1-0"))), want: "wait worker-gone 30m0s", flags: funnel},
		{name: "executor, convention off", objects: given(executor(f.Job("t1-0"))), want: "keep unfinished"},
		{name: "executor with its worker", objects: given(executor(f.Job("t1-0")), f.Failed("t1", now)),
			want: "keep unfinished", flags: funnel},
		{name: "executor with no number", objects: given(executor(f.Job("t1-x"))), want: "keep unfinished", flags: funnel},
		{name: "not an executor", objects: given(f.Job("t1-0")), want: "keep unfinished", flags: funnel},
		{name: "executor, owned", objects: given(f.Owned(executor(f.Job("t1-0")), f.Job("y"))), want: "keep unfinished",
			flags: funnel},
		{name: "executor, marked", objects: given(ttl(executor(f.Job("t1-0")), "never")), want: "keep unfinished",
			flags: funnel},
		{name: "executor, finished", objects: given(executor(f.Failed("t1-0", now))), want: "wait worker-gone 30m0s",
			flags: funnel},
		{name: "executor, due anyway", objects: given(executor(f.Succeeded("t1-0", ago(day)))), want: succeeded,
			flags: funnel},

		{name: "no Service, by default", objects: given(f.IndexedJob("x", "x")), want: "keep service-missing"},
		{name: "no Service", objects: given(f.IndexedJob("x", "x")), want: "wait service-missing 1h0m0s", flags: stop},
		{name: "a Service", objects: given(f.IndexedJob("x", "x"), f.Service("x")), want: "keep unfinished", flags: stop},
		{name: "no subdomain", objects: given(f.IndexedJob("x", "")), want: "keep unfinished", flags: stop},
		{name: "not Indexed", objects: indexed(func(j *batchv1.Job) { j.Spec.CompletionMode = nil }), want: "keep unfinished",
			flags: stop},
		{name: "suspended", objects: indexed(func(j *batchv1.Job) { j.Spec.Suspend = new(true) }), want: "keep unfinished",
			flags: stop},
		{name: "run elsewhere",
			objects: indexed(func(j *batchv1.Job) { j.Spec.ManagedBy = new("kueue.x-k8s.io/multikueue") }),
			want:    "keep unfinished", flags: stop},
		{name: "about to complete",
			objects: given(f.WithConditions(f.IndexedJob("x", "x"), now, batchv1.JobSuccessCriteriaMet)),
			want:    "keep unfinished", flags: stop},
		{name: "owned", objects: given(f.Owned(f.IndexedJob("x", "x"), f.JobSet.New("x"))), want: "keep unfinished",
			flags: stop},
		{name: "managed", objects: given(f.Labelled(f.IndexedJob("x", "x"), "helm.sh/hook", "x")),
			want: "keep service-missing", flags: stop},
	})
}

func TestAdoption(t *testing.T) {
	for name, test := range map[string]struct {
		objects []f.Object
		want    bool
	}{
		"its own Job":           {given(f.Service("x"), f.IndexedJob("x", "x")), true},
		"another name":          {given(f.Selecting("x", "job-name", "y"), f.Job("y")), false},
		"two Jobs":              {given(f.Of("x", f.Selecting("x", "job-name", "y")), f.Job("x"), f.Job("y")), false},
		"another Job's DNS too": {given(f.Service("x"), f.Job("x"), f.IndexedJob("y", "x")), false},
		"terminating Job":       {given(f.Service("x"), terminating(f.Job("x"))), false},
		"managed Job":           {given(f.Service("x"), f.Labelled(f.Job("x"), "helm.sh/hook", "x")), false},
		"managed Service":       {given(f.Labelled(f.Service("x"), "helm.sh/hook", "x"), f.Job("x")), false},
		"kept Service":          {given(f.Labelled(f.Service("x"), "gleaner/keep", "x"), f.Job("x")), false},
	} {
		for _, on := range []bool{true, false} {
			c := defaults()
			if c.Adopt = on; (c.evaluate(t, policy.GraceTimer{}, now, test.objects...).AdoptBy != nil) != (test.want && on) {
				t.Errorf("%s, with --adopt=%v: want %v", name, on, test.want && on)
			}
		}
	}
}
