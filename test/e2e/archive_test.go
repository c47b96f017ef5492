//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"gleaner/test/fixture"
)

const archiveOnNode = "/tmp/gleaner-e2e"

func (r *release) installWithArchive(values ...string) {
	// The test needs no PVC, since a folder of the Node outlives the Pod too. The restricted Pod Security
	// Standard forbids such a volume.
	r.podSecurity = "privileged"
	r.install(append(values, "namespaces={"+r.work+"}", "dryRun=false",
		"persistence.enabled=false", "archive=file:///archive/"+r.home,
		"podSecurityContext.runAsNonRoot=false", "podSecurityContext.runAsUser=0",
		"extraVolumes[0].name=archive", "extraVolumes[0].hostPath.path="+archiveOnNode,
		"extraVolumes[0].hostPath.type=DirectoryOrCreate",
		"extraVolumeMounts[0].name=archive", "extraVolumeMounts[0].mountPath=/archive")...)
}

func script(name, text string) corev1.Container {
	return corev1.Container{Name: name, Image: os.Getenv("JOB_IMAGE"), Command: []string{"sh", "-c", text}}
}

func TestArchiveKeepsTheLogsOfRealPods(t *testing.T) {
	r, image := newRelease(t)
	r.installWithArchive(image, "failedTTL=2s", "missingServiceTTL=25s", "archiveMaxLog=4KiB")
	job := fixture.In(r.work, fixture.Job("train"))
	job.Spec.BackoffLimit = new(int32(0))
	job.Spec.Template.Spec.InitContainers = []corev1.Container{script("setup", "echo fetched the data")}
	// containerd can lose the last lines of a container that exits right after it has written many.
	job.Spec.Template.Spec.Containers = []corev1.Container{
		script("main", "i=0; while [ $i -lt 5000 ]; do i=$((i+1)); echo step $i; done; sleep 2; exit 3"),
	}
	r.create(job)
	early := fixture.In(r.work, fixture.Job("early"))
	early.Spec.BackoffLimit = job.Spec.BackoffLimit
	early.Spec.Template.Spec.InitContainers = []corev1.Container{script("setup", "echo no data; exit 1")}
	early.Spec.Template.Spec.Containers = job.Spec.Template.Spec.Containers
	r.create(early)
	// The kubelet keeps one ended run of a container, so the run before a restart can be read only while the next one
	// runs. This Job's container fails once and then runs on, until the Job is deleted for its missing Service.
	retried := fixture.In(r.work, fixture.IndexedJob("retried", "missing"))
	pod := &retried.Spec.Template.Spec
	pod.RestartPolicy, pod.TerminationGracePeriodSeconds = corev1.RestartPolicyOnFailure, new(int64(1))
	pod.Volumes = []corev1.Volume{{Name: "work"}}
	pod.Containers = []corev1.Container{
		script("main",
			"if [ -e /work/tried ]; then echo second run; sleep 600; else echo >/work/tried; echo first run; exit 1; fi"),
	}
	pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "work", MountPath: "/work"}}
	r.create(retried)
	r.await("the Jobs and Pods to go", func() bool { return len(r.remaining("jobs,pods")) == 0 })

	for args, wanted := range map[string][]string{
		"logs job/train":      {"fetched the data", "truncated", "\nstep 4999\nstep 5000"},
		"logs job/early":      {"no data"},
		"logs job/retried":    {"second run"},
		"logs job/retried -p": {"first run"},
		"show job/train":      {"BackoffLimitExceeded"},
		"explain job/train":   {"file:///archive/"},
		"history --kinds job": {"BackoffLimitExceeded"},
	} {
		output := r.run("gleaner", append(strings.Fields(args), "-n", r.work, "--release", r.home+"/gleaner")...)
		for _, want := range wanted {
			if !strings.Contains(output, want) {
				t.Errorf("gleaner %s lacks %q:\n%.2000s", args, want, output)
			}
		}
	}
	r.uninstall()
}
