package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gleaner/internal/admin"
	"gleaner/internal/archive/audit"
	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/report"
)

type historyFlags struct {
	recordsFlags
	// until is zero for no end.
	until time.Time
	// completeSince is set before the first item is sent. It is zero if an older daemon answers.
	completeSince time.Time
}

func newHistoryCommand(connection *connectionFlags) *cobra.Command {
	f := &historyFlags{}
	f.connection = connection
	command := f.command(admin.History, "List what gleaner has deleted, oldest first", `  gleaner history --since 2h
  gleaner history -n batch --kinds job -o json
  gleaner history --archive s3://logs/gleaner --since 2030-01-01 --until 2030-03-31 -o csv`, f.list, "csv")
	command.Long += " With --archive, it reads the audit trail, which outlives the release."
	f.registerArchive(command.Flags())
	command.Flags().Var(timeValue(&f.request.Since, 0), "since", "Only deletions of the last 2h or 3d, or from a day in UTC such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z")
	command.Flags().Var(timeValue(&f.until, duration.Day-time.Nanosecond), "until", "Only deletions up to this time, which has the forms of --since. A day counts to its end")
	return command
}

// timeValue takes a time, a day, or how long ago. A day stands for timeOfDay on that day.
func timeValue(into *time.Time, timeOfDay time.Duration) *value {
	return newValue("duration|time", "", func(text string) error {
		at, timeErr := time.Parse(time.RFC3339, strings.ToUpper(text))
		day, dayErr := time.Parse(time.DateOnly, text)
		ago, err := duration.ParseWords(text)
		switch {
		case timeErr == nil:
			*into = at
		case dayErr == nil:
			*into = day.Add(timeOfDay)
		case err == nil:
			*into = time.Now().Add(-ago)
		default:
			return fmt.Errorf("%w; or give a day such as 2030-01-31, or a time with its zone, such as 2030-01-31T09:00:00Z", err)
		}
		return nil
	})
}

func (f *historyFlags) list(command *cobra.Command) error {
	if !f.until.IsZero() && f.until.Before(f.request.Since) {
		return usage{errors.New("--until is before --since")}
	}
	stream, err := newItemStream(func(send func(report.Item)) error {
		if f.archive.IsSet() {
			return f.fromArchive(command, send)
		}
		return f.fromStore(command, send)
	})
	if err != nil {
		return err
	}
	switch out := command.OutOrStdout(); f.output {
	case "json", "yaml":
		err = report.Document{Items: stream.rest(), CompleteSince: f.completeSince}.Write(out, f.output)
	case "csv":
		err = report.HistoryCSV(out, stream.rest())
	default:
		err = report.Table(out, stream.rest(), report.Columns{History: true, Message: f.output == "wide"})
	}
	if err != nil {
		return err
	}
	if stream.err == nil && !f.completeSince.IsZero() {
		f.sayWhenComplete(command)
	}
	return stream.err
}

// sayWhenComplete writes to standard error, so that it spoils no output that a program reads.
func (f *historyFlags) sayWhenComplete(command *cobra.Command) {
	text := "The history is complete since " + f.completeSince.UTC().Format(time.RFC3339)
	if !f.request.Since.IsZero() && f.request.Since.Before(f.completeSince) {
		text += ", which is later than --since, so earlier deletions may be missing"
	}
	_, _ = fmt.Fprintln(command.ErrOrStderr(), text+".")
}

func (f *historyFlags) isTooLate(item report.Item) bool {
	return !f.until.IsZero() && item.DeletedAt.After(f.until)
}

func (f *historyFlags) fromStore(command *cobra.Command, send func(report.Item)) error {
	_, err := f.ask(command, kinds.Builtin(), f.request, func(r admin.Response) bool {
		if r.Row == nil {
			f.completeSince = r.HistorySince
			return true
		}
		item := report.StoredItem(*r.Row, r.Row.At)
		if !f.isTooLate(item) {
			send(item)
		}
		return !f.isTooLate(item)
	})
	return err
}

func (f *historyFlags) fromArchive(command *cobra.Command, send func(report.Item)) error {
	var names []string
	for _, typed := range f.request.Kinds {
		if _, err := kinds.Builtin().Find(typed); err != nil {
			warningLog(command).Warn("this is not a built-in kind, so it is taken for the name of an entry in a kind file", "kind", typed)
		}
		names = append(names, admin.NameInArchive(kinds.Builtin(), typed))
	}
	passes := func(filter []string, value string) bool { return len(filter) == 0 || slices.Contains(filter, value) }
	// The trail's times are in whole seconds.
	since := f.request.Since.Truncate(time.Second)
	from, err := f.archive.Open(command.Context())
	if err == nil {
		f.completeSince, err = audit.Start(command.Context(), from)
	}
	if err == nil {
		err = audit.Read(command.Context(), from, since, f.until, func(item report.Item) bool {
			return passes(names, item.FlagKind) && passes(f.request.Namespaces, item.Namespace) && !item.DeletedAt.Before(since) && !f.isTooLate(item)
		}, send)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", f.archive, err)
	}
	return nil
}
