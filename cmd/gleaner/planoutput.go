package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"gleaner/internal/policy"
	"gleaner/internal/report"
)

// planOutput gathers what gleaner plan prints.
type planOutput struct {
	format, action string
	all            bool
	counts         report.Plan
	totals         *report.Totals
	// now is by the API server's clock.
	now time.Time
	// items and followers are the lists of JSON and YAML. The other formats have only items, which then holds the followers too.
	items, followers []report.Item
}

func (f *planFlags) newOutput() *planOutput {
	p := &planOutput{format: f.output, action: f.action, all: f.all, counts: report.Plan{Rate: f.rate, Budget: f.budget}, totals: report.NewTotals()}
	if p.format == "name" && p.action == "" && !p.all {
		p.action = string(policy.Delete)
	}
	return p
}

func (p *planOutput) isTable() bool { return p.format == "table" || p.format == "wide" }

func (p *planOutput) lists(action string) bool {
	return action == p.action || (p.action == "" && (p.all || action != string(policy.Keep)))
}

func (p *planOutput) add(e report.Entry) {
	p.totals.Add(e)
	if e.IsOnlyCounted() {
		return
	}
	item := e.Item
	item.FlagKind = e.Kind
	p.counts.Add(item)
	switch p.format {
	case "table":
	case "json", "yaml":
		if item.Follows != "" && p.lists(report.Follow) {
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

func (p *planOutput) write(command *cobra.Command) (err error) {
	out := command.OutOrStdout()
	slices.SortFunc(p.items, report.Compare)
	slices.SortFunc(p.followers, report.Compare)
	switch p.format {
	case "json", "yaml":
		return report.Document{Items: slices.Values(p.items), Followers: slices.Values(p.followers), Totals: p.totals}.Write(out, p.format)
	case "csv":
		return report.CSV(out, p.items)
	case "name":
		if len(p.items) > 0 && p.items[0].Namespace != p.items[len(p.items)-1].Namespace {
			warningLog(command).Warn("these names come from several namespaces; narrow them with --namespace before you pass them to another command")
		}
		return report.Names(out, p.items)
	case "wide":
		err = report.Table(out, slices.Values(p.items), report.Columns{Message: true})
	default:
		err = p.counts.Counts(out, p.action)
	}
	if err == nil {
		_, err = fmt.Fprintf(out, "\n%s\n", p.counts.Summary())
	}
	if err == nil {
		err = p.totals.Write(out, p.now)
	}
	return err
}
