//go:build e2e

// Package e2e installs the chart on a cluster that can run Pods. It deletes objects only in namespaces that it creates.
package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"gleaner/test/fixture"
	"gleaner/test/process"
)

const (
	grace       = 40 * time.Second
	waitTimeout = 4 * time.Minute
)

type release struct {
	*testing.T
	// gleaner is installed in the namespace home, and the test's Job runs in the namespace work.
	home, work string
	// podSecurity is the Pod Security Standard that home enforces.
	podSecurity string
}

func (r *release) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// try runs kubectl, helm or gleaner against the cluster named by E2E_KUBECONFIG and E2E_CONTEXT.
func (r *release) try(tool string, args ...string) (string, error) {
	ctx := context.WithoutCancel(r.Context())
	program, err := filepath.Join(process.Root(), "bin", "gleaner"), error(nil)
	if tool != "gleaner" {
		program, err = process.Tool(ctx, tool)
	}
	if err != nil {
		return "", err
	}
	contextFlag := map[string]string{"kubectl": "--context", "helm": "--kube-context", "gleaner": "--context"}[tool]
	return process.Run(ctx, program, append([]string{
		"--kubeconfig", os.Getenv("E2E_KUBECONFIG"), contextFlag, os.Getenv("E2E_CONTEXT"),
	}, args...)...)
}

func (r *release) run(tool string, args ...string) string {
	r.Helper()
	output, err := r.try(tool, args...)
	r.must(err)
	return strings.TrimSpace(output)
}

func (r *release) create(o fixture.Object) {
	r.Helper()
	o.GetObjectKind().SetGroupVersionKind(fixture.TypeOf(o))
	o.SetUID("")
	data, err := yaml.Marshal(o)
	file := r.TempDir() + "/object.yaml"
	r.must(errors.Join(err, os.WriteFile(file, data, 0o600)))
	r.run("kubectl", "create", "--filename", file)
}

func (r *release) await(what string, check func() bool) {
	r.Helper()
	r.must(process.Await(r.Context(), waitTimeout, func() error {
		if !check() {
			time.Sleep(time.Second)
			return errors.New("gave up waiting for " + what)
		}
		return nil
	}))
}

func (r *release) remaining(resources string) []string {
	return strings.Fields(r.run("kubectl", "-n", r.work, "get", resources, "-o=name"))
}

// awaitLog waits until any replica logs the given message for an object of the given kind, and returns that line.
func (r *release) awaitLog(msg, kind string) (line struct {
	Time, Since time.Time
	Msg, Kind   string
}) {
	r.await(msg+" "+kind, func() bool {
		output, _ := r.try("kubectl", "-n", r.home, "logs", "--selector=app.kubernetes.io/name=gleaner", "--tail=-1")
		return slices.ContainsFunc(strings.Split(output, "\n"), func(text string) bool {
			return json.Unmarshal([]byte(text), &line) == nil && line.Msg == msg && line.Kind == kind
		})
	})
	return line
}

// newRelease returns a release that is not installed yet, and the chart values that name gleaner's image.
func newRelease(t *testing.T) (r *release, imageValues string) {
	t.Parallel()
	image := regexp.MustCompile(`^(.+):([^:/]+)$`).FindStringSubmatch(os.Getenv("IMAGE"))
	if os.Getenv("E2E_KUBECONFIG") == "" || os.Getenv("E2E_CONTEXT") == "" ||
		os.Getenv("JOB_IMAGE") == "" || image == nil {
		t.Fatal(
			"name the cluster and the images: make e2e E2E_KUBECONFIG=FILE E2E_CONTEXT=NAME IMAGE=NAME:TAG JOB_IMAGE=NAME:TAG")
	}
	home := "gleaner-e2e-" + strings.ToLower(rand.Text()[:6])
	return &release{T: t, home: home, work: home + "-work", podSecurity: "restricted"},
		"image.repository=" + image[1] + ",image.tag=" + image[2]
}

func TestChart(t *testing.T) {
	// The three cases run in parallel with the same release name, which also shows that releases can share a cluster.
	for name, values := range map[string]string{
		"cluster-wide permissions": "namespaceSelector=kubernetes.io/metadata.name=WORK",
		"namespaced permissions":   "namespaces={WORK}",
		"two replicas":             "namespaces={WORK},replicaCount=2,persistence.enabled=false",
	} {
		t.Run(name, func(t *testing.T) {
			r, image := newRelease(t)
			r.install(image, strings.ReplaceAll(values, "WORK", r.work))
			r.checkDryRun()
			r.goLive(!strings.Contains(values, "persistence.enabled=false"))
			r.uninstall()
		})
	}
}

