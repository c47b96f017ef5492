package report

import (
	"bufio"
	"fmt"
	"io"
	"iter"
)

// Document is the whole of -o json and -o yaml. All but Items is left out if it is not set.
type Document struct {
	Items, Followers iter.Seq[Item]
	Totals           *Totals
	Risks            *Risks
	// HistoryTotals and Coverage are read only after the last item.
	HistoryTotals *HistoryTotals
	Coverage      *Coverage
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

type field struct {
	name  string
	value any
}

// lastFields returns the fields that follow the lists.
func (d Document) lastFields() (fields []field) {
	add := func(isSet bool, name string, value any) {
		if isSet {
			fields = append(fields, field{name, value})
		}
	}
	add(d.Totals != nil, "totals", d.Totals)
	add(d.HistoryTotals != nil, "totals", d.HistoryTotals)
	add(d.Risks != nil, "risks", d.Risks)
	if c := d.Coverage; c != nil {
		add(!c.Since.IsZero(), "completeSince", stamp(c.Since))
		add(!c.Until.IsZero(), "completeUntil", stamp(c.Until))
		add(len(c.Gaps) > 0, "gaps", c.Gaps)
	}
	return fields
}

// A document in JSON opens with its list of items.
const jsonStart, jsonEnd = "{\n  \"items\": [", "\n}\n"

// jsonList writes start, which opens the list, and then the items and the closing bracket.
func jsonList[T any](w *bufio.Writer, start string, items iter.Seq[T]) error {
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

func (d Document) writeJSON(w *bufio.Writer) error {
	err := jsonList(w, jsonStart, d.Items)
	if err == nil && d.Followers != nil {
		err = jsonList(w, ",\n  \"followers\": [", d.Followers)
	}
	for _, f := range d.lastFields() {
		if err == nil {
			var data []byte
			data, err = marshalJSON(f.value, "  ")
			_, _ = fmt.Fprintf(w, ",\n  %q: %s", f.name, data)
		}
	}
	_, _ = w.WriteString(jsonEnd)
	return err
}

func yamlList[T any](w *bufio.Writer, name string, items iter.Seq[T]) error {
	start, end := name+":\n", name+": []\n"
	for item := range items {
		data, err := marshalYAML([]T{item})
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

func (d Document) writeYAML(w *bufio.Writer) error {
	err := yamlList(w, "items", d.Items)
	if err == nil && d.Followers != nil {
		err = yamlList(w, "followers", d.Followers)
	}
	for _, f := range d.lastFields() {
		if err == nil {
			var data []byte
			data, err = marshalYAML(map[string]any{f.name: f.value})
			_, _ = w.Write(data)
		}
	}
	return err
}

// names writes KIND/NAME for each item.
func names(out io.Writer, items []Item) error {
	w := bufio.NewWriter(out)
	for _, item := range items {
		_, _ = fmt.Fprintln(w, Printable(item.FlagKind+"/"+item.Name))
	}
	return w.Flush()
}
