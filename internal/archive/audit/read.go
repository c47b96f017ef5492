package audit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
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

type reader struct {
	sink sink.Sink
	// namespaces holds those whose copies are read, or only the empty name for the whole trail.
	namespaces []string
	days       []string
	coverage   report.Coverage
	// files are those of listedDay.
	listedDay string
	files     []file
}

// Read visits each wanted deletion of the days from since to until once, oldest first, and says which may be missing.
// A zero until stands for no end. It fails if no gleaner has written to the sink, or all files have expired.
// Read holds one day's deletions in memory.
func Read(
	ctx context.Context, s sink.Sink, since, until time.Time, wanted func(report.Item) bool, visit func(report.Item),
) (report.Coverage, error) {
	r, err := newReader(ctx, s, []string{""})
	if err == nil {
		err = r.cover(ctx, since)
	}
	if err == nil {
		err = r.read(ctx, since, until, wanted, visit)
	}
	if err != nil {
		return report.Coverage{}, err
	}
	return r.coverage.Between(since, until), nil
}

func newReader(ctx context.Context, s sink.Sink, namespaces []string) (*reader, error) {
	var days []string
	for _, namespace := range namespaces {
		folders, err := s.Folders(ctx, path.Join(namespace, folder))
		if err != nil {
			return nil, err
		}
		days = append(days, slices.DeleteFunc(folders, func(name string) bool { return name == runsFolder })...)
	}
	slices.Sort(days)
	return &reader{sink: s, namespaces: namespaces, days: slices.Compact(days)}, nil
}

func (r *reader) read(
	ctx context.Context, since, until time.Time, wanted func(report.Item) bool, visit func(report.Item),
) error {
	// Two replicas can each record a deletion, a moment apart, and so on either side of midnight.
	var dayBefore map[string]bool
	for _, name := range r.days {
		if name < day(since) || (!until.IsZero() && name > day(until)) {
			continue
		}
		items, err := r.readDay(ctx, name, wanted)
		if err != nil {
			return err
		}
		slices.SortFunc(items, func(a, b report.Item) int {
			return cmp.Or(a.DeletedAt.Compare(b.DeletedAt), report.Compare(a, b), cmp.Compare(a.UID, b.UID))
		})
		seen := map[string]bool{}
		for _, item := range items {
			if !seen[item.UID] && !dayBefore[item.UID] {
				visit(item)
			}
			seen[item.UID] = true
		}
		dayBefore = seen
	}
	return nil
}

// filesOf returns a day's files, with those of each namespace oldest first.
func (r *reader) filesOf(ctx context.Context, day string) ([]file, error) {
	if day == r.listedDay {
		return r.files, nil
	}
	var files []file
	for _, namespace := range r.namespaces {
		sizes, err := r.sink.Files(ctx, path.Join(namespace, folder, day))
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(sizes)) {
			if strings.HasSuffix(name, ".jsonl") {
				f := parseFile(day, name)
				f.name, f.namespace = path.Join(namespace, f.name), namespace
				files = append(files, f)
			}
		}
	}
	r.listedDay, r.files = day, files
	return files, nil
}

func (r *reader) readDay(ctx context.Context, day string, wanted func(report.Item) bool) ([]report.Item, error) {
	var items []report.Item
	files, err := r.filesOf(ctx, day)
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, f := range files {
		group.Go(func() error {
			data, err := sink.ReadFile(ctx, r.sink, f.name)
			// A lifecycle rule may have removed the file since it was listed.
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s: %w", f.name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			whole, damaged := 0, false
			for line := range bytes.Lines(data) {
				var e entry
				if json.Unmarshal(line, &e) != nil || e.UID == "" {
					damaged = damaged || len(bytes.TrimSpace(line)) > 0
					continue
				}
				whole, e.FlagKind = whole+1, e.KindName
				if wanted(e.Item) {
					items = append(items, e.Item)
				}
			}
			if damaged || whole < f.lines {
				r.coverage.Add(gapOf(day, f, files[i+1:]))
			}
			return nil
		})
	}
	err = errors.Join(err, group.Wait())
	return items, err
}

// gapOf returns the time that a damaged file can have covered: up to its store's next file, or to the end of its day.
func gapOf(day string, damaged file, later []file) report.Gap {
	midnight, _ := time.Parse(time.DateOnly, day)
	gap := report.Gap{From: cmp.Or(damaged.first, midnight), To: midnight.AddDate(0, 0, 1)}
	gap.Cause = "the file " + damaged.name + " is truncated or damaged"
	follows := func(f file) bool {
		return f.store != "" && f.store == damaged.store && f.namespace == damaged.namespace
	}
	if i := slices.IndexFunc(later, follows); i >= 0 {
		gap.To = later[i].first
	} else if now := time.Now(); now.Before(gap.To) {
		gap.To = now
	}
	return gap
}