func (r *release) install(values ...string) {
	r.create(fixture.Labelled(fixture.Namespace(r.home), "pod-security.kubernetes.io/enforce", r.podSecurity))
	r.create(fixture.Namespace(r.work))
	r.Cleanup(func() {
		if r.Failed() {
			r.Log(r.try("kubectl", "-n", r.home, "describe", "pods,replicasets"))
			r.Log(r.try("kubectl", "-n", r.home, "logs", "--selector=app.kubernetes.io/name=gleaner", "--tail=50"))
			_, _ = r.try("helm", "-n", r.home, "uninstall", "gleaner")
		}
		r.run("kubectl", "delete", "namespace", r.home, r.work, "--wait=false")
	})
	r.run("helm", "-n", r.home, "install", "gleaner", "charts/gleaner", "--wait",
		"--set=changeHold=0s",
		"--set", strings.Join(append(values, "logFormat=json", "succeededTTL=2s", "orphanGrace="+grace.String()), ","))
}

func (r *release) checkDryRun() {
	job := fixture.IndexedJob("train", "train")
	job.Spec.Parallelism = job.Spec.Completions
	job.Spec.Template.Spec.Containers[0].Image = os.Getenv("JOB_IMAGE")
	job.Spec.Template.Spec.Containers[0].Command = []string{"sleep", "3"}
	r.create(fixture.In(r.work, fixture.Service("train")))
	r.create(fixture.In(r.work, job))
	r.awaitLog("would delete", "job")
	if remaining := r.remaining("jobs,pods,services,endpointslices"); len(remaining) != 5 {
		r.Fatalf("after the dry run, want a Job, two Pods, a Service and a slice; got %v", remaining)
	}
	answer, _ := r.try("kubectl", "-n", r.work, "auth", "can-i", "delete", "jobs",
		"--as=system:serviceaccount:"+r.home+":gleaner")
	if !strings.HasPrefix(answer, "no") {
		r.Fatalf("a dry run must not have permission to delete Jobs, but kubectl auth can-i says: %s", answer)
	}
}

func (r *release) goLive(persistent bool) {
	r.run("helm", "-n", r.home, "upgrade", "gleaner", "charts/gleaner", "--wait", "--reuse-values", "--set=dryRun=false")
	jobDeleted := r.awaitLog("deleted", "job").Time
	r.await("the Job and its Pods to go", func() bool { return len(r.remaining("jobs,pods")) == 0 })

	holder := r.run("kubectl", "-n", r.home, "get", "lease", "gleaner", "-o=jsonpath={.spec.holderIdentity}")
	pod, _, _ := strings.Cut(holder, "_")
	leader := pod
	time.Sleep(time.Until(jobDeleted.Add(grace / 4)))
	if persistent {
		leader = "deploy/gleaner"
	}
	for command, want := range map[string]string{
		"pending": "job-gone", "history": "succeeded", "explain svc/train -n " + r.work: "wait (job-gone)",
	} {
		output := r.run(
			"kubectl", append([]string{"-n", r.home, "exec", leader, "--", "gleaner"}, strings.Fields(command)...)...)
		if !strings.Contains(output, want) {
			r.Errorf("gleaner %s, in the Pod, lacks %q:\n%s", command, want, output)
		}
	}
	r.run("kubectl", "-n", r.home, "delete", "pod", pod)
	if remaining := r.remaining("services,endpointslices"); len(remaining) != 2 {
		r.Fatalf("during the grace, want the Service and its slice; got %v", remaining)
	}

	service := r.awaitLog("deleted", "service")
	r.await("the Service and its slice to go", func() bool { return len(r.remaining("services,endpointslices")) == 0 })
	waited, late := service.Time.Sub(jobDeleted), service.Time.Sub(service.Since)-grace
	r.Logf("the Service went %v after its Job, and within %v of its deadline", waited.Round(time.Millisecond),
		late.Round(time.Millisecond))
	kept := service.Since.Before(jobDeleted.Add(grace / 8))
	if kept != persistent || waited < grace-time.Second || late > 15*time.Second {
		r.Errorf("the grace timer was kept: %v; the store is persistent: %v", kept, persistent)
	}
}

func (r *release) uninstall() {
	r.run("helm", "-n", r.home, "uninstall", "gleaner", "--wait")
	r.await("the release to go", func() bool {
		return r.run("kubectl", "-n", r.home, "get", "deployments,pods,services,persistentvolumeclaims,leases",
			"-o=name") == "lease.coordination.k8s.io/gleaner"
	})
	roles := r.run("kubectl", "get", "clusterroles,clusterrolebindings,roles,rolebindings", "-A", "-o=name")
	if strings.Contains(roles, r.home) {
		r.Errorf("roles or bindings are left after the uninstall: %s", roles)
	}
}
