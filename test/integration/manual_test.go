package integration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"gleaner/test/controlplane"
	f "gleaner/test/fixture"
	"gleaner/test/kubelet"
	"gleaner/test/manual"
	"gleaner/test/process"
	"gleaner/test/s3server"
)

// manualPrints says what the examples that start with certain words must print. All others must only succeed.
var manualPrints = map[string]string{
	"gleaner plan --config starter.yaml":    "to delete now",
	"gleaner plan -o wide":                  "last-month",
	"gleaner plan --kind-file":              "nightly",
	"gleaner plan --strict":                 "matches no object in scope",
	"gleaner explain job/train":             "succeeded",
	"gleaner status":                        "all up",
	"gleaner logs job/etl":                  "out of memory",
	"gleaner show job/etl":                  "kind: Job",
	"gleaner history --release":             "last-month",
	"gleaner explain --release":             "job-gone",
	"gleaner restore":                       "service/workers created",
	"gleaner plan -n team-a --kinds job -o": "blocked",
}

// TestManual types the manual's shell examples into bash, with the real gleaner, kubectl and helm.
func TestManual(t *testing.T) {
	t.Parallel()
	r := newManualReader(t)
	r.fillCluster()
	var typed []string
	for _, file := range manual.ReadingOrder {
		page := manual.Read(t, file)
		// A page's first YAML example is the file that its commands name.
		if examples := page.Examples("yaml"); len(examples) > 0 {
			r.write("values.yaml", examples[0])
			r.write("kinds.yaml", examples[0])
		}
		_, commands := page.Commands()
		for _, command := range commands {
			t.Log(file+":", command)
			r.follow(command)
		}
		typed = append(typed, commands...)
	}
	for start := range manualPrints {
		if !slices.ContainsFunc(typed, func(command string) bool { return strings.HasPrefix(command, start) }) {
			t.Errorf("no example starts with %q", start)
		}
	}
	r.checkLayoutOfArchive(manual.Read(t, "docs/reference/formats.md").Examples("text")[0])
}

// manualReader is the machine of someone who follows the manual, and that person's cluster.
type manualReader struct {
	*testing.T
	plane  *controlplane.ControlPlane
	bucket *s3server.Server
	dir    string
	env    []string

	// releaseAddress is where the release's process answers a port-forward.
	releaseAddress string
	// daemon runs the Pod template. It is nil while there is no release.
	daemon   *process.Process
	template corev1.PodTemplateSpec
}

func (r *manualReader) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *manualReader) write(file, text string) {
	file = filepath.Join(r.dir, file)
	r.must(errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(text), 0o600)))
}

func newManualReader(t *testing.T) *manualReader {
	r := &manualReader{T: t, dir: t.TempDir()}
	var err error
	r.plane, err = controlplane.Start(t.Context())
	r.must(err)
	t.Cleanup(r.plane.Stop)
	r.bucket, err = s3server.Start(t.Context(), t.TempDir())
	r.must(err)
	t.Cleanup(r.bucket.Kill)
	r.releaseAddress, err = process.FreeAddress()
	r.must(err)
	r.startPortForwarder()

	// The chart is packaged as for a release, but into a folder. make release-test covers the registry.
	_, err = process.Run(t.Context(), "env", "CHART_VERSION=1.0.0", "tools/release/chart", r.dir,
		"example.invalid/gleaner:1.0.0@sha256:"+strings.Repeat("0", 64), "oci://example.invalid/charts/gleaner")
	r.must(err)
	r.must(os.Symlink(filepath.Join(process.Root(), "charts"), filepath.Join(r.dir, "charts")))
	tools, err := process.Run(t.Context(), "tools/get", "kubectl", "helm")
	r.must(err)
	r.must(controlplane.WriteKubeconfig(r.dir+"/kubeconfig", r.plane.Config))
	// A variable such as HELM_KUBEAPISERVER would lead helm to another cluster.
	inherited := slices.DeleteFunc(process.Environment(), func(v string) bool { return strings.HasPrefix(v, "HELM_") })
	r.env = slices.Concat(inherited, r.bucket.Env, []string{
		"PATH=" + filepath.Dir(binary) + ":" + strings.TrimSpace(tools) + ":" + os.Getenv("PATH"),
		"KUBECONFIG=" + r.dir + "/kubeconfig", "HOME=" + r.dir, "XDG_CACHE_HOME=" + r.dir + "/cache",
		"CHART=" + r.dir + "/gleaner-1.0.0.tgz", "VERSION=1.0.0", "GORACE=atexit_sleep_ms=0",
	})
	r.write("s3.env", strings.Join(r.bucket.Env, "\n"))
	r.follow("kubectl config set-context --current --namespace team-a")
	return r
}

