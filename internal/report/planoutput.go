package report

import (
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"gleaner/internal/policy"
)

// PlanOutput gathers what gleaner plan prints.
type PlanOutput struct {
	// Format, Action and All are the command's flags. Action is "any" to show every action.
	Format, Action string
	All            bool
	Counts         Plan
	// Now is by the API server's clock.
	Now time.Time

	// Markdown is all that is gathered for that format.
	Markdown Markdown

	totals *Totals
	// items and followers are the lists of JSON and YAML. In the other formats, items holds the followers too.
	items, followers []Item
}

// NewPlanOutput returns an output with no objects.
func NewPlanOutput() *PlanOutput { return &PlanOutput{totals: NewTotals()} }

// IsTable reports whether the output is for people.
func (p *PlanOutput) IsTable() bool { return p.Format == "table" || p.Format == "wide" }

func (p *PlanOutput) lists(action string) bool {
	switch {
	case p.Action != "any":
		return action == p.Action
	case p.Format == "name":
		return p.All || action == string(policy.Delete)
	}
	return p.All || action != string(policy.Keep)
}

// Add takes in one object.
func (p *PlanOutput) Add(e Entry) {
	if p.Format == "markdown" {
		p.Markdown.add(e)
		return
	}
	p.totals.Add(e)
	if e.IsOnlyCounted() {
		return
	}
	item := e.Item
	item.FlagKind = e.Kind
	p.Counts.Add(item)
	switch p.Format {
	case "table":
	case "json", "yaml":
		if item.Follows != "" && p.lists(Follow) {
			p.followers = append(p.followers, item)
		}
		item.Follows, item.ExpectedAt = "", time.Time{}
		if e.HasVerdict && p.lists(item.Action) {
			p.items = append(p.items, item)
		}
	default:
		if p.lists(item.ShownAction()) {
			p.items = append(p.items, item)
		}
	}
}

// Write prints all that has been added.
func (p *PlanOutput) Write(out io.Writer, log *slog.Logger) (err error) {
	slices.SortFunc(p.items, Compare)
	slices.SortFunc(p.followers, Compare)
	switch p.Format {
	case "json", "yaml":
		document := Document{Items: slices.Values(p.items), Followers: slices.Values(p.followers), Totals: p.totals}
		return document.Write(out, p.Format)
	case "markdown":
		return p.Markdown.write(out, log, p.Now)
	case "csv":
		return planCSV(out, p.items)
	case "name":
		if len(p.items) > 0 && p.items[0].Namespace != p.items[len(p.items)-1].Namespace {
			log.Warn("these names come from several namespaces; " +
				"narrow them with --namespace before you pass them to another command")
		}
		return names(out, p.items)
	case "wide":
		err = Table(out, slices.Values(p.items), Columns{Message: true})
	default:
		err = p.Counts.Counts(out, p.Action)
	}
	if err == nil {
		_, err = fmt.Fprintf(out, "\n%s\n", p.Counts.Summary())
	}
	if err == nil {
		err = p.totals.Write(out, p.Now)
	}
	return err
}
