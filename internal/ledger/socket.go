package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"gleaner/internal/kinds"
	"gleaner/store"
)

// A connection carries one Question in JSON, and then frames until one has End set.
type frame struct {
	Answer
	End     bool   `json:",omitempty"`
	Error   string `json:",omitempty"`
	BadKind bool   `json:",omitempty"`
}

const (
	// patience is how long a client waits for the next frame. An explanation may list Pods first.
	patience = time.Minute
	// maxAddress is the shortest limit on a socket's path, which is macOS's.
	maxAddress = 103
)

// withAddress calls f with the address of the socket beside a store. A path
// that is too long for a socket is reached through its folder's descriptor.
func withAddress(storePath string, f func(address string) error) error {
	path := storePath + ".sock"
	if len(path) <= maxAddress {
		return f(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	return f(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

// Serve answers on the socket beside the store until stop is called. The caller holds the store's lock.
func (l *Ledger) Serve(ctx context.Context, storePath string) (stop func(), err error) {
	path := storePath + ".sock"
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		// A daemon that was killed left it.
		_ = os.Remove(path)
	}
	var listener *net.UnixListener
	if err := withAddress(storePath, func(address string) (err error) {
		// A chmod afterwards would leave a moment in which anyone could connect.
		defer syscall.Umask(syscall.Umask(0o177))
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
		return err
	}); err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	go func() {
		for {
			connection, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err == nil {
				go l.converse(ctx, connection)
			}
		}
	}()
	return func() {
		_ = listener.Close()
		_ = os.Remove(path)
	}, nil
}

func (l *Ledger) converse(ctx context.Context, connection net.Conn) {
	defer func() { _ = connection.Close() }()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	var q Question
	_ = connection.SetReadDeadline(time.Now().Add(patience))
	if json.NewDecoder(connection).Decode(&q) != nil {
		return
	}
	// If the disk is full, what is on it already is still worth reading.
	_ = l.Store.Flush()
	encoder, end := json.NewEncoder(connection), frame{End: true}
	if err := l.answer(ctx, q, func(a Answer) bool { return encoder.Encode(frame{Answer: a}) == nil }); err != nil {
		end.Error, end.BadKind = err.Error(), errors.As(err, new(KindError))
	}
	_ = encoder.Encode(end)
}

// Ask puts a question to the daemon that holds the store or, if none runs, to the file.
// The error is fs.ErrNotExist if there is neither.
func Ask(ctx context.Context, storePath string, known kinds.Set, q Question, yield func(Answer) bool) error {
	var connection net.Conn
	err := withAddress(storePath, func(address string) (err error) {
		connection, err = new(net.Dialer).DialContext(ctx, "unix", address)
		return err
	})
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; only the user who runs the daemon may ask it", err)
	}
	if err != nil {
		return askFile(ctx, storePath, known, q, yield)
	}
	defer func() { _ = connection.Close() }()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	err = json.NewEncoder(connection).Encode(q)
	for decoder := json.NewDecoder(connection); err == nil; {
		var f frame
		_ = connection.SetReadDeadline(time.Now().Add(patience))
		switch err = decoder.Decode(&f); {
		case err != nil:
		case f.BadKind:
			return KindError{errors.New(f.Error)}
		case f.Error != "":
			return errors.New(f.Error)
		case f.End || !yield(f.Answer):
			return nil
		}
	}
	return fmt.Errorf("the daemon did not finish its answer: %w", err)
}

func askFile(ctx context.Context, path string, known kinds.Set, q Question, yield func(Answer) bool) error {
	db, err := store.OpenReadOnly(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w; name the daemon's file with --store, and of several replicas ask the one that holds the Lease", err)
	case errors.Is(err, store.ErrLocked):
		return fmt.Errorf("%w, which does not answer on %s.sock; if it is starting, try again", err, path)
	case err != nil:
		return err
	}
	return errors.Join((&Ledger{Store: db, Known: known}).answer(ctx, q, yield), db.Close())
}