// fillCluster creates the objects that the examples speak of.
func (r *manualReader) fillCluster() {
	ctx, now := r.Context(), time.Now()
	stop, err := kubelet.Start(ctx, r.plane, "worker", func(w http.ResponseWriter, _ kubelet.Request) {
		_, _ = io.WriteString(w, "out of memory\n")
	})
	r.must(err)
	r.Cleanup(stop)
	r.must(r.plane.Create(ctx, f.Namespace("team-a")))
	create := func(o f.Object) f.Object {
		r.must(r.plane.Create(ctx, f.In("team-a", o)))
		return o
	}
	create(f.Succeeded("train", now))
	create(f.Succeeded("last-month", now.AddDate(0, -1, 0)))
	create(f.Service("workers"))
	// This Job stays until the page about the archive shortens failedTTL.
	create(f.FailedPodOf(create(f.Failed("etl", now.Add(-2*time.Hour))), "etl-0", "worker"))
	r.must(r.plane.Delete(ctx, create(f.Held(f.Job("blocked"), "example.com/hold"))))
	_, err = r.plane.Install(ctx, f.CIBuild)
	r.must(err)
	create(f.Build("nightly", "True", now))
}

// follow runs one command. gleaner works in the background, so a command of gleaner's is repeated until it has the
// expected answer.
func (r *manualReader) follow(command string) {
	r.Helper()
	var want string
	for start, text := range manualPrints {
		if strings.HasPrefix(command, start) {
			want = text
		}
	}
	var wantCode int
	if strings.HasPrefix(command, "gleaner plan --strict") {
		// This cluster has nothing for the guide's rules to match.
		wantCode = 3
	}
	script := strings.ReplaceAll(command, "oci://$REGISTRY/charts/gleaner", "$CHART")
	r.must(process.Await(r.Context(), *waitTimeout, func() error {
		output, code := r.shell(script)
		if code == wantCode && strings.Contains(output, want) {
			return nil
		}
		err := fmt.Errorf("%s: want exit code %d and %q, but got %d and:\n%s", command, wantCode, want, code, output)
		const invalidCommandLine = 2
		if !strings.HasPrefix(command, "gleaner ") || code == invalidCommandLine || r.daemon == nil || !r.daemon.Running() {
			r.Fatal(err)
		}
		return err
	}))
	if strings.HasPrefix(command, "helm ") {
		r.rollOut()
	}
}

// shell also runs the Jobs of the chart's hooks, for which helm waits.
func (r *manualReader) shell(script string) (output string, code int) {
	ctx, cancel := context.WithTimeout(r.Context(), *waitTimeout)
	defer cancel()
	var text strings.Builder
	bash := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	bash.Dir, bash.Env, bash.Stdout, bash.Stderr, bash.WaitDelay = r.dir, r.env, &text, &text, time.Second
	exited := make(chan error, 1)
	go func() { exited <- bash.Run() }()
	for {
		select {
		case <-exited:
			return text.String(), bash.ProcessState.ExitCode()
		case <-time.After(100 * time.Millisecond):
			if strings.HasPrefix(script, "helm ") {
				r.runHooks()
			}
		}
	}
}

