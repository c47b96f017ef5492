package audit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"gleaner/internal/archive/sink"
	"gleaner/internal/report"
)

// parallelReads hides the latency of a busy day's thousands of small files.
const parallelReads = 16

// Start returns the time of the oldest file. It fails if no gleaner has written any, or all have expired.
func Start(ctx context.Context, s sink.Sink) (time.Time, error) {
	days, err := s.Folders(ctx, folder)
	for _, day := range days {
		files, err := filesOf(ctx, s, day)
		if err != nil {
			return time.Time{}, err
		}
		for _, name := range files {
			clockTime, _, _ := strings.Cut(name, "-")
			if start, err := time.Parse(fileTime, day+"/"+clockTime); err == nil {
				return start, nil
			}
		}
	}
	return time.Time{}, cmp.Or(err, errors.New("it holds no audit trail; check the URL"))
}

func filesOf(ctx context.Context, s sink.Sink, day string) ([]string, error) {
	sizes, err := s.Files(ctx, folder+"/"+day)
	maps.DeleteFunc(sizes, func(name string, _ int64) bool { return !strings.HasSuffix(name, ".jsonl") })
	return slices.Sorted(maps.Keys(sizes)), err
}

// Read visits each wanted deletion of the days from since to until once, oldest first.
// A zero until stands for no end. Read holds one day's deletions in memory.
func Read(
	ctx context.Context, s sink.Sink, since, until time.Time, wanted func(report.Item) bool, visit func(report.Item),
) error {
	days, err := s.Folders(ctx, folder)
	for _, name := range days {
		if name < day(since) || (!until.IsZero() && name > day(until)) {
			continue
		}
		items, err := readDay(ctx, s, name, wanted)
		if err != nil {
			return err
		}
		slices.SortFunc(items, func(a, b report.Item) int {
			return cmp.Or(a.DeletedAt.Compare(b.DeletedAt), report.Compare(a, b), cmp.Compare(a.UID, b.UID))
		})
		for _, item := range slices.CompactFunc(items, func(a, b report.Item) bool { return a.UID == b.UID }) {
			visit(item)
		}
	}
	return err
}

func readDay(ctx context.Context, s sink.Sink, day string, wanted func(report.Item) bool) ([]report.Item, error) {
	var items []report.Item
	files, err := filesOf(ctx, s, day)
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for _, name := range files {
		group.Go(func() error {
			name := folder + "/" + day + "/" + name
			data, err := sink.ReadFile(ctx, s, name)
			mu.Lock()
			defer mu.Unlock()
			for decoder := json.NewDecoder(bytes.NewReader(data)); err == nil && decoder.More(); {
				var e entry
				err = decoder.Decode(&e)
				e.FlagKind = e.KindName
				if err == nil && wanted(e.Item) {
					items = append(items, e.Item)
				}
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	err = errors.Join(err, group.Wait())
	return items, err
}
