package main

import (
	"time"

	"github.com/spf13/cobra"

	"gleaner/internal/admin"
	"gleaner/internal/kinds"
	"gleaner/internal/report"
)

func newPendingCommand(connection *connectionFlags) *cobra.Command {
	f := &recordsFlags{sourceFlags: sourceFlags{connection: connection}}
	return f.command(admin.Pending, "List the deletions that are waiting or due", `  gleaner pending -n batch --kinds service
  gleaner pending --release gleaner/gleaner`, f.listPending)
}

func (f *recordsFlags) listPending(command *cobra.Command) error {
	var fromFile bool
	stream, err := newItemStream(func(send func(report.Item)) (err error) {
		now := time.Now()
		fromFile, err = f.ask(command, kinds.Builtin(), f.request, func(r admin.Response) bool {
			switch {
			case r.Status != nil:
				warnOfStatus(command, r.Status)
				now = r.Status.Now
			case r.Entry != nil:
				r.Entry.Item.FlagKind = r.Entry.Kind
				send(r.Entry.Item)
			case r.Row != nil:
				send(report.StoredItem(*r.Row, now))
			}
			return true
		})
		return err
	})
	switch out := command.OutOrStdout(); {
	case err != nil:
	case f.output == "json" || f.output == "yaml":
		// The followers come after all other items.
		err = report.Document{Items: stream.while(func(item report.Item) bool { return item.Follows == "" }), Followers: stream.rest()}.Write(out, f.output)
	default:
		err = report.Table(out, stream.rest(), report.Columns{Message: f.output == "wide"})
	}
	if err != nil {
		return err
	}
	if fromFile {
		warningLog(command).Warn("no daemon answers, so this is what was pending when gleaner last ran with this store; to ask an installed gleaner, add --release", "store", f.store.path)
	}
	return stream.err
}