// runHooks stands in for the Job controller.
func (r *manualReader) runHooks() {
	client := r.plane.Client.BatchV1().Jobs("gleaner")
	jobs, err := client.List(r.Context(), metav1.ListOptions{})
	r.must(err)
	for _, job := range jobs.Items {
		if job.Status.CompletionTime != nil {
			continue
		}
		hook := r.startContainer(job.Spec.Template.Spec)
		if code, err := hook.Wait(*waitTimeout); code != 0 || err != nil {
			r.Fatalf("the Job %s exited with %d, %v:\n%s", job.Name, code, err, hook.Output())
		}
		job.Status = f.Succeeded(job.Name, time.Now()).Status
		if _, err = client.UpdateStatus(r.Context(), &job, metav1.UpdateOptions{}); apierrors.IsInvalid(err) {
			// Kubernetes 1.30 refuses the condition SuccessCriteriaMet, which later versions require.
			job.Status.Conditions = job.Status.Conditions[1:]
			_, err = client.UpdateStatus(r.Context(), &job, metav1.UpdateOptions{})
		}
		r.must(err)
	}
}

// rollOut stands in for the Deployment controller. The release runs with the permissions that the chart gave it.
func (r *manualReader) rollOut() {
	deployment, err := r.plane.Client.AppsV1().Deployments("gleaner").Get(r.Context(), "gleaner", metav1.GetOptions{})
	uninstalled := apierrors.IsNotFound(err)
	if uninstalled {
		deployment, err = &appsv1.Deployment{}, nil
	}
	r.must(err)
	if cmp.Equal(deployment.Spec.Template, r.template) {
		return
	}
	r.template = deployment.Spec.Template
	// The Lease names its holder by the host name, which in a cluster is the Pod's name.
	name, err := os.Hostname()
	if err != nil || len(validation.IsDNS1123Subdomain(name)) > 0 {
		r.Skipf("the host name %q cannot be a Pod's name: %v", name, err)
	}
	if r.daemon != nil {
		r.daemon.Signal(syscall.SIGTERM)
		if code, err := r.daemon.Wait(*waitTimeout); code != 0 || err != nil {
			r.Fatalf("the release exited with %d, %v", code, err)
		}
		r.daemon = nil
		r.must(r.plane.Client.CoreV1().Pods("gleaner").Delete(r.Context(), name, *metav1.NewDeleteOptions(0)))
	}
	if uninstalled {
		return
	}
	pod := &corev1.Pod{ObjectMeta: r.template.ObjectMeta, Spec: r.template.Spec}
	pod.Namespace, pod.Name, pod.Spec.NodeName, pod.Status.Phase = "gleaner", name, "forwarder", corev1.PodRunning
	r.must(r.plane.Create(r.Context(), pod))

	config := *r.plane.Config
	config.Impersonate.UserName = "system:serviceaccount:gleaner:" + pod.Spec.ServiceAccountName
	r.must(controlplane.WriteKubeconfig(r.dir+"/serviceaccount", &config))
	_, port, _ := net.SplitHostPort(r.releaseAddress)
	// The Pod has no network of its own, and the test cannot wait for half an hour.
	r.daemon = r.startContainer(pod.Spec,
		"--kubeconfig="+r.dir+"/serviceaccount", "--listen=127.0.0.1:0", "--release-port="+port, "--orphan-grace=1s")
	r.follow("gleaner status --release gleaner/gleaner")
}

