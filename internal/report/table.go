package report

import (
	"bufio"
	"io"
	"iter"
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

// table aligns columns. Its writes are buffered, so only close can fail.
type table struct {
	buffer  *bufio.Writer
	columns *tabwriter.Writer
}

func newTable(out io.Writer, header ...string) *table {
	buffer := bufio.NewWriter(out)
	t := &table{buffer: buffer, columns: tabwriter.NewWriter(buffer, 0, 0, 3, ' ', 0)}
	t.row(header...)
	return t
}

func (t *table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = Printable(cell)
	}
	_, _ = io.WriteString(t.columns, strings.Join(cells, "\t")+"\n")
}

func (t *table) close() error {
	if err := t.columns.Flush(); err != nil {
		return err
	}
	return t.buffer.Flush()
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

// Wide writes a row for each item.
func Wide(out io.Writer, items iter.Seq[Item]) error {
	t := newTable(out, "NAMESPACE", "KIND", "NAME", "ACTION", "REASON", "DELETE AT", "MESSAGE")
	for item := range items {
		t.row(item.Namespace, item.FlagKind, item.Name, item.Action, item.Reason, stamp(item.DeleteAt), item.Message)
	}
	return t.close()
}
