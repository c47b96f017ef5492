package integration

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/controlplane"
	"gleaner/test/fixture"
	"gleaner/test/kubelet"
	"gleaner/test/process"
)

// helm runs the real helm in the test's namespace. It stands in for the Job controller and the kubelet, and gives the
// chart's check the outcome of gleaner check on its ConfigMap.
func (env *testEnv) helm(args ...string) (output string, code int) {
	program, err := process.Tool(env.Context(), "helm")
	env.must(err)
	kubeconfig := env.dir + "/helm-kubeconfig"
	env.must(controlplane.WriteKubeconfig(kubeconfig, env.plane.Config))
	// These variables would lead helm to another cluster, or to the user's own files.
	helm, err := process.Start([]string{"HELM_KUBEAPISERVER=", "HELM_KUBECONTEXT=", "HELM_DRIVER=", "HOME=" + env.dir},
		program, append([]string{"--kubeconfig", kubeconfig, "--namespace", env.namespace}, args...)...)
	env.must(err)
	defer helm.Kill()
	env.await("helm to exit", func() bool {
		env.runCheck()
		return !helm.Running()
	})
	code, err = helm.Wait(*waitTimeout)
	env.must(err)
	return helm.Output(), code
}

func (env *testEnv) runCheck() {
	ctx, jobs := env.Context(), env.plane.Client.BatchV1().Jobs(env.namespace)
	job, err := jobs.Get(ctx, "gleaner-check", metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && job.Status.StartTime != nil) {
		return
	}
	env.must(err)
	files, err := env.plane.Client.CoreV1().ConfigMaps(env.namespace).Get(ctx, job.Name, metav1.GetOptions{})
	env.must(err)
	job.Status = fixture.Succeeded(job.Name, time.Now()).Status
	config := env.writeFile("check.yaml", files.Data["values.yaml"])
	if _, log, code := env.command("check", "--config", config); code != 0 {
		node := "node-" + string(job.UID)
		stop, err := kubelet.Start(ctx, env.plane, node, func(w http.ResponseWriter, _ kubelet.Request) {
			_, _ = io.WriteString(w, log)
		})
		env.must(err)
		env.Cleanup(stop)
		env.create(fixture.Labelled(fixture.FailedPodOf(job, "check-"+string(job.UID), node), "job-name", job.Name))
		job.Status = fixture.Failed(job.Name, time.Now()).Status
	}
	if _, err = jobs.UpdateStatus(ctx, job, metav1.UpdateOptions{}); apierrors.IsInvalid(err) {
		// Kubernetes 1.30 refuses the condition SuccessCriteriaMet, which later versions require.
		job.Status.Conditions = job.Status.Conditions[1:]
		_, err = jobs.UpdateStatus(ctx, job, metav1.UpdateOptions{})
	}
	env.must(err)
}

func TestCheckStopsAnUpgradeAndARollbackAndLeavesNothingBehind(t *testing.T) {
	env := newTestEnv(t, bare)
	const chart = "../../charts/gleaner"
	values := "--set=image.repository=example.invalid/gleaner,persistence.enabled=false,namespaces={" + env.namespace + "}"
	for _, step := range []struct {
		args    []string
		refused bool
	}{
		{[]string{"install", "gleaner", chart, values}, false},
		{[]string{"upgrade", "gleaner", chart, values, "--set=failedTTL=soon"}, true},
		{[]string{"rollback", "gleaner", "2"}, true},
	} {
		output, code := env.helm(step.args...)
		if (code != 0) != step.refused || strings.Contains(output, "not a duration") != step.refused {
			t.Errorf("helm %s exited with %d: %s", step.args[0], code, output)
		}
		jobs, err := env.plane.Client.BatchV1().Jobs(env.namespace).List(t.Context(), metav1.ListOptions{})
		env.must(err)
		files, err := env.plane.Client.CoreV1().ConfigMaps(env.namespace).List(t.Context(), metav1.ListOptions{})
		env.must(err)
		if len(jobs.Items) > 0 || len(files.Items) != 1 || strings.Contains(files.Items[0].Data["values.yaml"], "soon") {
			t.Errorf("after helm %s there are %d Jobs and %d ConfigMaps", step.args[0], len(jobs.Items), len(files.Items))
		}
	}

	notes, _ := env.helm("install", "gleaner", chart, values, "--dry-run=client", "--namespace=kube-system")
	env.assertContains(notes, "Install gleaner in another namespace")
}
