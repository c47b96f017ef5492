//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gleaner/test/fixture"
)

func TestOnlyAJobThatAProxyKeepsRunningGoes(t *testing.T) {
	r, image := newRelease(t)
	r.install(image, "namespaces={"+r.work+"}", "persistence.enabled=false", "dryRun=false", "sidecarTTL=5s")
	r.await("the default ServiceAccount", func() bool { return len(r.remaining("serviceaccounts")) > 0 })
	create := func(name, script, other string) {
		r.create(fixture.In(r.work, fixture.Using(fixture.Job(name), fmt.Sprintf(`{terminationGracePeriodSeconds: 1,
			containers: [{name: main, image: %[1]q, command: [sh, -c, %q]}, {name: %s, image: %[1]q, command: [sleep, "600"]}]}`,
			os.Getenv("JOB_IMAGE"), script, other))))
	}
	create("uploading", "true", "uploader")
	create("failed", "false", "istio-proxy")
	create("working", "sleep 600", "istio-proxy")
	// This Job's work ends last, so by the time that it goes, the others have had their chance.
	create("meshed", "sleep 10", "istio-proxy")
	r.awaitLog("deleted", "job")
	r.await("the Job to go with its Pod", func() bool { return len(r.remaining("pods")) == 3 })
	want := []string{"job.batch/failed", "job.batch/uploading", "job.batch/working"}
	if left := r.remaining("jobs"); !slices.Equal(left, want) {
		r.Errorf("these Jobs are left: %v", left)
	}
	r.uninstall()
}

func TestOnlyANamespaceWithoutAMarkInItExpires(t *testing.T) {
	r, image := newRelease(t)
	preview := r.home + "-preview"
	r.install(image, "namespaceSelector=test="+r.home, "persistence.enabled=false", "dryRun=false", "kinds={namespace}")
	r.create(fixture.Namespace(preview))
	r.Cleanup(func() { r.run("kubectl", "delete", "namespace", preview, "--wait=false", "--ignore-not-found") })
	for _, namespace := range []string{preview, r.work} {
		r.create(fixture.In(namespace, fixture.Using(fixture.Deployment("web"), fmt.Sprintf(
			`{terminationGracePeriodSeconds: 1, containers: [{name: main, image: %q, command: [sleep, "600"]}]}`,
			os.Getenv("JOB_IMAGE")))))
		r.run("kubectl", "-n", namespace, "rollout", "status", "deployment/web", "--timeout", waitTimeout.String())
	}
	// No watch of gleaner's covers Roles.
	r.create(fixture.In(r.work, fixture.Kept(fixture.Role("precious"))))
	r.run("kubectl", "label", "namespace", preview, r.work, r.home, "test="+r.home, "gleaner/max-age=1s")

	r.awaitLog("still needed; gleaner will look again later", "namespace")
	r.await("the preview to go", func() bool {
		return r.run("kubectl", "get", "namespace", preview, "--ignore-not-found", "-o=name") == ""
	})
	for namespace, want := range map[string]string{r.work: "role/precious", r.home: "protected"} {
		phase := r.run("kubectl", "get", "namespace", namespace, "-o=jsonpath={.status.phase}")
		why := r.run("gleaner", "explain", "namespace/"+namespace, "-n", namespace, "--release", r.home+"/gleaner")
		if phase != "Active" || !strings.Contains(why, want) {
			r.Errorf("%s is %s, and gleaner says:\n%s", namespace, phase, why)
		}
	}
	r.uninstall()
}
