package admin

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/report"
)

// Selection is what gleaner history asks for. The command applies all but the Request, whatever the source.
type Selection struct {
	Request
	// Until is zero for no end.
	Until time.Time
	// Rules is empty, and Selector nil, for all.
	Rules    []string
	Selector labels.Selector
}

// Select sends the selected deletions, oldest first. By the time that it returns, it has set coverage and totals.
func (s *Source) Select(ctx context.Context, selection Selection, coverage *report.Coverage,
	totals *report.HistoryTotals, send func(report.Item)) error {
	return s.Deletions(ctx, selection.Request, selection.Until, coverage, func(item report.Item) {
		switch selector := selection.Selector; {
		case !matches(selection.Rules, item.Rule):
		case selector != nil && item.Labels == nil:
			totals.UnknownLabels++
		case selector == nil || selector.Matches(*item.Labels):
			totals.Add(item)
			send(item)
		}
	})
}
