package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"gleaner/internal/daemon/storefile"
	"gleaner/store"
)

const (
	storeRetry = 3 * time.Second
	// maxIdentifyTries applies only to --once, which must end.
	maxIdentifyTries = 10
	// storeSpacing lets DELETEs share writes.
	// Each must wait for a write, and one write for each would cost more than the DELETEs do.
	storeSpacing = 3 * time.Millisecond
)

// likelyStoreFile chooses the store's file without waiting long for the API server.
// It returns "" if that is not possible.
func (d *daemon) likelyStoreFile(ctx context.Context) string {
	return storefile.Guess(ctx, d.config.Run.Store, d.client, d.config.Policy.Namespaces)
}

// openStoreOfCluster opens a store before it waits for the API server, so that meanwhile a locked store is reported
// and the history can be read. If the API server then turns out to be another cluster's, it opens that cluster's store.
func (d *daemon) openStoreOfCluster(ctx context.Context) (_ *store.Store, closeStore func() error, err error) {
	file := d.likelyStoreFile(ctx)
	if file == "" {
		// Opening another cluster's file would apply this run's --history-retention to it.
		identity, err := d.identifyCluster(ctx)
		if err != nil {
			return nil, nil, err
		}
		file = storefile.Choose(d.config.Run.Store, identity)
	}
	for {
		db, err := d.openStore(ctx, file)
		if err != nil {
			return nil, nil, err
		}
		stopAdmin := d.serveAdmin(ctx, db, file)
		closeStore = func() error {
			stopAdmin()
			return db.Close()
		}
		identity, err := d.identifyCluster(ctx)
		if err != nil {
			return nil, nil, errors.Join(err, closeStore())
		}
		chosen := storefile.Choose(d.config.Run.Store, identity)
		if chosen == file {
			d.identity = identity
			d.claimStore(file, identity)
			return db, closeStore, nil
		}
		if err := closeStore(); err != nil {
			return nil, nil, err
		}
		file = chosen
	}
}

// identifyCluster waits for the API server.
func (d *daemon) identifyCluster(ctx context.Context) (identity storefile.Cluster, err error) {
	// With an election, the permissions have been checked before the Lease was sought.
	if d.election == nil {
		if err := d.checkPermissions(ctx); err != nil {
			return identity, err
		}
	}
	tries := 0
	err = retry(ctx, func() (_ time.Duration, err error) {
		identity, err = storefile.Identify(ctx, d.client, d.config.Policy.Namespaces)
		if tries++; err == nil || (d.config.Run.Once && tries == maxIdentifyTries) {
			return 0, err
		}
		d.log.Warn("cannot read a Namespace to learn which cluster this is, and keeps trying", "error", err)
		return time.Second, nil
	})
	return identity, err
}

func (d *daemon) claimStore(file string, identity storefile.Cluster) {
	if file != d.config.Run.Store {
		d.log.Info("--store holds another cluster's state, so this cluster has a file of its own", "store", file)
	}
	if err := storefile.Claim(file, identity); err != nil {
		d.log.Warn("cannot note which cluster the store belongs to", "error", err)
	}
}

// diskWorks reports whether the store's folder has room, and can be written.
func (d *daemon) diskWorks() bool {
	const probeSize = 1 << 20
	dir := filepath.Dir(d.config.Run.Store)
	if os.MkdirAll(dir, 0o700) != nil {
		return false
	}
	probe, err := os.CreateTemp(dir, "probe-")
	if err != nil {
		return false
	}
	_, err = probe.Write(make([]byte, probeSize))
	return errors.Join(err, probe.Sync(), probe.Close(), os.Remove(probe.Name())) == nil
}

func (d *daemon) storeOptions() store.Options {
	return store.Options{
		Log: d.log, Now: d.client.Clock.Now, Retention: d.config.Run.HistoryRetention, Spacing: storeSpacing,
		Outbox: d.archive != nil,
	}
}

// openStore waits out a disk that is full or read-only.
// Exiting would only cause a crash loop, with no metrics to say why.
func (d *daemon) openStore(ctx context.Context, file string) (db *store.Store, err error) {
	err = retry(ctx, func() (_ time.Duration, err error) {
		db, err = store.Open(file, d.storeOptions())
		d.store.Store(db)
		d.storeUnusable.Store(err != nil)
		switch {
		case err == nil:
			return 0, nil
		case errors.Is(err, store.ErrLocked):
			return 0, fmt.Errorf("%w; stop the other gleaner, or give this one its own file with --store", err)
		case errors.Is(err, store.ErrNewer):
			return 0, fmt.Errorf("%w; run that gleaner, or name another file with --store", err)
		case d.config.Run.Once || !isDiskFault(file, err):
			return 0, fmt.Errorf("%w; name a file that gleaner can write with --store", err)
		}
		d.log.Error("cannot open the store; nothing is deleted until its disk has room and can be written", "error", err)
		return storeRetry, nil
	})
	return db, err
}

func (d *daemon) storeStats() store.Stats {
	if db := d.store.Load(); db != nil {
		return db.Stats()
	}
	return store.Stats{Failing: d.storeUnusable.Load()}
}

// isDiskFault tells a fault of the disk, which may pass, from a wrong path, which will not.
func isDiskFault(file string, err error) bool {
	faults := []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EIO, syscall.EROFS}
	if slices.ContainsFunc(faults, func(fault error) bool { return errors.Is(err, fault) }) {
		return true
	}
	info, statErr := os.Stat(file)
	return statErr == nil && info.Mode().IsRegular()
}
