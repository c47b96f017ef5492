package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
)

// Hold is the state of --change-hold. Programs rely on its JSON field names.
type Hold struct {
	Until time.Time `json:"until"`
	// Deletions counts the objects that will be due by then, without what they own. Kinds has that number for each
	// kind, and is nil until every object has been evaluated.
	Deletions int            `json:"deletions"`
	Kinds     map[string]int `json:"kinds"`
}

// Describe says when the hold ends, and what will go then.
func (h *Hold) Describe(now time.Time) string {
	when := fmt.Sprintf("until %s, for another %s", stamp(h.Until), h.Until.Sub(now).Round(time.Second))
	if !h.Until.After(now) {
		when = "until gleaner is not paused"
	}
	if h.Kinds == nil {
		return when + "; what will go then has not been counted yet"
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(h.Kinds)) {
		counts = append(counts, fmt.Sprintf("%s: %d", kind, h.Kinds[kind]))
	}
	if counts == nil {
		return when + "; nothing will be due by then"
	}
	return fmt.Sprintf("%s; %s will go then (%s)", when, english.Plural(h.Deletions, "object", ""),
		strings.Join(counts, ", "))
}
