//go:build release

// Package release tests what make release builds, and what make publish pushes.
package release

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"gleaner/test/controlplane"
	"gleaner/test/fixture"
	"gleaner/test/process"
)

const version = "v9.8.7"

type release struct{ *testing.T }

func (r release) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r release) run(program string, args ...string) string {
	r.Helper()
	output, err := process.Run(r.Context(), program, args...)
	r.must(err)
	return strings.TrimSpace(output)
}

func (r release) tool(name string) string {
	program, err := process.Tool(r.Context(), name)
	r.must(err)
	return program
}

func (r release) read(name string) string {
	data, err := os.ReadFile(filepath.Join(process.Root(), "dist", name))
	r.must(err)
	return string(data)
}

func (r release) expect(text string, wanted ...string) {
	r.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			r.Errorf("want %q in:\n%.3000s", want, text)
		}
	}
}

func TestRelease(t *testing.T) {
	r := release{t}
	r.run("make", "release", "VERSION="+version)
	first := r.read("checksums.txt") + r.read("image/index.json")

	registry, err := process.FreeAddress()
	r.must(err)
	server, err := process.Start(nil, r.tool("crane"), "registry", "serve", "--address", registry)
	r.must(err)
	defer server.Kill()
	r.run("make", "publish", "VERSION="+version, "REGISTRY="+registry+"/team")
	if second := r.read("checksums.txt") + r.read("image/index.json"); first != second {
		t.Errorf("two builds differ:\n%s\n%s", first, second)
	}
	r.checkFiles()
	r.checkRegistry(registry + "/team")
	r.checkArchiveDeletes()

	image := registry + "/team/gleaner:9.8.7"
	r.run(r.tool("crane"), "copy", "--platform=linux/arm64", image, image)
	_, err = process.Run(t.Context(), "env", "CHART_VERSION=9.8.7", "tools/release/publish", registry+"/team")
	r.expect(fmt.Sprint(err), "is another build")
}

func (r release) checkFiles() {
	checksums, platforms := r.read("checksums.txt"), []string{"linux-amd64.tar.gz", "linux-arm64.tar.gz"}
	if os.Getenv("ONLY_LINUX") == "" {
		platforms = append(platforms, "darwin-amd64.tar.gz", "darwin-arm64.tar.gz", "windows-amd64.zip", "windows-arm64.zip")
	}
	sum := func(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(r.read(name)))) }
	for _, platform := range platforms {
		archive := "gleaner-" + version + "-" + platform
		sbom := strings.NewReplacer(".tar.gz", ".cdx.json", ".zip", ".cdx.json").Replace(archive)
		r.expect(checksums, sum(archive)+"  "+archive, sum(sbom)+"  "+sbom, sum("gleaner-9.8.7.tgz")+"  gleaner-9.8.7.tgz")
		r.expect(r.read("krew.yaml"), archive, sum(archive), "version: "+version)
		r.expect(r.read(sbom), "pkg:golang/k8s.io/client-go")
	}
}

func (r release) checkRegistry(registry string) {
	image, crane := registry+"/gleaner:9.8.7", r.tool("crane")
	for _, arch := range []string{"amd64", "arm64"} {
		r.expect(r.run(crane, "config", "--platform=linux/"+arch, image), `"architecture":"`+arch+`"`, `"User":"65532:65532"`)
	}
	r.expect(r.run(crane, "export", "--platform=linux/amd64", image, "-"), "etc/ssl/certs/ca-certificates.crt",
		"-----BEGIN CERTIFICATE-----")
	render := func(flags ...string) string {
		return r.run(r.tool("helm"), append([]string{
			"template", "gleaner", "oci://" + registry + "/charts/gleaner", "--plain-http",
		}, flags...)...)
	}
	r.expect(render(), `image: "`+image+"@"+r.run(crane, "digest", image)+`"`)
	r.expect(render("--set=image.tag=other"), `image: "`+registry+`/gleaner:other"`)
}

func (r release) checkArchiveDeletes() {
	dir, folder := r.TempDir(), "gleaner-"+version+"-"+runtime.GOOS+"-"+runtime.GOARCH
	r.run("tar", "-xzf", "dist/"+folder+".tar.gz", "-C", dir)
	gleaner := filepath.Join(dir, folder, "gleaner")
	r.expect(r.run(gleaner, "version"), version)

	plane, err := controlplane.Start(r.Context())
	r.must(err)
	defer plane.Stop()
	goes := map[fixture.Object]bool{
		fixture.Succeeded("old", time.Now().AddDate(0, 0, -2)): true, fixture.Service("old"): true,
		fixture.Job("running"): false, fixture.Service("running"): false,
	}
	for o := range goes {
		r.must(plane.Create(r.Context(), fixture.In("default", o)))
	}
	r.run(gleaner, "run", "--once", "--orphan-grace=1s", "--kubeconfig", plane.Kubeconfig, "--store", dir+"/gleaner.db")
	for o, want := range goes {
		if live, err := plane.Get(r.Context(), o); err != nil || (live == nil) != want {
			r.Errorf("%s is gone: %v (%v)", fixture.Describe(o), live == nil, err)
		}
	}
}
