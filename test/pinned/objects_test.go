package pinned

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	f "gleaner/test/fixture"
)

const namespace = "batch"

var (
	// The dates are fixed, and so far from today that no verdict depends on when the test runs.
	past   = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	future = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

	kubeflow = []f.System{f.PyTorchJob, f.TFJob, f.XGBoostJob, f.PaddleJob, f.JAXJob, f.MPIJob}
	systems  = append([]f.System{f.JobSet, f.TrainJob, f.RayJob, f.VolcanoJob, f.Spark}, kubeflow...)
)

// addFixtures adds an object for every kind and every reason. add returns its argument with the UID that it got.
func addFixtures(add func(f.Object) f.Object) {
	add(f.Namespace(namespace))
	addJobs(add)
	addServicesAndSlices(add)
	addCustomWorkloads(add)
	addCompanions(add)

	add(f.Annotated(f.Namespace("kept"), "gleaner/keep", "true"))
	add(f.In("kept", f.Succeeded("done", past)))
	add(f.Annotated(f.Annotated(f.Namespace("own-ttls"), "gleaner/succeeded-ttl", "1h"), "gleaner/failed-ttl", "a week"))
	add(f.In("own-ttls", f.Succeeded("done", past)))
	add(f.In("own-ttls", f.Failed("failed", past)))
}

func addJobs(add func(f.Object) f.Object) {
	add(f.Job("running"))
	add(f.Succeeded("succeeded", past))
	add(f.Failed("failed", past))
	add(f.Succeeded("recent", future))
	add(f.Annotated(f.Succeeded("marked", past), "gleaner/keep", "true"))
	add(f.Annotated(f.Succeeded("ttl", past), "gleaner/ttl", "3d"))
	add(f.Annotated(f.Succeeded("ttl-never", past), "gleaner/ttl", "never"))
	add(f.Annotated(f.Succeeded("ttl-unreadable", past), "gleaner/ttl", "soon"))
	add(f.Labelled(f.Succeeded("managed", past), "helm.sh/hook", "post-install"))
	add(f.Held(f.Succeeded("orphan-finalizer", past), "orphan"))
	ownTTL := f.Failed("own-ttl", past)
	ownTTL.Spec.TTLSecondsAfterFinished = new(int32(60))
	add(ownTTL)
	nightly := add(f.CronJob("nightly"))
	add(f.Owned(f.Succeeded("nightly-1", past), nightly))
	add(f.Owned(f.Succeeded("nightly-2", past.Add(time.Hour)), nightly))
	add(f.IndexedJob("no-service", "missing"))
	add(f.Using(f.Labelled(f.Job("task-0"), "app", "funnel-executor"), "{serviceAccountName: executor}"))

	add(f.FinishedPod("finished", "gone", past))
	add(f.Owned(f.FinishedPod("owned", "running", past), nightly))
}

func addServicesAndSlices(add func(f.Object) f.Object) {
	add(f.Owned(f.Slice("running-abc", "running"), add(f.Service("running"))))
	add(f.Owned(f.Slice("orphan-abc", "orphan"), add(f.Service("orphan"))))
	add(f.Owned(f.Slice("serving-abc", "serving", "10.1.0.1"), add(f.Service("serving"))))
	add(f.Selecting("by-uid", "controller-uid", "0a1b2c3d"))
	add(f.Of("gone", f.WithClusterIP(f.Selecting("labelled", "app", "web"))))
	add(f.Selecting("unrelated", "app", "web"))
	add(f.Labelled(f.Service("managed"), "app.kubernetes.io/instance", "web"))
	add(f.Service("selects-pod"))
	add(f.Pod("selected", "selects-pod"))
	add(f.Service("subdomain"))
	add(f.IndexedJob("has-service", "subdomain"))

	add(f.Slice("stray", "gone"))
	add(f.Owned(f.Slice("stray-owned", "gone"), f.Service("gone")))
	add(f.Slice("nameless", ""))
	add(f.Labelled(f.Slice("foreign", "gone"), "endpointslice.kubernetes.io/managed-by", "mesh"))
}

func addCustomWorkloads(add func(f.Object) f.Object) {
	add(f.JobSet.New("running"))
	add(f.JobSet.Ended("completed", "Completed", past))
	add(f.Set(f.JobSet.Ended("own-ttl", "Failed", past), "spec.ttlSecondsAfterFinished", "60"))
	add(f.TrainJob.Ended("complete", "Complete", past))
	for _, system := range kubeflow {
		add(system.Ended("succeeded", "Succeeded", past))
		add(f.Set(system.Ended("keeps-pods", "Failed", past), "spec.runPolicy.cleanPodPolicy", "None"))
	}
	cleaning := add(f.Set(f.PyTorchJob.Ended("cleans", "Succeeded", future), "spec.runPolicy.cleanPodPolicy", "All"))
	add(f.Owned(f.Selecting("cleans-worker-0", "training.kubeflow.org/job-name", "cleans"), cleaning))
	add(f.Ray("succeeded", "Complete", "SUCCEEDED", past))
	add(f.Ray("stopped", "Complete", "STOPPED", past))
	add(f.Set(f.Ray("no-end-time", "Failed", "FAILED", past), "status.endTime", `""`))
	add(f.Volcano("completed", "Completed", past))
	add(f.Volcano("aborted", "Aborted", past))
	add(f.Set(f.Spark.New("completed"), "status",
		"{applicationState: {state: COMPLETED}, terminationTime: "+f.Time(past)+"}"))
}

func addCompanions(add func(f.Object) f.Object) {
	for _, name := range []string{"unused", "used"} {
		add(f.Of("gone", f.ConfigMap(name)))
		add(f.Of("gone", f.Secret(name)))
		add(f.Of("gone", f.ServiceAccount(name)))
		add(f.Of("gone", f.Claim(name)))
		add(f.Of("gone", f.Role(name)))
	}
	add(f.Using(f.Job("user"),
		"{serviceAccountName: used, volumes: [{name: a, configMap: {name: used}}, "+
			"{name: b, persistentVolumeClaim: {claimName: used}}]}"))
	add(f.Using(f.Pod("user", "user"), "{imagePullSecrets: [{name: used}]}"))
	add(f.Of("running", f.ConfigMap("job-exists")))
	add(f.OfTask("task", f.ConfigMap("funnel-worker-config-task")))
	add(f.OfTask("task", f.ServiceAccount("funnel-shared")))

	add(f.Of("gone", f.RoleBinding("used", "used", "used")))
	add(f.Of("gone", f.RoleBinding("unused", "other", "unused")))
	add(f.Changed(f.Of("gone", f.RoleBinding("everyone", "other", "")), func(binding *rbacv1.RoleBinding) {
		binding.Subjects[0] = rbacv1.Subject{
			APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: "system:serviceaccounts",
		}
	}))

	add(f.Claim("unlabelled"))
	add(f.Of("gone", f.Volume("released", namespace, "gone")))
	add(f.Of("gone", f.Volume("bound", namespace, "used")))
	add(f.Of("gone", f.Volume("bound-to-unlabelled", namespace, "unlabelled")))
	add(f.Changed(f.Of("gone", f.Volume("not-retained", namespace, "gone")), func(volume *corev1.PersistentVolume) {
		volume.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
	}))
}

// inNamespace puts a namespaced object that names no namespace into the fixtures' own.
func inNamespace(o f.Object) f.Object {
	if kind := f.TypeOf(o).Kind; o.GetNamespace() == "" && kind != "Namespace" && kind != "PersistentVolume" {
		o.SetNamespace(namespace)
	}
	return o
}
