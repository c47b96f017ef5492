package integration

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/chart"
)

// chartDeployment returns the chart's Deployment for the test's namespace, and the flag that names its release.
func (env *testEnv) chartDeployment() (deployment *appsv1.Deployment, release string) {
	rendered := chart.Render(env.T, "", "--namespace="+env.namespace).Deployment(env.T)
	env.create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "gleaner"}})
	return &rendered, "--release=" + env.namespace + "/gleaner"
}

func TestReleaseInACrashLoopSaysWhyAndCanBePaused(t *testing.T) {
	env := newTestEnv(t, bare)
	deployment, release := env.chartDeployment()
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.Name, pod.Status.Phase = "gleaner-1", corev1.PodRunning
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name:  "gleaner",
		State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: 2, Reason: "Error",
			Message: "level=INFO msg=noise\ngleaner: line 3: stuckTTL: unknown key\x1b[2J\nSee 'gleaner run --help'.\n",
		}},
	}}
	env.create(pod)
	assertStatusSaysWhy := func() {
		t.Helper()
		_, stderr, code := env.command("status", release)
		env.assertContains(stderr, "gleaner-1", "CrashLoopBackOff", "exited with 2", "line 3: stuckTTL: unknown key")
		if code != 1 || strings.Contains(stderr, "noise") || strings.Contains(stderr, "\x1b") {
			t.Errorf("exit %d: %q", code, stderr)
		}
	}

	// The Pod has never got as far as creating the Lease.
	assertStatusSaysWhy()
	env.assertContains(env.output("pause", release), "The pause is set", "no running Pod", "CrashLoopBackOff")

	// The Pod has led, and has died without giving the Lease up.
	env.must(env.plane.Patch(t.Context(), env.lease(), `{"spec": {"holderIdentity": "gleaner-1_x"}}`))
	assertStatusSaysWhy()
	env.assertContains(env.output("resume", release), "The pause is lifted", "no running Pod")
	if mark := env.leaseAnnotation("gleaner/paused"); mark != "" {
		t.Errorf("after resume, the mark is %q", mark)
	}
}

func TestReleaseWithoutPodsCanBePausedAndItsFirstLeaderStartsPaused(t *testing.T) {
	env := newTestEnv(t, bare)
	deployment, release := env.chartDeployment()
	deployment.Spec.Replicas = new(int32(0))
	env.create(deployment)
	env.assertContains(env.output("pause", release), "The pause is set", "has no Pod")

	job := env.createDue("due", 1)[0]
	g, _ := env.replica("first")
	env.assertStayUntil("the Job to be due", g.exports(1, "gleaner_objects", "action=delete"), job)
	if paused := g.metric("gleaner_paused"); paused != 1 {
		t.Errorf("gleaner_paused is %v", paused)
	}
}

func TestStatusSaysWhyAPodHasNotStarted(t *testing.T) {
	env := newTestEnv(t, bare)
	deployment, release := env.chartDeployment()
	env.create(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "gleaner"}})
	for want, status := range map[string]corev1.PodStatus{
		"unbound claim": {Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "unbound claim"},
		}},
		"no such image": {ContainerStatuses: []corev1.ContainerStatus{{Name: "gleaner", State: corev1.ContainerState{
			Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "no such image"},
		}}}},
		"OOMKilled": {ContainerStatuses: []corev1.ContainerStatus{{Name: "gleaner", State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"},
		}}}},
	} {
		pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
		pod.Name, pod.Status = "gleaner-1", status
		env.create(pod)
		_, stderr, _ := env.command("status", release)
		env.assertContains(stderr, want)
		env.delete(pod)
	}
}
