package controlplane

import (
	"context"
	"errors"
	"os"
	"time"
)

// BackUp copies etcd's data. Nothing may be written meanwhile.
func (c *ControlPlane) BackUp() error {
	// etcd commits to its file in batches.
	time.Sleep(500 * time.Millisecond)
	return os.CopyFS(c.path("backup"), os.DirFS(c.path("etcd")))
}

// Restore restarts etcd from the backup, and then the API server, so that the resourceVersion goes back.
func (c *ControlPlane) Restore(ctx context.Context) (err error) {
	c.apiServer.Kill()
	c.etcd.Kill()
	if err := errors.Join(os.RemoveAll(c.path("etcd")), os.Rename(c.path("backup"), c.path("etcd"))); err != nil {
		return err
	}
	if c.etcd, err = c.run(ctx, "etcd", c.etcdArgs...); err != nil {
		return err
	}
	return c.StartAPIServer(ctx)
}
