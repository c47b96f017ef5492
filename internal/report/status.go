package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
)

// Status answers gleaner status. Programs rely on its JSON field names.
type Status struct {
	// Leader is the daemon's host name, which in a Pod is the Pod's name.
	Leader  string `json:"leader"`
	Version string `json:"version"`
	DryRun  bool   `json:"dryRun"`
	Paused  bool   `json:"paused"`
	// Hold is left out unless a changed policy is being held.
	Hold *Hold `json:"hold,omitempty"`
	// Rate and Budget are left out if they are unlimited.
	Rate         float64  `json:"deleteRate,omitempty"`
	Budget       float64  `json:"deleteBudget,omitempty"`
	BudgetSpent  int      `json:"budgetSpent"`
	Kinds        []string `json:"kinds"`
	Rules        []string `json:"rules,omitempty"`
	Ready        bool     `json:"ready"`
	WatchesDown  []string `json:"watchesDown,omitempty"`
	StoreFailing bool     `json:"storeFailing"`
	// Unwatched are the resources that gleaner may not watch, and MissingPermissions names each permission that it lacks.
	Unwatched          []string `json:"unwatched,omitempty"`
	MissingPermissions []string `json:"missingPermissions,omitempty"`
	// Overlaps describes the other releases that work in some of the same namespaces.
	Overlaps []string `json:"overlaps,omitempty"`
	// Now is the time by the API server's clock. ClockSkew is how far the daemon's machine is ahead of that, and is
	// left out if it is small.
	Now       time.Time `json:"now,omitzero"`
	ClockSkew string    `json:"clockSkew,omitempty"`
	Due       int       `json:"due"`
	Waiting   int       `json:"waiting"`
	// Parked are the namespaces in which deletions keep failing. Refused counts the objects whose deletion
	// admission has denied. Overloaded is whether all deletions wait because the API server answers 429.
	Parked     []string `json:"parked,omitempty"`
	Refused    int      `json:"refused,omitempty"`
	Overloaded bool     `json:"overloaded,omitempty"`
	// Archive is left out if there is none.
	Archive *ArchiveStatus `json:"archive,omitempty"`
}

// ArchiveStatus is the health of the archive and of the audit trail.
type ArchiveStatus struct {
	URL string `json:"url"`
	// Error is why the last write to the trail has failed, or else why the sink does not answer now.
	Error string `json:"error,omitempty"`
	// Held counts the workloads that stay because their archive has failed. HeldExample names one, with its error.
	Held        int    `json:"held"`
	HeldExample string `json:"heldExample,omitempty"`
	// Outbox counts the entries that wait for the trail.
	Outbox     int  `json:"outbox"`
	OutboxFull bool `json:"outboxFull"`
}

// Problems describes what is wrong, and what waits because of it. It may be called on nil.
func (a *ArchiveStatus) Problems() (problems []string) {
	if a == nil {
		return nil
	}
	if a.Error != "" {
		problems = append(problems, fmt.Sprintf("cannot write to %s, so what must be archived waits, "+
			"and the audit trail lacks %s: %s", a.URL, english.Plural(a.Outbox, "entry", "entries"), a.Error))
	}
	if a.OutboxFull {
		problems = append(problems, "the audit trail's outbox is full, so nothing is deleted")
	}
	if a.Held > 0 {
		problems = append(problems, fmt.Sprintf("%s cannot be archived, and so cannot be deleted, such as %s",
			english.Plural(a.Held, "workload", ""), a.HeldExample))
	}
	return problems
}

// Write writes the status. format is text, json or yaml.
func (s Status) Write(out io.Writer, format string) error {
	if format != "text" {
		return encode(out, s, format)
	}
	t := newTable(out, "Leader:", s.Leader)
	t.row("Version:", s.Version)
	t.row("Mode:", either(s.DryRun, "dry run", "live"))
	t.row("Paused:", either(s.Paused, "yes", "no"))
	if s.Hold != nil {
		t.row("Hold:", "the policy is new, so nothing is deleted "+s.Hold.Describe(s.Now))
	}
	limit := either(s.Budget > 0, fmt.Sprintf("of at most %.0f", s.Budget), "with no limit")
	t.row("Budget:", english.Plural(s.BudgetSpent, "deletion", "")+" in the last hour, "+limit)
	t.row("Kinds:", strings.Join(s.Kinds, ", "))
	t.row("Rules:", cmp.Or(strings.Join(s.Rules, ", "), "none"))
	down := "down: " + strings.Join(s.WatchesDown, ", ")
	t.row("Watches:", either(len(s.WatchesDown) > 0, down, either(s.Ready, "all up", "starting")))
	for _, permission := range s.MissingPermissions {
		t.row("Missing permission:", permission+"; nothing that needs it is deleted")
	}
	for _, overlap := range s.Overlaps {
		t.row("Overlap:", overlap)
	}
	if s.ClockSkew != "" {
		t.row("Clock:", "ahead of the API server's by "+s.ClockSkew+"; gleaner goes by the API server's")
	}
	t.row("Store:", either(s.StoreFailing, "cannot be written, so nothing is deleted", "healthy"))
	problems := s.Archive.Problems()
	for _, problem := range problems {
		t.row("Archive:", problem)
	}
	if s.Archive != nil && len(problems) == 0 {
		t.row("Archive:", "healthy")
	}
	if s.Overloaded {
		t.row("API server:", "answers 429, so all deletions wait")
	}
	if len(s.Parked) > 0 {
		t.row("Parked:", strings.Join(s.Parked, ", ")+"; deletions there keep failing, and the log has the errors")
	}
	if s.Refused > 0 {
		t.row("Refused:", english.Plural(s.Refused, "object", "")+", which the log names with the API server's reason")
	}
	t.row("Pending:", fmt.Sprintf("%d due, %d waiting", s.Due, s.Waiting))
	return t.flush()
}
