package controlplane_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gleaner/test/process"
)

// machine holds a copy of tools/get, and a PATH on which nothing can download or build.
type machine struct {
	*testing.T
	root string
}

// fakeMicromamba installs programs that print the package that was asked for.
const fakeMicromamba = `while [ "$1" != --prefix ]; do shift; done
prefix=$2
for package; do :; done
mkdir -p "$prefix/bin"
for program in etcd kube-apiserver kubectl helm golangci-lint goreleaser crane; do
  printf '#!/bin/sh\necho %s\n' "$package" >"$prefix/bin/$program" && chmod +x "$prefix/bin/$program"
done`

func newMachine(t *testing.T) machine {
	m := machine{t, t.TempDir()}
	for _, file := range []string{"tools/get", "tools/kubernetes/go.mod"} {
		text, err := os.ReadFile(filepath.Join(process.Root(), file))
		m.must(err)
		m.write(file, string(text))
	}
	m.install("micromamba", fakeMicromamba)
	for _, program := range []string{"conda", "curl", "go"} {
		m.install(program, "exit 1")
	}
	return m
}

func (m machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m machine) write(file, text string) {
	path := filepath.Join(m.root, file)
	m.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)))
}

// install puts a shell script on PATH.
func (m machine) install(program, script string) { m.write("path/"+program, "#!/bin/sh\n"+script+"\n") }

// assertGets checks what the program from tools/get prints, and returns the messages of tools/get.
func (m machine) assertGets(program, want string, env ...string) string {
	m.Helper()
	var messages bytes.Buffer
	get := exec.CommandContext(m.Context(), filepath.Join(m.root, "tools/get"), program)
	get.Env = append(env, "PATH="+filepath.Join(m.root, "path")+":"+os.Getenv("PATH"))
	get.Stderr = &messages
	folder, err := get.Output()
	if err != nil {
		m.Fatalf("tools/get %s: %v: %s", program, err, &messages)
	}
	got, err := process.Run(m.Context(), filepath.Join(strings.TrimSpace(string(folder)), program))
	m.must(err)
	if !strings.HasPrefix(got, want) {
		m.Errorf("%s prints %q, want %q", program, got, want)
	}
	return messages.String()
}

func TestProgramOfAnotherVersionOnPATHIsPassedOver(t *testing.T) {
	for program, want := range map[string]string{
		"kube-apiserver": "kubernetes-server=", "kubectl": "kubernetes-client=", "helm": "kubernetes-helm=",
		"golangci-lint": "golangci-lint=", "goreleaser": "goreleaser=", "crane": "crane=",
	} {
		m := newMachine(t)
		m.install(program, "echo v0.0.1")
		m.assertGets(program, want)
	}
}

func TestProgramOnPATHIsUsedOnlyWhileItHasThePinnedVersion(t *testing.T) {
	m := newMachine(t)
	m.install("kube-apiserver", "echo Kubernetes v1.30.3")
	m.assertGets("kube-apiserver", "Kubernetes v1.30.3", "KUBE_VERSION=1.30.3")
	m.install("kube-apiserver", "echo Kubernetes v1.30.31")
	m.assertGets("kube-apiserver", "kubernetes-server=1.30.3", "KUBE_VERSION=1.30.3")
}

func TestCopyOfAnotherVersionIsUsedWithAWarning(t *testing.T) {
	m := newMachine(t)
	m.write(".tools/bin/helm", "#!/bin/sh\necho v3.0.0\n")
	if messages := m.assertGets("helm", "v3.0.0"); !strings.Contains(messages, "which is not version") {
		t.Errorf("tools/get said %q", messages)
	}
}

func TestOldEtcdIsKeptApartFromTheCurrentOne(t *testing.T) {
	m := newMachine(t)
	m.write(".tools/bin/etcd", "#!/bin/sh\necho built\n")
	m.assertGets("etcd", "etcd=3.4.16", "ETCD_VERSION=3.4.16")
	m.assertGets("etcd", "built")
}
