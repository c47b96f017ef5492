package controlplane

import (
	"compress/gzip"
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/fixture"
	"gleaner/test/process"
)

// Install creates a batch system's CRD, and waits until the API server serves it. By default the CRD is a
// minimal stand-in. If $REAL_CRDS names a directory, the real CRD is read from NAME.yaml.gz there.
func (c *ControlPlane) Install(ctx context.Context, system fixture.System) (fixture.Object, error) {
	crd := system.CRD()
	if dir := os.Getenv("REAL_CRDS"); dir != "" && system.File != "" {
		manifest, err := gunzip(filepath.Join(dir, system.File+".yaml.gz"))
		if err != nil {
			return nil, err
		}
		crd = fixture.Parse(string(manifest))
		delete(crd.Object, "status")
	}
	return crd, c.InstallCRD(ctx, crd, system)
}

// InstallCRD is Install with a CRD of the caller's own.
func (c *ControlPlane) InstallCRD(ctx context.Context, crd fixture.Object, system fixture.System) error {
	if err := c.Create(ctx, crd); err != nil {
		return err
	}
	return process.Await(ctx, time.Minute, func() error {
		_, err := c.Resource(system.New("any")).List(ctx, metav1.ListOptions{})
		return err
	})
}

func gunzip(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	reader, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
