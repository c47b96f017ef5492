package main

import (
	"iter"

	"github.com/spf13/cobra"

	"gleaner/internal/admin"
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

func (f *recordsFlags) command(topic admin.Topic, short, example string, list func(*cobra.Command) error, moreFormats ...string) *cobra.Command {
	f.request.Topic = topic
	command := &cobra.Command{
		Use: string(topic), Short: short, Long: short + "." + queryHelp, Example: example, Args: cobra.NoArgs,
		RunE: runE(func(*cobra.Command, []string) error { return f.check() }, list),
	}
	flags := command.Flags()
	f.register(flags)
	flags.VarP(namespacesValue(&f.request.Namespaces), "namespace", "n", "Only these namespaces")
	registerAllNamespaces(command)
	flags.Var(kindsValue(&f.request.Kinds, nil), "kinds", "Only these kinds")
	flags.VarP(choiceValue(&f.output, "table", append([]string{"table", "wide", "json", "yaml"}, moreFormats...)...), "output", "o", "The output format. wide adds each verdict's message to the table")
	return command
}

// itemStream turns a function that produces items into sequences that can be read one after the other.
type itemStream struct {
	items chan report.Item
	next  report.Item
	found bool
	// err may be read once the items have run out.
	err error
}

// newItemStream waits for the first item, so that a failure does not look like an empty list.
func newItemStream(produce func(send func(report.Item)) error) (*itemStream, error) {
	s := &itemStream{items: make(chan report.Item, 64)}
	go func() {
		defer close(s.items)
		s.err = produce(func(item report.Item) { s.items <- item })
	}()
	s.next, s.found = <-s.items
	if !s.found {
		return s, s.err
	}
	return s, nil
}

func (s *itemStream) while(test func(report.Item) bool) iter.Seq[report.Item] {
	return func(yield func(report.Item) bool) {
		for s.found && test(s.next) && yield(s.next) {
			s.next, s.found = <-s.items
		}
	}
}

func (s *itemStream) rest() iter.Seq[report.Item] {
	return s.while(func(report.Item) bool { return true })
}
