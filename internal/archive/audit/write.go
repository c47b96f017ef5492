// Package audit writes every deletion to the archive as JSON lines, and reads them back.
// docs/reference/formats.md describes the format.
package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"gleaner/internal/archive/sink"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/report"
	"gleaner/metrics"
	"gleaner/store"
)

const (
	// Interval is the time between two writes. S3 cannot append, so each write is a new file.
	Interval = 10 * time.Second
	// maxEntries keeps the files small.
	maxEntries = 5000
	// lastWriteTimeout is how long a sink may delay gleaner's exit.
	lastWriteTimeout = 5 * time.Second
)

// entry is one line: an item of gleaner history -o json, and the kind as --kinds spells it.
type entry struct {
	report.Item
	KindName string `json:"kindName"`
}

// Trail moves deletions from the store's outbox to the sink. An entry leaves the
// outbox only after its files have been written, so a crash can repeat an entry, but cannot lose one.
type Trail struct {
	Sink  sink.Sink
	Store *store.Store
	// Current is this process's run. It is zero for a standby.
	Current store.Run
	// GiveUpWhenFull makes Run return if a write fails while the outbox is full.
	GiveUpWhenFull bool
	Metrics        *metrics.Metrics
	Log            *slog.Logger
	// Clock tells the API server's time, which the entries are in.
	Clock clock.Clock

	failure atomic.Pointer[error]
	// lacksOnlyCopy holds the UIDs that are in the trail, and wait in the outbox for their namespace's copy.
	lacksOnlyCopy map[string]bool
}

// Failure returns the error of Run's last write.
func (t *Trail) Failure() error {
	if err := t.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Run writes until ctx ends.
func (t *Trail) Run(ctx context.Context) {
	for ; ctx.Err() == nil; _ = t.Clock.Sleep(ctx, Interval) {
		// A store that cannot be written is reported elsewhere.
		err := t.write(ctx, t.Store.Flush() == nil, false)
		if err == nil {
			_ = t.Store.Flush()
		}
		stats := t.Store.Stats()
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && stats.OutboxFull:
			t.Log.Error("cannot write the audit trail, and its outbox is full, so nothing is deleted", "error", err)
			if t.GiveUpWhenFull {
				return
			}
		case err != nil:
			t.Log.Warn("cannot write the audit trail; its entries wait in the store, and gleaner keeps trying", "error", err)
		case t.Failure() != nil:
			t.Log.Info("the audit trail can be written again")
		}
		t.failure.Store(&err)
		t.Metrics.SetAudit(err != nil, stats.Outbox.Entries, stats.Outbox.Bytes)
	}
}

// Finish writes what is left, once nothing more will be deleted.
func (t *Trail) Finish(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWriteTimeout)
	defer cancel()
	if err := t.Drain(ctx); err != nil {
		return fmt.Errorf("cannot finish the audit trail; "+
			"the next run with this store and --archive writes the rest: %w", err)
	}
	return nil
}

// Drain makes one attempt to write all that a store holds, to which nothing more is added.
func (t *Trail) Drain(ctx context.Context) error {
	err := t.Store.Flush()
	return errors.Join(err, t.write(ctx, err == nil, true))
}

// write delivers what is on disk even if the store cannot be flushed, because it may be the outbox that fills the disk.
// A namespace whose copy fails holds up neither the trail itself, nor its marks, nor the other copies.
func (t *Trail) write(ctx context.Context, isFlushed, isLast bool) error {
	failed := failedCopies{}
	if !isFlushed {
		return errors.Join(t.deliverAll(ctx, failed), failed.err())
	}
	// The runs are read first. A DELETE that is confirmed after that is then still taken for unconfirmed.
	runs, err := t.readRuns()
	if err == nil {
		err = t.markStarts(ctx, runs)
	}
	now := t.Clock.Now()
	if err == nil {
		err = t.deliverAll(ctx, failed)
	}
	if err == nil {
		err = t.markProgress(ctx, runs, now, isLast)
	}
	return errors.Join(err, failed.err())
}

func (t *Trail) deliverAll(ctx context.Context, failed failedCopies) error {
	var batch []store.Deletion
	for d, err := range t.Store.Outbox() {
		if err == nil && len(batch) > 0 && (len(batch) == maxEntries || day(d.At) != day(batch[0].At)) {
			batch, err = batch[:0], t.deliver(ctx, batch, failed)
		}
		if err != nil {
			return err
		}
		batch = append(batch, d)
	}
	return t.deliver(ctx, batch, failed)
}

func (t *Trail) deliver(ctx context.Context, batch []store.Deletion, failed failedCopies) error {
	fresh := slices.DeleteFunc(slices.Clone(batch), func(d store.Deletion) bool { return t.lacksOnlyCopy[d.UID] })
	if err := t.put(ctx, "", fresh); err != nil { // guard: audit-at-least-once
		return err
	}
	t.putCopies(ctx, batch, failed)
	if t.lacksOnlyCopy == nil {
		t.lacksOnlyCopy = map[string]bool{}
	}
	for _, d := range batch {
		if failed[d.Namespace] != nil { // guard: audit-copy-at-least-once
			t.lacksOnlyCopy[d.UID] = true
			continue
		}
		delete(t.lacksOnlyCopy, d.UID)
		t.Store.Delivered(d)
	}
	return nil
}

// put writes one file, if there are entries, to a namespace's copy or, for the empty name, to the trail itself.
func (t *Trail) put(ctx context.Context, namespace string, entries []store.Deletion) error {
	if len(entries) == 0 {
		return nil
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, d := range entries {
		if err := encoder.Encode(entry{report.StoredItem(d, d.At), d.Kind}); err != nil {
			return err
		}
	}
	created, err := t.Store.Created()
	if err != nil {
		return err
	}
	return t.Sink.Put(ctx, path.Join(namespace, fileName(entries[0].At, created, len(entries))), sink.Bytes(lines.Bytes()))
}

// Probe reports whether the sink answers. It writes nothing.
func Probe(ctx context.Context, s sink.Sink) error {
	_, err := s.Files(ctx, folder+"/none")
	return err
}
