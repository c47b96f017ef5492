package report

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"gleaner/store"
)

// HistoryTotals sums up the entries that gleaner history lists. Programs rely on its JSON field names.
type HistoryTotals struct {
	Objects int `json:"objects"`
	// Pods counts the listed Pods, and those that went with a listed object.
	Pods     int     `json:"pods"`
	FreedGiB float64 `json:"freedGiB"`
	// NotFreedGiB is the size of the claims whose volumes were retained, or could not be read.
	NotFreedGiB float64 `json:"notFreedGiB,omitempty"`
	// Uncounted is how many of the Objects do not say how many Pods went with them.
	Uncounted int `json:"uncounted,omitempty"`
	// UnknownLabels is how many entries a selector has left out because their labels are not known.
	UnknownLabels int `json:"unknownLabels,omitempty"`
}

// Add counts an entry.
func (t *HistoryTotals) Add(item Item) {
	entry := store.Deletion{Pods: item.Pods}
	entry.Kind = item.FlagKind
	t.Objects, t.Pods = t.Objects+1, t.Pods+entry.Removed().Pods
	t.AddStorage(item)
	if item.Pods == nil {
		t.Uncounted++
	}
}

// AddStorage counts only the claims of an entry.
func (t *HistoryTotals) AddStorage(item Item) {
	t.FreedGiB, t.NotFreedGiB = t.FreedGiB+gib(item.FreedBytes), t.NotFreedGiB+gib(item.ClaimBytes-item.FreedBytes)
}

func gib(bytes int64) float64 { return float64(bytes) / (1 << 30) }

// size never rounds a small claim down to nothing.
func size(gib float64) string {
	if gib > 0 && gib < 0.1 {
		return "under 0.1 GiB"
	}
	return fmt.Sprintf("%.1f GiB", gib)
}

func counted(n int, one, many string) string {
	return humanize.Comma(int64(n)) + " " + either(n == 1, one, many)
}

// Caveats says what the list or its totals may lack.
func (t *HistoryTotals) Caveats() (lines []string) {
	if t.UnknownLabels > 0 {
		lines = append(lines, "The selector could not be applied to "+counted(t.UnknownLabels, "entry", "entries")+
			" whose labels were not recorded. Leave it out to list "+either(t.UnknownLabels == 1, "that one.", "those."))
	}
	if t.Uncounted > 0 {
		lines = append(lines, "The totals may be too low, because "+counted(t.Uncounted, "entry was", "entries were")+
			" recorded without a count of Pods and storage.")
	}
	return lines
}

func (t *HistoryTotals) String() string {
	text := fmt.Sprintf("Total: %s, %s, %s freed.", counted(t.Objects, "object", "objects"),
		counted(t.Pods, "Pod", "Pods"), size(t.FreedGiB))
	if t.NotFreedGiB > 0 {
		text += " That leaves out " + size(t.NotFreedGiB) + " of claims whose volumes were retained or could not be read."
	}
	return text
}
