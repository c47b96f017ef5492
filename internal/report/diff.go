package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// Change says how a new configuration changes when an object goes.
type Change string

// The changes. Later includes an object that would no longer go at all.
const (
	Newly   Change = "newly"
	Earlier Change = "earlier"
	Later   Change = "later"
)

// IsRisky is true of the changes by which something goes sooner than it would have.
func (c Change) IsRisky() bool { return c == Newly || c == Earlier }

// Before is the verdict under the old configuration. Programs rely on its JSON field names.
type Before struct {
	Action   string    `json:"action"`
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
	Rule     string    `json:"rule,omitempty"`
	DeleteAt time.Time `json:"deleteAt,omitzero"`
	// DryRun is set if the new configuration ends a dry run, in which this verdict was never carried out.
	DryRun bool `json:"dryRun,omitempty"`
}

// NewChangedItem compares two verdicts on an object, either of which may be none. An object that is due under both has
// not changed, unless the old one belongs to a dry run that now ends.
func NewChangedItem(
	o *object.Object, old, current policy.Verdict, now time.Time, endsDryRun bool,
) (item Item, changed bool) {
	for _, v := range []*policy.Verdict{&old, &current} {
		if v.Action == policy.None {
			*v = policy.Verdict{Action: policy.Keep, Reason: "out-of-scope", Message: "It is out of scope."}
		}
	}
	item = NewItem(o, current)
	item.Before = &Before{string(old.Action), string(old.Reason), old.Message, old.Rule, seconds(old.DeleteAt), endsDryRun}
	switch order := max(current.DeleteAt.Sub(now), 0) - max(old.DeleteAt.Sub(now), 0); {
	case current.Pending() && (!old.Pending() || endsDryRun):
		item.Change = Newly
	case old.Pending() && (!current.Pending() || order > 0):
		item.Change = Later
	case old.Pending() && order < 0:
		item.Change = Earlier
	}
	return item, item.Change != ""
}

// Diff is all that a new configuration changes.
type Diff struct {
	// Items are the objects whose own verdicts change.
	Items      []Item
	Risks      Risks
	EndsDryRun bool
}

// DeletesMore reports whether any object would newly go, or go earlier.
func (d Diff) DeletesMore() bool {
	return d.Risks.Followers+d.Risks.NoLongerKept > 0 ||
		slices.ContainsFunc(d.Items, func(item Item) bool { return item.Change.IsRisky() })
}

// maxDiffRows keeps a diff short enough for a comment on a pull request.
const maxDiffRows = 200

// Write takes the format json or yaml, or else writes Markdown that leads with the risks. Only wide lists every row.
func (d Diff) Write(out io.Writer, format string) error {
	maxRows := maxDiffRows
	switch format {
	case "json", "yaml":
		return Document{Items: slices.Values(d.Items), Risks: &d.Risks}.Write(out, format)
	case "wide":
		maxRows = math.MaxInt
	}
	w := bufio.NewWriter(out)
	if d.Risks.writeMarkdown(w, maxRows) {
		_, _ = w.WriteString("### Objects\n\n")
	}
	d.writeSummary(w)
	if len(d.Items) > 0 {
		d.writeCounts(w, maxRows)
		d.writeItems(w, maxRows)
	}
	return w.Flush()
}

func (d Diff) writeSummary(w *bufio.Writer) {
	if d.EndsDryRun {
		_, _ = w.WriteString("**This ends the dry run**, so all that is due or waiting would newly go.\n\n")
	}
	totals := map[Change]int{}
	for _, item := range d.Items {
		totals[item.Change]++
	}
	if len(d.Items) > 0 {
		_, _ = fmt.Fprintf(w, "%d would newly go, %d would go earlier, and %d would go later or not at all.\n",
			totals[Newly], totals[Earlier], totals[Later])
	}
	if n := d.Risks.Followers; n > 0 {
		_, _ = fmt.Fprintf(w, "%s%d would follow their parents or owners, newly or earlier.\n",
			either(len(d.Items) > 0, "Another ", ""), n)
	} else if len(d.Items)+d.Risks.NoLongerKept == 0 {
		_, _ = w.WriteString("No object would go earlier, later or newly.\n")
	}
	if n := d.Risks.NoLongerKept; n > 0 {
		_, _ = fmt.Fprintf(w, "%d would no longer be kept by a rule, and could go once finished.\n", n)
	}
}

func (d Diff) writeCounts(w *bufio.Writer, maxRows int) {
	type place struct{ rule, namespace string }
	counts := map[place]map[Change]int{}
	for _, item := range d.Items {
		at := place{item.Rule, item.Namespace}
		if counts[at] == nil {
			counts[at] = map[Change]int{}
		}
		counts[at][item.Change]++
	}
	var rows [][]string
	for _, at := range slices.SortedFunc(maps.Keys(counts), func(a, b place) int {
		return cmp.Or(cmp.Compare(a.rule, b.rule), cmp.Compare(a.namespace, b.namespace))
	}) {
		rows = append(rows, []string{cmp.Or(at.rule, "(top level)"), at.namespace,
			strconv.Itoa(counts[at][Newly]), strconv.Itoa(counts[at][Earlier]), strconv.Itoa(counts[at][Later])})
	}
	markdownTable(w, []string{"Rule", "Namespace", "Newly", "Earlier", "Later"}, rows, maxRows)
}

// writeItems starts with the objects that would newly go.
func (d Diff) writeItems(w *bufio.Writer, maxRows int) {
	rank := func(item Item) int { return slices.Index([]Change{Newly, Earlier, Later}, item.Change) }
	var rows [][]string
	items := slices.SortedStableFunc(slices.Values(d.Items), func(a, b Item) int { return rank(a) - rank(b) })
	for _, item := range items {
		before := outcome(item.Before.Action, item.Before.Reason, item.Before.DeleteAt)
		if item.Before.DryRun && item.Before.Action != string(policy.Keep) {
			before = "stays (dry run)"
		}
		rows = append(rows, []string{string(item.Change), item.Namespace, item.FlagKind + "/" + item.Name,
			before, outcome(item.Action, item.Reason, item.DeleteAt), cmp.Or(item.Rule, "(top level)")})
	}
	markdownTable(w, []string{"Change", "Namespace", "Object", "Before", "After", "Rule"}, rows, maxRows)
}

func outcome(action, reason string, deleteAt time.Time) string {
	switch policy.Action(action) {
	case policy.Delete:
		return "goes now (" + reason + ")"
	case policy.Wait:
		return "goes at " + stamp(deleteAt) + " (" + reason + ")"
	default:
		return "stays (" + reason + ")"
	}
}

func markdownTable(w *bufio.Writer, header []string, rows [][]string, maxRows int) {
	_ = w.WriteByte('\n')
	markdownRow(w, header...)
	markdownRow(w, slices.Repeat([]string{"---"}, len(header))...)
	for _, row := range rows[:min(len(rows), maxRows)] {
		markdownRow(w, row...)
	}
	if len(rows) > maxRows {
		_, _ = fmt.Fprintf(w, "\n-o wide lists the other %d too.\n", len(rows)-maxRows)
	}
}

// markdownText keeps a Role's name, which can hold any character, from becoming a link, a mention or another cell.
var markdownText = strings.NewReplacer(
	`\`, `\\`, "|", `\|`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`,
	"<", "&lt;", "&", "&amp;", "@", "&#64;", "~", `\~`)

func markdownRow(w *bufio.Writer, cells ...string) {
	for _, cell := range cells {
		_, _ = w.WriteString("| " + markdownText.Replace(Printable(cell)) + " ")
	}
	_, _ = w.WriteString("|\n")
}
