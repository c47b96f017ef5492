package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
)

// maxGapsShown keeps the text short. JSON and YAML have all gaps.
const maxGapsShown = 10

// Coverage says which deletions a history may lack.
type Coverage struct {
	// No deletion is missing from Since, which is after every gap, to Until. A zero Until stands for now,
	// and one before Since means that no such time is known.
	Since time.Time
	Until time.Time
	Gaps  []Gap
}

// Gap is a time whose deletions may be missing. Programs rely on its JSON field names.
type Gap struct {
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
	Cause string    `json:"cause"`
}

// Add records a gap.
func (c *Coverage) Add(gap Gap) {
	// The two ends come from different processes, whose clocks can differ by a second.
	if gap.From.After(gap.To) {
		gap.From, gap.To = gap.To, gap.From
	}
	gap.From, gap.To = seconds(gap.From), seconds(gap.To.Add(time.Second-1))
	c.Gaps = append(c.Gaps, gap)
	c.BeginAt(gap.To)
}

// BeginAt records that deletions before a time may be missing.
func (c *Coverage) BeginAt(at time.Time) {
	if at.After(c.Since) {
		c.Since = at
	}
}

// EndAt records that deletions after a time may be missing.
func (c *Coverage) EndAt(at time.Time) {
	if c.Until.IsZero() || at.Before(c.Until) {
		c.Until = seconds(at)
	}
}

// Between leaves out what does not concern the given time, and sorts the gaps. A zero until stands for no end.
func (c Coverage) Between(since, until time.Time) Coverage {
	isTooLate := func(at time.Time) bool { return !until.IsZero() && at.After(until) }
	c.Gaps = slices.DeleteFunc(slices.Clone(c.Gaps), func(g Gap) bool { return g.To.Before(since) || isTooLate(g.From) })
	slices.SortFunc(c.Gaps, func(a, b Gap) int { return cmp.Or(a.From.Compare(b.From), cmp.Compare(a.Cause, b.Cause)) })
	if isTooLate(c.Until) {
		c.Until = time.Time{}
	}
	return c
}

// Sentences describes the coverage to someone who has asked for the deletions since a time, which may be zero.
func (c Coverage) Sentences(since time.Time) (lines []string) {
	hidden := max(len(c.Gaps)-maxGapsShown, 0)
	if hidden > 0 {
		lines = append(lines, "-o json shows "+english.Plural(hidden, "earlier gap", "")+".")
	}
	for _, g := range c.Gaps[hidden:] {
		lines = append(lines,
			fmt.Sprintf("Deletions from %s to %s may be missing: %s.", stamp(g.From), stamp(g.To), Printable(g.Cause)))
	}
	if !c.Since.IsZero() {
		text := "The history is complete since " + stamp(c.Since)
		if !c.Until.IsZero() && c.Until.Before(seconds(c.Since)) {
			text = "The history has no known gap since " + stamp(c.Since)
		}
		if !since.IsZero() && since.Before(c.Since) {
			text += ", which is later than --since, so earlier deletions may be missing"
		}
		lines = append(lines, text+".")
	}
	if !c.Until.IsZero() {
		lines = append(lines, "The archive vouches only for the time until "+stamp(c.Until)+
			". Later deletions may still be in a gleaner's store, or have been made without the archive.")
	}
	return lines
}
