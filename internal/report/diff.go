package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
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

// Before is the verdict under the old configuration. Programs rely on its JSON field names.
type Before struct {
	Action   string    `json:"action"`
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
	Rule     string    `json:"rule,omitempty"`
	DeleteAt time.Time `json:"deleteAt,omitzero"`
}

// NewChangedItem compares two verdicts on an object, either of which may be none. An object that is due under both has
// not changed.
func NewChangedItem(o *object.Object, old, current policy.Verdict, now time.Time) (item Item, changed bool) {
	for _, v := range []*policy.Verdict{&old, &current} {
		if v.Action == policy.None {
			*v = policy.Verdict{Action: policy.Keep, Reason: "out-of-scope", Message: "It is out of scope."}
		}
	}
	item = NewItem(o, current)
	item.Before = &Before{string(old.Action), string(old.Reason), old.Message, old.Rule, seconds(old.DeleteAt)}
	switch order := max(current.DeleteAt.Sub(now), 0) - max(old.DeleteAt.Sub(now), 0); {
	case current.Pending() && !old.Pending():
		item.Change = Newly
	case old.Pending() && (!current.Pending() || order > 0):
		item.Change = Later
	case old.Pending() && order < 0:
		item.Change = Earlier
	}
	return item, item.Change != ""
}

// Diff writes changed items as Markdown, for a pull request. It lists at most maxRows objects, those that would newly
// go first.
func Diff(out io.Writer, items []Item, maxRows int) error {
	w := bufio.NewWriter(out)
	type place struct{ rule, namespace string }
	counts, totals := map[place]map[Change]int{}, map[Change]int{}
	for _, item := range items {
		at := place{item.Rule, item.Namespace}
		if counts[at] == nil {
			counts[at] = map[Change]int{}
		}
		counts[at][item.Change]++
		totals[item.Change]++
	}
	if len(items) == 0 {
		_, _ = w.WriteString("No object would go earlier, later or newly.\n")
		return w.Flush()
	}
	_, _ = fmt.Fprintf(w, "%d would newly go, %d would go earlier, and %d would go later or not at all.\n",
		totals[Newly], totals[Earlier], totals[Later])
	markdownHeader(w, "Rule", "Namespace", "Newly", "Earlier", "Later")
	for _, at := range slices.SortedFunc(maps.Keys(counts), func(a, b place) int {
		return cmp.Or(cmp.Compare(a.rule, b.rule), cmp.Compare(a.namespace, b.namespace))
	}) {
		markdownRow(w, cmp.Or(at.rule, "(top level)"), at.namespace,
			strconv.Itoa(counts[at][Newly]), strconv.Itoa(counts[at][Earlier]), strconv.Itoa(counts[at][Later]))
	}
	rank := func(item Item) int { return slices.Index([]Change{Newly, Earlier, Later}, item.Change) }
	items = slices.SortedStableFunc(slices.Values(items), func(a, b Item) int { return rank(a) - rank(b) })
	markdownHeader(w, "Change", "Namespace", "Object", "Before", "After", "Rule")
	for _, item := range items[:min(len(items), maxRows)] {
		markdownRow(w, string(item.Change), item.Namespace, item.FlagKind+"/"+item.Name,
			outcome(item.Before.Action, item.Before.Reason, item.Before.DeleteAt),
			outcome(item.Action, item.Reason, item.DeleteAt), cmp.Or(item.Rule, "(top level)"))
	}
	if len(items) > maxRows {
		_, _ = fmt.Fprintf(w, "\n-o wide lists the other %d objects too.\n", len(items)-maxRows)
	}
	return w.Flush()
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

func markdownHeader(w *bufio.Writer, cells ...string) {
	_ = w.WriteByte('\n')
	markdownRow(w, cells...)
	markdownRow(w, slices.Repeat([]string{"---"}, len(cells))...)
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
