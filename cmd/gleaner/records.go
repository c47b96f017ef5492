package main

import (
	"time"

	"github.com/spf13/cobra"

	"gleaner/internal/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/ledger"
	"gleaner/internal/report"
)

const askingHelp = `

It asks the daemon that holds --store, over a socket beside that file. With no daemon it
reads the file. In the chart's Pod it needs no flags.`

// recordsFlags are those of pending and history.
type recordsFlags struct {
	store    storeFlag
	question ledger.Question
	output   string
}

func newPendingCommand() *cobra.Command {
	return (&recordsFlags{}).command(ledger.Pending, "List the deletions that are waiting or due", `  gleaner pending -n batch --kinds service
  kubectl -n gleaner exec deploy/gleaner -- gleaner pending`)
}

func newHistoryCommand() *cobra.Command {
	f := &recordsFlags{}
	command := f.command(ledger.History, "List what gleaner has deleted, oldest first", `  gleaner history --since 2h
  gleaner history -n batch --kinds job -o json`)
	command.Flags().Var(newValue("duration|time", "", f.since), "since", "Only deletions of the last 2h or 3d, or since a time such as 2030-01-31T09:00:00Z")
	return command
}

func (f *recordsFlags) since(text string) error {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		f.question.Since = at
		return nil
	}
	ago, err := duration.Parse(text)
	f.question.Since = time.Now().Add(-ago)
	return err
}

func (f *recordsFlags) command(topic ledger.Topic, short, example string) *cobra.Command {
	f.question.Topic = topic
	command := &cobra.Command{
		Use: string(topic), Short: short, Long: short + "." + askingHelp, Example: example, Args: cobra.NoArgs,
		RunE: runE(func(*cobra.Command, []string) error { return f.store.check() }, f.list),
	}
	flags := command.Flags()
	f.store.register(flags)
	flags.VarP(namespacesValue(&f.question.Namespaces), "namespace", "n", "Only these namespaces")
	flags.Var(kindsValue(&f.question.Kinds, nil), "kinds", "Only these kinds")
	flags.VarP(choiceValue(&f.output, "table", "table", "wide", "json", "yaml"), "output", "o", "wide adds each object's sentence to the table")
	return command
}

func (f *recordsFlags) list(command *cobra.Command) error {
	items := make(chan report.Item, 64)
	var askErr error
	go func() {
		defer close(items)
		now := time.Now()
		askErr = ledger.Ask(command.Context(), f.store.path, kinds.Builtin(), f.question, func(a ledger.Answer) bool {
			items <- report.StoredItem(*a.Row, now)
			return true
		})
	}()
	// Nothing is printed until the first row has come, so that a failure is not dressed as an empty list.
	first, found := <-items
	if !found && askErr != nil {
		return askErr
	}
	all := func(yield func(report.Item) bool) {
		for item, ok := first, found; ok && yield(item); {
			item, ok = <-items
		}
	}
	var err error
	switch out := command.OutOrStdout(); f.output {
	case "json":
		err = report.JSON(out, all)
	case "yaml":
		err = report.YAML(out, all)
	default:
		err = report.Table(out, all, report.Columns{History: f.question.Topic == ledger.History, Message: f.output == "wide"})
	}
	if err != nil {
		return err
	}
	return askErr
}
