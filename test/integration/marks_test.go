package integration

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	f "gleaner/test/fixture"
	"gleaner/test/process"
)

func TestFieldManagerOfADeploymentToolKeeps(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	jobs := exp.plane.Client.BatchV1().Jobs(exp.namespace)
	write := func(name, creator, finisher string) *batchv1.Job {
		job, err := jobs.Create(t.Context(), f.Job(name), metav1.CreateOptions{FieldManager: creator})
		exp.must(err)
		job.Status = f.Failed(name, longAgo).Status
		job, err = jobs.UpdateStatus(t.Context(), job, metav1.UpdateOptions{FieldManager: finisher})
		exp.must(err)
		return job
	}
	exp.kept = []f.Object{
		write("terraform", "HashiCorp", "job-controller"), write("ours", "acme-deployer", "job-controller"),
	}
	exp.gone = []f.Object{write("only-status", "kubectl-create", "HashiCorp")}
	exp.stays(f.Labelled(f.Succeeded("ml", longAgo), "team", "ml"))
	exp.goes(f.Labelled(f.Succeeded("web", longAgo), "team", "web"))
	exp.runAndCheck("--managed-marker=manager:acme,team=ml")
}

func TestBadMarkKeepsAndSaysWhatToWrite(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	job := exp.stays(f.Annotated(f.Succeeded("typo", longAgo), "gleaner.io/keep", "true"))
	g := exp.runAndCheck()
	exp.assertContains(g.awaitLog("keeping an object because of").Message, "the likely key is gleaner/keep")
	exp.await("an Event", func() bool {
		events, err := exp.plane.Client.CoreV1().Events(exp.namespace).
			List(t.Context(), metav1.ListOptions{FieldSelector: "reason=BadMark"})
		return err == nil && len(events.Items) == 1
	})
	_, warnings, _ := exp.command("plan", "-n", exp.namespace)
	exp.assertContains(warnings, "gleaner.io/keep", "the likely key")

	exp.markNamespace("ttl", "never")
	due := exp.createDue("due", 3)
	g.awaitMetric(4, "gleaner_objects", "reason=bad-mark")
	exp.await("a second warning", g.hasLogged(2, "keeping an object because of"))
	if lines := len(g.logs("keeping an object because of")); lines != 2 {
		t.Errorf("%d warnings for one mark on a Job and one on the Namespace", lines)
	}
	exp.markNamespace("ttl", "")
	exp.must(exp.annotate(job, "gleaner.io/keep", ""))
	exp.awaitGone(append(due, job)...)
}

// restoreWithKubectl pipes gleaner restore into kubectl, and returns the object that it has created.
func (env *testEnv) restoreWithKubectl(o f.Object, format string) *unstructured.Unstructured {
	env.Helper()
	manifest := env.output("restore", f.Describe(o), "-n", env.namespace, "--store", env.store, "-o", format)
	file := env.writeFile("restored", manifest)
	kubectl, err := process.Tool(env.Context(), "kubectl")
	env.must(err)
	_, err = process.Run(env.Context(), kubectl, "--kubeconfig", env.plane.Kubeconfig, "--cache-dir", env.dir,
		"apply", "-f", file)
	env.must(err)
	restored, err := env.plane.Resource(o).Get(env.Context(), o.GetName(), metav1.GetOptions{})
	env.must(err)
	return restored
}

func TestRetainedVolumeIsRestorable(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	volume := f.Of("gone", f.Volume(exp.namespace, exp.namespace, "data"))
	volume.Spec.ClaimRef.UID = exp.goes(f.Changed(f.Of("gone", f.Claim("data")), func(c *corev1.PersistentVolumeClaim) {
		c.Spec.VolumeName = volume.Name
	})).GetUID()
	exp.goes(volume)
	exp.runAndCheck("--kinds=service,pvc,pv")
	exp.assertContains(exp.explain("pvc/data"), `PersistentVolume "`+volume.Name+`"`)
	spec := exp.restoreWithKubectl(volume, "yaml").Object["spec"].(map[string]any)
	handle, claimUID := spec["csi"].(map[string]any)["volumeHandle"], spec["claimRef"].(map[string]any)["uid"]
	if handle != volume.Name || claimUID != nil {
		t.Errorf("got %v", spec)
	}
}

func TestOddTextIsRestoredAndEscaped(t *testing.T) {
	const odd = "a\x7f\u0085\u009b\u202e\uffff<\x01"
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	for _, format := range []string{"yaml", "json"} {
		exp.goes(f.Changed(f.Annotated(f.Of("gone", f.ConfigMap(format)), "note", odd), func(c *corev1.ConfigMap) {
			c.Data["odd"] = odd
		}))
	}
	configMaps := exp.gone
	exp.goes(f.Of("gone", f.Role("role\u009b\u202e")))
	g := exp.runAndCheck("--kinds=service,configmap,role")
	exp.assertContains(g.Output(), `role\u009b\u202e`)
	exp.assertContains(exp.output("history", "--store", exp.store, "-o", "json"), `role\u009b\u202e`)
	for _, o := range configMaps {
		restored := exp.restoreWithKubectl(o, o.GetName())
		if data := restored.Object["data"].(map[string]any); data["odd"] != odd || restored.GetAnnotations()["note"] != odd {
			t.Errorf("-o %s gave %q", o.GetName(), restored.Object)
		}
	}
}
