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
	// Later counts the further objects that will be due by LaterUntil, which is the longest grace period or notice after
	// Until. Those begin with the new policy, and so can put what it exposes past the end of the hold.
	Later      int       `json:"later"`
	LaterUntil time.Time `json:"laterUntil,omitzero"`
}

// Describe says when the hold ends, and what will go then.
func (h *Hold) Describe(now time.Time) string {
	when := fmt.Sprintf("until %s, for another %s", stamp(h.Until), h.Until.Sub(now).Round(time.Second))
	if !h.Until.After(now) {
		when = "until you run gleaner resume"
	}
	if h.Kinds == nil {
		return when + "; what will go then has not been counted yet"
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(h.Kinds)) {
		counts = append(counts, fmt.Sprintf("%s: %d", kind, h.Kinds[kind]))
	}
	then := "nothing will be due by then"
	if counts != nil {
		then = english.Plural(h.Deletions, "object", "") + " will go then (" + strings.Join(counts, ", ") + ")"
	}
	if h.Later > 0 {
		then += fmt.Sprintf(", and %d more by %s", h.Later, stamp(h.LaterUntil))
	}
	return when + "; " + then
}
