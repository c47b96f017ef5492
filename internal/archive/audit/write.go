// Package audit writes every deletion to the archive as JSON lines, and reads them back.
// docs/reference/formats.md describes the format.
package audit

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"gleaner/internal/archive/sink"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/report"
	"gleaner/metrics"
	"gleaner/store"
)

const (
	// folder cannot be the name of a namespace.
	folder = "_audit"
	// fileTime starts the name of a file. It is the time of the file's first entry, in UTC.
	fileTime = "2006-01-02/150405.000"
	// S3 cannot append, so each write is a new file. interval keeps the files few, and maxEntries keeps them small.
	interval   = 10 * time.Second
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
// outbox only after its file has been written, so a crash can repeat an entry, but cannot lose one.
type Trail struct {
	Sink  sink.Sink
	Store *store.Store
	// Flush writes the store's staged changes to disk.
	Flush   func() error
	Metrics *metrics.Metrics
	Log     *slog.Logger
	Clock   clock.Clock

	// unmarkedStart is when Run began, until the sink has a file for that time.
	unmarkedStart time.Time
}

// Run writes until ctx ends.
func (t *Trail) Run(ctx context.Context) {
	t.unmarkedStart = t.Clock.Now()
	for failing := false; ctx.Err() == nil; _ = t.Clock.Sleep(ctx, interval) {
		err := t.write(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			t.Log.Warn("cannot write the audit trail; its entries wait in the store, and gleaner keeps trying", "error", err)
		case failing:
			t.Log.Info("the audit trail can be written again")
		}
		failing = err != nil
		t.Metrics.SetAuditFailing(failing)
	}
}

// Finish writes what is left, once nothing more will be deleted.
func (t *Trail) Finish(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWriteTimeout)
	defer cancel()
	if err := t.write(ctx); err != nil {
		return fmt.Errorf("cannot finish the audit trail; "+
			"the next run with this store and --archive writes the rest: %w", err)
	}
	return nil
}

func (t *Trail) write(ctx context.Context) error {
	// An empty file marks each start, so that a reader can tell since when the trail is complete.
	if !t.unmarkedStart.IsZero() {
		if err := t.put(ctx, t.unmarkedStart, nil); err != nil {
			return err
		}
		t.unmarkedStart = time.Time{}
	}
	if err := t.Flush(); err != nil {
		return err
	}
	var batch []store.Deletion
	for d, err := range t.Store.Outbox() {
		if err == nil && len(batch) > 0 && (len(batch) == maxEntries || day(d.At) != day(batch[0].At)) {
			batch, err = batch[:0], t.deliver(ctx, batch)
		}
		if err != nil {
			return err
		}
		batch = append(batch, d)
	}
	if len(batch) == 0 {
		return nil
	}
	return t.deliver(ctx, batch)
}

func day(at time.Time) string { return at.UTC().Format(time.DateOnly) }

func (t *Trail) deliver(ctx context.Context, batch []store.Deletion) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, d := range batch {
		if err := encoder.Encode(entry{report.StoredItem(d, d.At), d.Kind}); err != nil {
			return err
		}
	}
	if err := t.put(ctx, batch[0].At, lines.Bytes()); err != nil { // guard: audit-at-least-once
		return err
	}
	for _, d := range batch {
		t.Store.Delivered(d)
	}
	return nil
}

// put gives the file a random suffix, because several releases may share an archive.
func (t *Trail) put(ctx context.Context, first time.Time, lines []byte) error {
	return t.Sink.Put(ctx, folder+"/"+first.UTC().Format(fileTime)+"-"+rand.Text()[:8]+".jsonl", sink.Bytes(lines))
}
