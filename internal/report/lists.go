package report

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"
)

// Document is the whole of -o json and -o yaml. Followers and Totals are left out if they are nil.
type Document struct {
	Items, Followers iter.Seq[Item]
	Totals           *Totals
}

// Write writes the document an item at a time, so that a long list takes no memory. format is json or yaml.
func (d Document) Write(out io.Writer, format string) error {
	w := bufio.NewWriter(out)
	write := d.writeYAML
	if format == "json" {
		write = d.writeJSON
	}
	if err := write(w); err != nil {
		return err
	}
	return w.Flush()
}

func (d Document) writeJSON(w *bufio.Writer) error {
	list := func(start string, items iter.Seq[Item]) error {
		_, _ = w.WriteString(start)
		separator, end := "\n    ", "]"
		for item := range items {
			data, err := marshalJSON(item, "    ")
			if err != nil {
				return err
			}
			_, _ = w.WriteString(separator)
			_, _ = w.Write(data)
			separator, end = ",\n    ", "\n  ]"
		}
		_, err := w.WriteString(end)
		return err
	}
	err := list("{\n  \"items\": [", d.Items)
	if err == nil && d.Followers != nil {
		err = list(",\n  \"followers\": [", d.Followers)
	}
	if err == nil && d.Totals != nil {
		var data []byte
		data, err = marshalJSON(d.Totals, "  ")
		_, _ = fmt.Fprintf(w, ",\n  \"totals\": %s", data)
	}
	_, _ = w.WriteString("\n}\n")
	return err
}

func (d Document) writeYAML(w *bufio.Writer) error {
	list := func(name string, items iter.Seq[Item]) error {
		start, end := name+":\n", name+": []\n"
		for item := range items {
			data, err := marshalYAML([]Item{item})
			if err != nil {
				return err
			}
			_, _ = w.WriteString(start)
			_, _ = w.Write(data)
			start, end = "", ""
		}
		_, err := w.WriteString(end)
		return err
	}
	err := list("items", d.Items)
	if err == nil && d.Followers != nil {
		err = list("followers", d.Followers)
	}
	if err == nil && d.Totals != nil {
		var data []byte
		data, err = marshalYAML(map[string]*Totals{"totals": d.Totals})
		_, _ = w.Write(data)
	}
	return err
}

// Names writes KIND/NAME for each item.
func Names(out io.Writer, items []Item) error {
	w := bufio.NewWriter(out)
	for _, item := range items {
		_, _ = fmt.Fprintln(w, Printable(item.FlagKind+"/"+item.Name))
	}
	return w.Flush()
}

// CSV writes a header, and a row for each item.
func CSV(out io.Writer, items []Item) error {
	orEmpty := func(t time.Time) string { return strings.TrimPrefix(stamp(t), "-") }
	rows := [][]string{{"namespace", "kind", "name", "uid", "action", "reason", "rule", "deleteAt", "follows", "expectedAt", "message"}}
	for _, item := range items {
		row := []string{item.Namespace, item.FlagKind, item.Name, item.UID, item.ShownAction(), item.Reason, item.Rule, orEmpty(item.DeleteAt), item.Follows, orEmpty(item.ExpectedAt), item.Message}
		for i, cell := range row {
			// A spreadsheet would run such a cell as a formula, and a Role can have any name.
			if row[i] = Printable(cell); cell != "" && slices.Contains([]byte("=+-@"), cell[0]) {
				row[i] = "'" + row[i]
			}
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(out).WriteAll(rows)
}
