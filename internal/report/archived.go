package report

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"time"
)

// Archived is one workload in the list of an archive. Programs rely on its JSON field names, which must never change.
type Archived struct {
	// Time is FinishedAt or, if that is not known, ArchivedAt.
	Time      time.Time `json:"time"`
	Namespace string    `json:"namespace"`
	// Kind is spelled as in --kinds.
	Kind       string    `json:"kind"`
	Name       string    `json:"name"`
	UID        string    `json:"uid"`
	Outcome    string    `json:"outcome"`
	State      string    `json:"state"`
	CreatedAt  time.Time `json:"createdAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	ArchivedAt time.Time `json:"archivedAt,omitzero"`
	// Archive is the URL of the workload's folder.
	Archive string `json:"archive"`
	Failure
}

// ArchivedList sorts the workloads, newest first, and writes them. format is table, csv, json or yaml.
func ArchivedList(out io.Writer, workloads []Archived, format string) error {
	slices.SortFunc(workloads, func(a, b Archived) int {
		return cmp.Or(b.Time.Compare(a.Time), b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(a.Archive, b.Archive))
	})
	switch format {
	case "table":
		header := []string{"TIME", "NAMESPACE", "KIND", "NAME", "OUTCOME", "STATE", "UID"}
		if slices.ContainsFunc(workloads, func(w Archived) bool { return w.Brief() != "" }) {
			header = append(header, "FAILURE")
		}
		t := newTable(out, header...)
		for _, w := range workloads {
			cells := []string{stamp(w.Time), w.Namespace, w.Kind, w.Name, w.Outcome, w.State, w.UID, cmp.Or(w.Brief(), "-")}
			t.row(cells[:len(header)]...)
		}
		return t.flush()
	case "csv":
		header := append([]string{"time", "namespace", "kind", "name", "uid", "outcome", "state",
			"createdAt", "finishedAt", "archivedAt", "archive", "failureReason"}, exitHeader...)
		return writeCSV(out, header, slices.Values(workloads), func(w Archived) []string {
			return append([]string{stampOrEmpty(w.Time), w.Namespace, w.Kind, w.Name, w.UID, w.Outcome, w.State,
				stampOrEmpty(w.CreatedAt), stampOrEmpty(w.FinishedAt), stampOrEmpty(w.ArchivedAt), w.Archive,
				w.FailureReason}, w.exitCells()...)
		})
	case "json":
		w := bufio.NewWriter(out)
		err := jsonList(w, jsonStart, slices.Values(workloads))
		_, _ = w.WriteString(jsonEnd)
		return cmp.Or(err, w.Flush())
	default:
		w := bufio.NewWriter(out)
		return cmp.Or(yamlList(w, "items", slices.Values(workloads)), w.Flush())
	}
}
