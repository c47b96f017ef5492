package report

import (
	"bufio"
	"cmp"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// Printable keeps text from the cluster from moving a terminal's cursor or breaking a table.
func Printable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return text
	}
	return strconv.QuoteToGraphic(text)
}

// table aligns columns. Its writes are buffered, so only flush can fail.
type table struct {
	buffer  *bufio.Writer
	columns *tabwriter.Writer
}

func newTable(out io.Writer, header ...string) *table {
	buffer := bufio.NewWriter(out)
	t := &table{buffer: buffer, columns: tabwriter.NewWriter(buffer, 0, 0, 3, ' ', 0)}
	if len(header) > 0 {
		t.row(header...)
	}
	return t
}

func (t *table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = Printable(cell)
	}
	_, _ = io.WriteString(t.columns, strings.Join(cells, "\t")+"\n")
}

func (t *table) flush() error {
	if err := t.columns.Flush(); err != nil {
		return err
	}
	return t.buffer.Flush()
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

// Columns chooses a Table's columns.
type Columns struct {
	// History shows when an object was deleted, in place of its action and deadline.
	History bool
	Message bool
	// rule and failure are set by Table, if any item has one.
	rule, failure bool
}

// choose takes a cell for every column there is, and returns those that are shown.
func (c Columns) choose(namespace, kind, name, action, reason, deleteAt, deletedAt, failure, rule,
	message string) []string {
	cells := []string{namespace, kind, name, action, reason, deleteAt}
	if c.History {
		cells = []string{deletedAt, namespace, kind, name, reason}
	}
	if c.failure {
		cells = append(cells, cmp.Or(failure, "-"))
	}
	if c.rule {
		cells = append(cells, cmp.Or(rule, "-"))
	}
	if c.Message {
		cells = append(cells, message)
	}
	return cells
}

// Table writes a row for each item. Aligning holds every row in memory, so a very long table is aligned in blocks.
func Table(out io.Writer, items iter.Seq[Item], c Columns) error {
	const blockSize = 10000
	var block []Item
	needsHeader := true
	flush := func() error {
		t := newTable(out)
		if !c.rule && slices.ContainsFunc(block, func(item Item) bool { return item.Rule != "" }) {
			c.rule, needsHeader = true, true
		}
		if !c.failure && slices.ContainsFunc(block, func(item Item) bool { return item.Brief() != "" }) {
			c.failure, needsHeader = true, true
		}
		if needsHeader {
			t.row(c.choose("NAMESPACE", "KIND", "NAME", "ACTION", "REASON",
				"DELETE AT", "DELETED AT", "FAILURE", "RULE", "MESSAGE")...)
		}
		for _, item := range block {
			if item.Follows != "" {
				item.DeleteAt, item.Message = item.ExpectedAt, "It follows "+item.Follows+". "+item.Message
			}
			t.row(c.choose(item.Namespace, item.FlagKind, item.Name, item.ShownAction(), item.Reason,
				stamp(item.DeleteAt), stamp(item.DeletedAt), item.Brief(), item.Rule, item.Message)...)
		}
		block, needsHeader = block[:0], false
		return t.flush()
	}
	for item := range items {
		if block = append(block, item); len(block) == blockSize {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}
