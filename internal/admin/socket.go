package admin

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// maxSocketPath is the shortest limit on the length of a socket's path, which is macOS's.
const maxSocketPath = 103

func socketPath(storePath string) string { return storePath + ".sock" }

// withAddress calls f with the address of the socket beside a store. A path
// that is too long for a socket is reached through its folder's file descriptor.
func withAddress(storePath string, f func(address string) error) error {
	path := socketPath(storePath)
	if len(path) <= maxSocketPath {
		return f(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	return f(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

// Serve answers on the socket beside the store until stop is called. The caller must hold the store's file lock.
func (s *Server) Serve(ctx context.Context, storePath string) (stop func(), err error) {
	path := socketPath(storePath)
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		// A daemon that was killed has left this socket behind.
		_ = os.Remove(path)
	}
	var listener *net.UnixListener
	err = withAddress(storePath, func(address string) (err error) {
		// A chmod afterwards would leave a moment in which any user could connect.
		previous := syscall.Umask(0o177)
		defer syscall.Umask(previous)
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
		return err
	})
	if err != nil {
		return nil, err
	}
	// The listener's address may name a file descriptor that is closed by then.
	listener.SetUnlinkOnClose(false)
	server := &http.Server{Handler: s.Handler(), ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() { _ = server.Serve(listener) }()
	return func() {
		_ = server.Close()
		_ = os.Remove(path)
	}, nil
}
