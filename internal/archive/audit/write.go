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
// outbox only after the trail has it, so a crash can repeat an entry, but cannot lose one.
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
	// waiting holds, by namespace and oldest first, what is in the trail but not yet in that namespace's copy.
	waiting    map[string][]lines
	copiesFail bool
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
// A copy that fails is no error.
func (t *Trail) write(ctx context.Context, isFlushed, isLast bool) error {
	failed := failedCopies{}
	err := t.writeWithMarks(ctx, isFlushed, isLast, failed)
	if isLast {
		t.dropCopiesOver(0, failed)
	} else if err == nil && ctx.Err() == nil {
		t.warnOfCopies(failed)
	}
	return err
}

func (t *Trail) writeWithMarks(ctx context.Context, isFlushed, isLast bool, failed failedCopies) error {
	if !isFlushed {
		return t.deliverAll(ctx, failed)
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
	return err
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
	if err := t.putInTrail(ctx, batch); err != nil { // guard: audit-at-least-once
		return err
	}
	if err := t.queueCopies(batch); err != nil {
		return err
	}
	t.putCopies(ctx, failed)
	for _, d := range batch {
		t.Store.Delivered(d)
	}
	return nil
}

func (t *Trail) putInTrail(ctx context.Context, batch []store.Deletion) error {
	if len(batch) == 0 {
		return nil
	}
	l, err := t.encode(batch)
	if err != nil {
		return err
	}
	return t.put(ctx, "", l)
}

// lines is the content of one file, with what its name needs.
type lines struct {
	data                []byte
	count               int
	first, storeCreated time.Time
}

// encode needs at least one entry.
func (t *Trail) encode(entries []store.Deletion) (lines, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	for _, d := range entries {
		if err := encoder.Encode(entry{report.StoredItem(d, d.At), d.Kind}); err != nil {
			return lines{}, err
		}
	}
	created, err := t.Store.Created()
	return lines{data.Bytes(), len(entries), entries[0].At, created}, err
}

// put writes one file to a namespace's copy or, for the empty name, to the trail itself.
func (t *Trail) put(ctx context.Context, namespace string, l lines) error {
	return t.Sink.Put(ctx, path.Join(namespace, fileName(l.first, l.storeCreated, l.count)), sink.Bytes(l.data))
}

// Probe reports whether the sink answers. It writes nothing.
func Probe(ctx context.Context, s sink.Sink) error {
	_, err := s.Files(ctx, folder+"/none")
	return err
}