// startContainer stands in for a kubelet. It runs a Pod's container as a process, with its volumes below r.dir.
func (r *manualReader) startContainer(pod corev1.PodSpec, flags ...string) *process.Process {
	container, api := pod.Containers[0], r.plane.Client.CoreV1()
	var moves []string
	for _, mount := range container.VolumeMounts {
		folder := filepath.Join("pod", mount.MountPath)
		moves = append(moves, mount.MountPath, filepath.Join(r.dir, folder))
		r.must(os.MkdirAll(filepath.Join(r.dir, folder), 0o700))
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.ConfigMap != nil {
			files, err := api.ConfigMaps("gleaner").Get(r.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
			r.must(err)
			for name, text := range files.Data {
				r.write(filepath.Join(folder, name), text)
			}
		}
	}
	moved := strings.NewReplacer(moves...)
	var args []string
	for _, arg := range container.Args {
		args = append(args, moved.Replace(arg))
	}
	// Whatever the chart passes, the process must find no S3 server but the test's own.
	env := []string{"GORACE=atexit_sleep_ms=0", "AWS_ENDPOINT_URL=" + *r.bucket.Client.Options().BaseEndpoint}
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+moved.Replace(variable.Value))
	}
	for _, source := range container.EnvFrom {
		secret, err := api.Secrets("gleaner").Get(r.Context(), source.SecretRef.Name, metav1.GetOptions{})
		r.must(err)
		for name, value := range secret.Data {
			env = append(env, name+"="+string(value))
		}
	}
	p, err := process.Start(env, binary, append(args, flags...)...)
	r.must(err)
	r.Cleanup(func() {
		p.Kill()
		if r.Failed() && p == r.daemon {
			r.Logf("the release logged:\n%s", p.Output())
		}
	})
	return p
}

// startPortForwarder registers a Node whose kubelet connects every port-forward to the release's process.
func (r *manualReader) startPortForwarder() {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if _, err := httpstream.Handshake(request, w, []string{"portforward.k8s.io"}); err != nil {
			return
		}
		tunnel := spdy.NewResponseUpgrader().UpgradeResponse(w, request, r.forward)
		if tunnel != nil {
			<-tunnel.CloseChan()
		}
	}))
	r.Cleanup(server.Close)
	address := server.Listener.Addr().(*net.TCPAddr)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "forwarder"}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port)
	_, err := r.plane.Client.CoreV1().Nodes().Create(r.Context(), node, metav1.CreateOptions{})
	r.must(err)
}

func (r *manualReader) forward(stream httpstream.Stream, accepted <-chan struct{}) error {
	if stream.Headers().Get(corev1.StreamType) != corev1.StreamTypeData {
		return nil
	}
	daemon, err := new(net.Dialer).DialContext(r.Context(), "tcp", r.releaseAddress)
	if err != nil {
		return err
	}
	go func() {
		<-accepted
		go func() {
			_, _ = io.Copy(daemon, stream)
			_ = daemon.Close()
		}()
		_, _ = io.Copy(stream, daemon)
		_ = stream.Close()
	}()
	return nil
}

// checkLayoutOfArchive checks that the bucket has a file for each line of the drawing, and no other files.
// In the drawing, capitals stand for any text, and an indented line is in the folder above it.
func (r *manualReader) checkLayoutOfArchive(drawing string) {
	list, err := r.bucket.Client.ListObjectsV2(r.Context(), &s3.ListObjectsV2Input{Bucket: new(s3server.Bucket)})
	r.must(err)
	var files []string
	for _, object := range list.Contents {
		files = append(files, *object.Key)
	}
	placeholder := regexp.MustCompile(`[A-Z][A-Z_]*|mmm`)
	var folder string
	for line := range strings.Lines(drawing) {
		name := strings.TrimSpace(line)
		if strings.HasSuffix(name, "/") {
			folder = name
			continue
		}
		if strings.HasPrefix(line, " ") {
			name = folder + name
		}
		pattern := regexp.MustCompile("^gleaner/" + placeholder.ReplaceAllString(regexp.QuoteMeta(name), "[^/]+") + "$")
		if !slices.ContainsFunc(files, pattern.MatchString) {
			r.Errorf("the archive has no file like %s among %q", name, files)
		}
		files = slices.DeleteFunc(files, pattern.MatchString)
	}
	if len(files) > 0 {
		r.Errorf("the manual does not show %q", files)
	}
}
