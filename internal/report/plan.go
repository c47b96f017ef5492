package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/policy"
)

// Plan counts verdicts for the summary of gleaner plan.
type Plan struct {
	// Rate is deletes a second and Budget deletes an hour; each is +Inf if unlimited.
	Rate, Budget float64
	counts       map[group]int
	hasRules     bool
}

type group struct{ namespace, kind, action, reason, rule string }

// Add counts an item.
func (p *Plan) Add(item Item) {
	if p.counts == nil {
		p.counts = map[group]int{}
	}
	p.counts[group{item.Namespace, item.FlagKind, item.ShownAction(), item.Reason, item.Rule}]++
	p.hasRules = p.hasRules || item.Rule != ""
}

// Counts writes a row for each namespace, kind, action, reason and rule. It leaves out the actions other than the
// given one, unless that is "any".
func (p *Plan) Counts(out io.Writer, action string) error {
	columns := 5
	if p.hasRules {
		columns++
	}
	t := newTable(out, []string{"NAMESPACE", "KIND", "ACTION", "REASON", "COUNT", "RULE"}[:columns]...)
	for _, g := range slices.SortedFunc(maps.Keys(p.counts), func(a, b group) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.kind, b.kind),
			cmp.Compare(a.action, b.action), cmp.Compare(a.reason, b.reason), cmp.Compare(a.rule, b.rule))
	}) {
		if action == "any" || action == g.action {
			cells := []string{g.namespace, g.kind, g.action, g.reason, strconv.Itoa(p.counts[g]), cmp.Or(g.rule, "-")}
			t.row(cells[:columns]...)
		}
	}
	return t.flush()
}

// Summary is the totals, and how long the drain would take.
func (p *Plan) Summary() string {
	totals := map[policy.Action]int{}
	for g, n := range p.counts {
		totals[policy.Action(g.action)] += n
	}
	due, waiting := totals[policy.Delete], totals[policy.Wait]
	text := fmt.Sprintf("%d to delete now, %d waiting, %d kept.", due, waiting, totals[policy.Keep])
	if totals[Follow] > 0 {
		text += fmt.Sprintf(" Another %d will follow their parents or owners.", totals[Follow])
	}
	if due+waiting == 0 {
		return text + " There is nothing to drain."
	}
	limit := strconv.FormatFloat(p.Rate, 'f', -1, 64) + " deletes a second"
	switch noRateLimit, noBudget := math.IsInf(p.Rate, 1), math.IsInf(p.Budget, 1); {
	case noRateLimit && noBudget:
		return text + " The drain would go as fast as the API server allows."
	case noRateLimit:
		limit = fmt.Sprintf("%.0f deletes an hour", p.Budget)
	case !noBudget:
		limit += fmt.Sprintf(" and %.0f an hour", p.Budget)
	}
	return fmt.Sprintf("%s\nAt %s, the drain takes %s for what is due, and %s with what is waiting.",
		text, limit, duration.Format(p.drain(due)), duration.Format(p.drain(due+waiting)))
}

func (p *Plan) drain(n int) time.Duration {
	seconds := float64(n) / p.Rate
	if hours := math.Floor(float64(n-1) / p.Budget); hours > 0 {
		seconds = max(seconds, hours*3600+(float64(n)-hours*p.Budget)/p.Rate)
	}
	return time.Duration(math.Ceil(min(seconds, math.MaxInt32))) * time.Second
}

// OtherKind is a kind that gleaner could clean up, but that is not in --kinds.
type OtherKind struct {
	Name     string
	Finished int
}

// OtherKinds writes a table of them, or nothing if there are none.
func OtherKinds(out io.Writer, others []OtherKind) error {
	if len(others) == 0 {
		return nil
	}
	t := newTable(out, "")
	t.row("These kinds are installed here, but not turned on. Add one to --kinds to see what gleaner would do with it.")
	t.row("KIND", "FINISHED")
	for _, other := range others {
		t.row(other.Name, strconv.Itoa(other.Finished))
	}
	return t.flush()
}
