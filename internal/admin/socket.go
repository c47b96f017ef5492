package admin

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// maxSocketPath is the shortest limit on the length of a socket's path, which is macOS's.
const maxSocketPath = 103

func socketPath(storePath string) string { return storePath + ".sock" }

// standbyPath is a socket that is open while a replica stands by. It tells a command that the file beside it is not
// the leader's.
func standbyPath(storePath string) string { return storePath + ".standby.sock" }

// withAddress calls f with the address of a socket. A path
// that is too long for a socket is reached through its folder's file descriptor.
func withAddress(path string, f func(address string) error) error {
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

func dial(ctx context.Context, path string) (connection net.Conn, err error) {
	err = withAddress(path, func(address string) error {
		connection, err = new(net.Dialer).DialContext(ctx, "unix", address)
		return err
	})
	return connection, err
}

func isStandby(ctx context.Context, storePath string) bool {
	standby, err := dial(ctx, standbyPath(storePath))
	if err == nil {
		_ = standby.Close()
	}
	return err == nil
}

// Serve answers on the socket beside the store until stop is called. The caller must hold the store's file lock.
func (s *Server) Serve(ctx context.Context, storePath string) (stop func(), err error) {
	return serve(ctx, socketPath(storePath), s.Handler())
}

// AnnounceStandby lets the commands see that this replica is a standby, until stop is called.
func AnnounceStandby(ctx context.Context, storePath string) (stop func(), err error) {
	return serve(ctx, standbyPath(storePath), http.NotFoundHandler())
}

func serve(ctx context.Context, path string, handler http.Handler) (stop func(), err error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		// A daemon that was killed has left this socket behind.
		_ = os.Remove(path)
	}
	var listener *net.UnixListener
	err = withAddress(path, func(address string) (err error) {
		restore := makeNewFilesPrivate()
		defer restore()
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
		return err
	})
	if err != nil {
		return nil, err
	}
	// The listener's address may name a file descriptor that is closed by then.
	listener.SetUnlinkOnClose(false)
	closeServer := serveOn(ctx, listener, handler)
	return func() {
		closeServer()
		_ = os.Remove(path)
	}, nil
}

// ServeOnLoopback answers on a port that only a port-forward, or another container of the Pod, can reach.
func (s *Server) ServeOnLoopback(ctx context.Context, port int) (stop func(), err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, err
	}
	return serveOn(ctx, listener, s.Handler()), nil
}

func serveOn(ctx context.Context, listener net.Listener, handler http.Handler) (stop func()) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }
}
