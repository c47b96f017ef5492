//go:build e2e

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/test/fixture"
)

func TestDeploymentStillRestartsAfterTheCleanUp(t *testing.T) {
	r, image := newRelease(t)
	r.install(image, "namespaceSelector=kubernetes.io/metadata.name="+r.work, "persistence.enabled=false")
	r.await("the default ServiceAccount", func() bool { return len(r.remaining("serviceaccounts")) > 0 })
	runs := func(command string) string {
		return `image: "` + os.Getenv("JOB_IMAGE") + `", command: [sh, -c, "` + command + `"]`
	}
	// Each Job owns what it has made. The Deployment needs what the first two made, and waits for the third.
	for name, made := range map[string]fixture.Object{
		"issue-token": fixture.Secret("token"), "render-config": fixture.ConfigMap("config"), "migrate": nil,
		"scratch": fixture.ConfigMap("scratch"),
	} {
		job := fixture.In(r.work, fixture.Using(fixture.Job(name), "{containers: [{name: main, "+runs("true")+"}]}"))
		r.create(job)
		if made != nil {
			job.UID = types.UID(r.run("kubectl", "-n", r.work, "get", "job", name, "-o=jsonpath={.metadata.uid}"))
			r.create(fixture.In(r.work, fixture.Owned(made, job)))
		}
	}
	r.create(fixture.In(r.work, fixture.Using(fixture.Deployment("web"), `{
		terminationGracePeriodSeconds: 1,
		volumes: [{name: token, secret: {secretName: token}}],
		initContainers: [{name: wait, `+runs("kubectl wait --for=condition=complete job/migrate || true")+`}],
		containers: [{name: main, `+runs("sleep 600")+`,
			envFrom: [{configMapRef: {name: config}}], volumeMounts: [{name: token, mountPath: /token}]}]}`)))
	r.run("kubectl", "-n", r.work, "wait", "--for=condition=complete", "--timeout=3m", "jobs", "--all")

	r.run("helm", "-n", r.home, "upgrade", "gleaner", "charts/gleaner", "--wait", "--reuse-values", "--set=dryRun=false")
	r.await("the Job that nothing needs to go, with its ConfigMap", func() bool {
		return !slices.ContainsFunc(r.remaining("jobs,configmaps"), func(name string) bool {
			return strings.HasSuffix(name, "/scratch")
		})
	})
	for job, want := range map[string]string{
		"issue-token": "dependent-in-use", "render-config": "dependent-in-use", "migrate": "awaited",
	} {
		output := r.run("gleaner", "explain", "--release", r.home+"/gleaner", "-n", r.work, "job/"+job)
		if !strings.Contains(output, "keep ("+want+")") {
			r.Errorf("want %s in:\n%s", want, output)
		}
	}
	r.run("kubectl", "-n", r.work, "rollout", "restart", "deployment/web")
	r.run("kubectl", "-n", r.work, "rollout", "status", "--timeout=3m", "deployment/web")

	r.run("kubectl", "-n", r.work, "delete", "deployment/web")
	r.await("the other Jobs to go, now that nothing needs them", func() bool {
		return len(r.remaining("jobs,pods,secrets")) == 0
	})
	r.uninstall()
}
