package main

import (
	"iter"
	"time"

	"github.com/spf13/cobra"

	"gleaner/internal/admin"
	"gleaner/internal/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/report"
)

const queryHelp = `

With --release, the command asks that Helm release. Otherwise it asks the daemon that holds
--store, over a socket beside that file. If no daemon is running, it reads the file.`

// recordsFlags are the flags of pending and history.
type recordsFlags struct {
	sourceFlags
	request admin.Request
	output  string
}

func newPendingCommand(connection *connectionFlags) *cobra.Command {
	return (&recordsFlags{sourceFlags: sourceFlags{connection: connection}}).command(admin.Pending, "List the deletions that are waiting or due", `  gleaner pending -n batch --kinds service
  gleaner pending --release gleaner/gleaner`)
}

func newHistoryCommand(connection *connectionFlags) *cobra.Command {
	f := &recordsFlags{sourceFlags: sourceFlags{connection: connection}}
	command := f.command(admin.History, "List what gleaner has deleted, oldest first", `  gleaner history --since 2h
  gleaner history -n batch --kinds job -o json`)
	command.Flags().Var(newValue("duration|time", "", f.since), "since", "Only deletions of the last 2h or 3d, or since a time such as 2030-01-31T09:00:00Z")
	return command
}

func (f *recordsFlags) since(text string) error {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		f.request.Since = at
		return nil
	}
	ago, err := duration.ParseWords(text)
	f.request.Since = time.Now().Add(-ago)
	return err
}

func (f *recordsFlags) command(topic admin.Topic, short, example string) *cobra.Command {
	f.request.Topic = topic
	command := &cobra.Command{
		Use: string(topic), Short: short, Long: short + "." + queryHelp, Example: example, Args: cobra.NoArgs,
		RunE: runE(func(*cobra.Command, []string) error { return f.check() }, f.list),
	}
	flags := command.Flags()
	f.register(flags)
	flags.VarP(namespacesValue(&f.request.Namespaces), "namespace", "n", "Only these namespaces")
	registerAllNamespaces(command)
	flags.Var(kindsValue(&f.request.Kinds, nil), "kinds", "Only these kinds")
	flags.VarP(choiceValue(&f.output, "table", "table", "wide", "json", "yaml"), "output", "o", "The output format. wide adds each verdict's message to the table")
	return command
}

func (f *recordsFlags) list(command *cobra.Command) error {
	items := make(chan report.Item, 64)
	var fromFile bool
	var queryErr error
	go func() {
		defer close(items)
		now := time.Now()
		fromFile, queryErr = f.ask(command, kinds.Builtin(), f.request, func(r admin.Response) bool {
			switch {
			case r.Status != nil:
				warnOfStatus(command, r.Status)
			case r.Entry != nil:
				r.Entry.Item.FlagKind = r.Entry.Kind
				items <- r.Entry.Item
			case r.Row != nil:
				items <- report.StoredItem(*r.Row, now)
			}
			return true
		})
	}()
	// Nothing is printed until the first row has come, so that a failure does not look like an empty list.
	next, found := <-items
	if !found && queryErr != nil {
		return queryErr
	}
	// The followers come after all other items.
	while := func(test func(report.Item) bool) iter.Seq[report.Item] {
		return func(yield func(report.Item) bool) {
			for found && test(next) && yield(next) {
				next, found = <-items
			}
		}
	}
	rest := while(func(report.Item) bool { return true })
	var err error
	switch out := command.OutOrStdout(); f.output {
	case "json", "yaml":
		document := report.Document{Items: while(func(item report.Item) bool { return item.Follows == "" })}
		if f.request.Topic == admin.Pending {
			document.Followers = rest
		}
		err = document.Write(out, f.output)
	default:
		err = report.Table(out, rest, report.Columns{History: f.request.Topic == admin.History, Message: f.output == "wide"})
	}
	if err != nil {
		return err
	}
	if fromFile && f.request.Topic == admin.Pending {
		warningLog(command).Warn("no daemon answers, so this is what was pending when gleaner last ran with this store; to ask an installed gleaner, add --release", "store", f.store.path)
	}
	return queryErr
}
