// Package integration runs the gleaner binary against real control planes that it starts itself.
package integration

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"gleaner/test/controlplane"
	"gleaner/test/process"
)

var (
	prebuilt = flag.String("gleaner", "", "a gleaner binary to test; by default one is built, with the race detector")
	binary   string

	// Most tests share one of two control planes, and each test has its own namespace.
	// withControllers runs the garbage collector and the EndpointSlice controller. bare runs
	// no controllers, so any object that disappears there was deleted by gleaner or by the test.
	withControllers = sharedPlane(controlplane.GarbageCollector, controlplane.EndpointSlices)
	bare            = sharedPlane()

	started sync.Map
)

// planeProvider returns a running control plane, and starts it first if necessary.
type planeProvider func() (*controlplane.ControlPlane, error)

func sharedPlane(controllers ...string) planeProvider {
	return sync.OnceValues(func() (*controlplane.ControlPlane, error) {
		c, err := controlplane.Start(context.Background(), controllers...)
		if err == nil {
			started.Store(c, true)
		}
		return c, err
	})
}

// private starts a separate control plane, for a test that changes or reads the whole cluster.
func private(t *testing.T) planeProvider {
	return func() (*controlplane.ControlPlane, error) {
		c, err := controlplane.Start(t.Context())
		if err == nil {
			t.Cleanup(c.Stop)
		}
		return c, err
	}
}

func TestMain(m *testing.M) {
	flag.Parse()
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "gleaner-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ctx := context.Background()
	if binary = *prebuilt; binary == "" {
		binary = filepath.Join(dir, "gleaner")
		if _, err := process.Run(ctx, "go", "build", "-race", "-o", binary, "./cmd/gleaner"); err != nil {
			return 0, err
		}
	}
	if _, err := process.Run(ctx, "tools/get", "etcd", "kube-apiserver", "kube-controller-manager"); err != nil {
		return 0, err
	}
	defer started.Range(func(c, _ any) bool {
		c.(*controlplane.ControlPlane).Stop()
		return true
	})
	return m.Run(), nil
}
