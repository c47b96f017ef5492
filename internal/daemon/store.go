package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"gleaner/internal/clock"
	"gleaner/store"
)

const (
	storeRetry = 3 * time.Second
	// storeSpacing lets DELETEs share writes. Each must wait for a write, and one write for each would cost more than the DELETEs do.
	storeSpacing = 25 * time.Millisecond
)

// openStore waits out a disk that is full or read-only. Exiting would only cause a crash loop, with no metrics to say why.
func (d *daemon) openStore(ctx context.Context) (*store.Store, error) {
	for {
		db, err := store.Open(d.StorePath, store.Options{Log: d.Log, Retention: d.HistoryRetention, Spacing: storeSpacing})
		d.metrics.SetStore(db)
		switch {
		case err == nil:
			return db, nil
		case errors.Is(err, store.ErrLocked):
			return nil, fmt.Errorf("%w; stop the other gleaner, or give this one its own file with --store", err)
		case errors.Is(err, store.ErrNewer):
			return nil, fmt.Errorf("%w; run that gleaner, or name another file with --store", err)
		case d.Once != nil || !d.isDiskFault(err):
			return nil, fmt.Errorf("%w; name a file that gleaner can write with --store", err)
		}
		d.Log.Error("cannot open the store; nothing is deleted until its disk has room and can be written", "error", err)
		if err := (clock.Real{}).Sleep(ctx, storeRetry); err != nil {
			return nil, err
		}
	}
}

// isDiskFault tells a fault of the disk, which may pass, from a wrong path, which will not.
func (d *daemon) isDiskFault(err error) bool {
	is := func(errno syscall.Errno) bool { return errors.Is(err, errno) }
	if slices.ContainsFunc([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EIO, syscall.EROFS}, is) {
		return true
	}
	info, statErr := os.Stat(d.StorePath)
	return statErr == nil && info.Mode().IsRegular()
}
