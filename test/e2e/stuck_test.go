//go:build e2e

package e2e

import (
	"os"
	"slices"
	"testing"

	"gleaner/test/fixture"
)

func TestOnlyWhatTheKubeletCannotStartIsStuck(t *testing.T) {
	r, image := newRelease(t)
	r.install(image, "namespaces={"+r.work+"}", "persistence.enabled=false", "dryRun=false",
		"kinds={job,pod}", "stuckTTL=5s")
	r.await("the default ServiceAccount", func() bool { return len(r.remaining("serviceaccounts")) > 0 })
	// With the pull policy Never, the kubelet asks no registry for the image.
	const missing = `{name: main, image: "example.invalid/missing:1", imagePullPolicy: Never}`
	works := `image: "` + os.Getenv("JOB_IMAGE") + `", command: [sleep, "600"]`
	for name, spec := range map[string]string{
		"no-image":      "{containers: [" + missing + "]}",
		"no-config":     "{containers: [{name: main, " + works + ", envFrom: [{configMapRef: {name: missing}}]}]}",
		"no-init-image": "{initContainers: [" + missing + "], containers: [{name: later, " + works + "}]}",
		"init-ran": `{initContainers: [{name: first, image: "` + os.Getenv("JOB_IMAGE") + `", command: [sleep, "0"]}],
			containers: [` + missing + "]}",
		"sidecar-runs": "{containers: [" + missing + ", {name: sidecar, " + works + "}]}",
		"no-node":      "{nodeSelector: {pool: none}, containers: [" + missing + "]}",
	} {
		r.create(fixture.In(r.work, fixture.Using(fixture.Pod(name, "none"), spec)))
	}
	r.create(fixture.In(r.work, fixture.Using(fixture.Job("no-image"), "{containers: ["+missing+"]}")))
	r.awaitLog("deleted", "job")
	r.await("only the Pods that are not stuck to be left", func() bool {
		return slices.Equal(r.remaining("jobs,pods"), []string{"pod/init-ran", "pod/no-node", "pod/sidecar-runs"})
	})
	r.run("kubectl", "-n", r.work, "delete", "pods", "--all", "--grace-period=1")
	r.uninstall()
}
