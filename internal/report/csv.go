package report

import (
	"encoding/csv"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// planCSV writes a header, and a row for each item of a plan.
func planCSV(out io.Writer, items []Item) error {
	header := []string{"namespace", "kind", "name", "uid", "action", "reason", "rule",
		"deleteAt", "follows", "expectedAt", "message"}
	return writeCSV(out, header, slices.Values(items), func(item Item) []string {
		return []string{item.Namespace, item.FlagKind, item.Name, item.UID, item.ShownAction(), item.Reason, item.Rule,
			stampOrEmpty(item.DeleteAt), item.Follows, stampOrEmpty(item.ExpectedAt), item.Message}
	})
}

// HistoryCSV writes a header, and a row for each deletion.
func HistoryCSV(out io.Writer, items iter.Seq[Item]) error {
	header := slices.Concat([]string{"deletedAt", "namespace", "kind", "name", "uid",
		"reason", "failureReason", "rule", "archive", "message"}, exitHeader, []string{"pods", "freedBytes", "labels"})
	return writeCSV(out, header, items, func(item Item) []string {
		var pods, labels string
		if item.Pods != nil {
			pods = strconv.Itoa(*item.Pods)
		}
		if item.Labels != nil {
			labels = item.Labels.String()
		}
		return slices.Concat([]string{stampOrEmpty(item.DeletedAt), item.Namespace, item.FlagKind, item.Name, item.UID,
			item.Reason, item.FailureReason, item.Rule, item.Archive, item.Message}, item.exitCells(),
			[]string{pods, strconv.FormatInt(item.FreedBytes, 10), labels})
	})
}

func stampOrEmpty(t time.Time) string { return strings.TrimPrefix(stamp(t), "-") }

// formulaStart also matches after a semicolon, at which spreadsheets in many languages split a line.
var formulaStart = regexp.MustCompile(`(^|;)[\s"]*[-=+@]`)

func writeCSV[T any](out io.Writer, header []string, items iter.Seq[T], cells func(T) []string) error {
	w := csv.NewWriter(out)
	// The writer keeps its first error for Error.
	_ = w.Write(header)
	for item := range items {
		row := cells(item)
		for i, cell := range row {
			// A spreadsheet would run such a cell as a formula, and a Role can have any name.
			row[i] = formulaStart.ReplaceAllStringFunc(Printable(cell), func(start string) string {
				if rest, found := strings.CutPrefix(start, ";"); found {
					return ";'" + rest
				}
				return "'" + start
			})
		}
		_ = w.Write(row)
	}
	w.Flush()
	return w.Error()
}
