package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"time"

	"gleaner/internal/kinds"
	"gleaner/store"
)

// idleTimeout is how long the client waits for the next line of a reply. To explain an object, the daemon may have to list Pods first.
const idleTimeout = time.Minute

// Query sends a request to the daemon that holds the store or, if none is running, answers it from the file.
// fromFile reports the latter. The error wraps fs.ErrNotExist if there is neither.
func Query(ctx context.Context, storePath string, known kinds.Set, request Request, yield func(Response) bool) (fromFile bool, err error) {
	connection, err := dial(ctx, socketPath(storePath))
	if errors.Is(err, fs.ErrPermission) {
		return false, fmt.Errorf("%w; only the user who runs the daemon may query it", err)
	}
	if err == nil {
		defer func() { _ = connection.Close() }()
		return false, QueryDaemon(ctx, connection, request, yield)
	}
	// What this replica deleted while it led is still true, but what was pending then is not.
	if standby, err := dial(ctx, standbyPath(storePath)); err == nil {
		_ = standby.Close()
		if request.Topic == Pending {
			return false, errors.New("no leader answers here, because this replica is a standby; use --release, which finds the replica that holds the Lease")
		}
	}
	return true, queryFile(ctx, storePath, known, request, yield)
}

func dial(ctx context.Context, path string) (connection net.Conn, err error) {
	err = withAddress(path, func(address string) error {
		connection, err = new(net.Dialer).DialContext(ctx, "unix", address)
		return err
	})
	return connection, err
}

// QueryDaemon sends one request over a connection to a daemon.
func QueryDaemon(ctx context.Context, connection net.Conn, request Request, yield func(Response) bool) error {
	client := &http.Client{Transport: &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return connection, nil },
		DisableKeepAlives: true,
	}}
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, request.url(), nil)
	if err != nil {
		return err
	}
	_ = connection.SetReadDeadline(time.Now().Add(idleTimeout))
	reply, err := client.Do(get)
	if err != nil {
		return fmt.Errorf("the daemon did not answer: %w; if it is another version of gleaner, query it with that version", err)
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the daemon answered %s", reply.Status)
	}
	for decoder := json.NewDecoder(reply.Body); ; {
		var f frame
		_ = connection.SetReadDeadline(time.Now().Add(idleTimeout))
		err := decoder.Decode(&f)
		switch {
		case err != nil:
			return fmt.Errorf("the daemon did not finish its answer: %w", err)
		case f.UnknownKind:
			return KindError{errors.New(f.Error)}
		case f.Error != "":
			return errors.New(f.Error)
		case f.End || !yield(f.Response):
			return nil
		}
	}
}

func queryFile(ctx context.Context, path string, known kinds.Set, request Request, yield func(Response) bool) error {
	open := store.OpenToLookUp
	if request.Topic == Pending || request.Topic == History {
		open = store.OpenReadOnly
	}
	db, err := open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w; to ask an installed gleaner, add --release NAMESPACE/NAME; otherwise name the daemon's file with --store", err)
	case errors.Is(err, store.ErrLocked):
		return fmt.Errorf("%w, which does not answer on %s; if that process is starting, try again", err, socketPath(path))
	case err != nil:
		return err
	}
	return errors.Join((&Server{Store: db, Known: known}).respond(ctx, request, yield), db.Close())
}
