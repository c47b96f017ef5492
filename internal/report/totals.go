package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/policy"
)

// Totals sums up all that will go. Programs rely on its JSON field names.
type Totals struct {
	// Kinds counts by kind, and then by the action that a table shows.
	Kinds map[string]map[string]int `json:"kinds"`
	// Pods are those that Kubernetes deletes with their workloads.
	Pods   int    `json:"pods"`
	Claims Claims `json:"claims"`
	// ErasedClaims are those of Claims whose data will be erased.
	ErasedClaims Claims `json:"erasedClaims"`
	// OldestFinish is when the oldest workload finished.
	OldestFinish time.Time      `json:"oldestFinish,omitzero"`
	Namespaces   map[string]int `json:"namespaces"`
	// Markers counts the objects that stay, by the managed marker that keeps them.
	Markers map[string]int `json:"markers,omitempty"`
	// conventions counts those of them whose marker a convention would lift, by its name.
	conventions map[string]int
}

// Claims is a number of claims and their size.
type Claims struct {
	Count int     `json:"count"`
	GiB   float64 `json:"gib"`
}

func (c *Claims) add(bytes int64) { c.Count, c.GiB = c.Count+1, c.GiB+float64(bytes)/(1<<30) }

func (c Claims) String() string { return fmt.Sprintf("%d, with %.1f GiB", c.Count, c.GiB) }

// NewTotals returns totals of nothing.
func NewTotals() *Totals {
	return &Totals{
		Kinds: map[string]map[string]int{}, Namespaces: map[string]int{}, Markers: map[string]int{},
		conventions: map[string]int{},
	}
}

// Add counts the entry if its object will go, or is kept by a managed marker.
func (t *Totals) Add(e Entry) {
	if e.Item.Marker != "" {
		t.Markers[e.Item.Marker]++
	}
	if e.Item.Convention != "" {
		t.conventions[e.Item.Convention]++
	}
	if !e.Goes() {
		return
	}
	if e.Kind == kinds.Pod.Name && e.Item.Follows != "" {
		t.Pods++
	}
	if e.IsOnlyCounted() {
		return
	}
	if t.Kinds[e.Kind] == nil {
		t.Kinds[e.Kind] = map[string]int{}
	}
	t.Kinds[e.Kind][e.Item.ShownAction()]++
	t.Namespaces[e.Item.Namespace]++
	if e.Kind == kinds.PVC.Name {
		t.Claims.add(e.Bytes)
	}
	if e.Erased {
		t.ErasedClaims.add(e.Bytes)
	}
	if !e.Finished.IsZero() && (t.OldestFinish.IsZero() || e.Finished.Before(t.OldestFinish)) {
		t.OldestFinish = seconds(e.Finished)
	}
}

// Write writes what will go, and then what the managed markers keep. It leaves out a table that would be empty.
func (t *Totals) Write(out io.Writer, now time.Time) error {
	if err := t.writeGoing(out, now); err != nil || len(t.Markers) == 0 {
		return err
	}
	byMarker := newTable(out, "")
	byMarker.row("MANAGED MARKER", "KEPT")
	for _, marker := range slices.Sorted(maps.Keys(t.Markers)) {
		byMarker.row(marker, strconv.Itoa(t.Markers[marker]))
	}
	if err := byMarker.flush(); err != nil || len(t.conventions) == 0 {
		return err
	}
	byConvention := newTable(out, "")
	for _, name := range slices.Sorted(maps.Keys(t.conventions)) {
		byConvention.row("Markers that --convention="+name+" would ignore:", strconv.Itoa(t.conventions[name]))
	}
	return byConvention.flush()
}

func (t *Totals) writeGoing(out io.Writer, now time.Time) error {
	if len(t.Kinds) == 0 {
		return nil
	}
	byKind := newTable(out, "")
	byKind.row("WILL GO", "DUE", "WAITING", "FOLLOWING")
	for _, kind := range slices.Sorted(maps.Keys(t.Kinds)) {
		n := t.Kinds[kind]
		byKind.row(kind, strconv.Itoa(n[string(policy.Delete)]), strconv.Itoa(n[string(policy.Wait)]),
			strconv.Itoa(n[Follow]))
	}
	if err := byKind.flush(); err != nil {
		return err
	}
	facts := newTable(out, "")
	facts.row("Pods that go with their workloads:", strconv.Itoa(t.Pods))
	facts.row("Claims:", t.Claims.String())
	if t.Claims.Count > 0 {
		facts.row("Of those, claims whose data will be erased:", t.ErasedClaims.String())
	}
	if !t.OldestFinish.IsZero() {
		facts.row("The oldest workload finished:", age(now.Sub(t.OldestFinish))+" ago")
	}
	facts.row("Namespaces that leak most:", t.topNamespaces())
	return facts.flush()
}

// age rounds down to whole days, hours or minutes.
func age(d time.Duration) string {
	for _, unit := range []time.Duration{duration.Day, time.Hour} {
		if d >= 2*unit {
			return duration.Format(d.Truncate(unit))
		}
	}
	return duration.Format(max(d, 0).Truncate(time.Minute))
}

func (t *Totals) topNamespaces() string {
	const shown = 5
	names := slices.SortedFunc(maps.Keys(t.Namespaces), func(a, b string) int {
		return cmp.Or(t.Namespaces[b]-t.Namespaces[a], cmp.Compare(a, b))
	})
	names = names[:min(len(names), shown)]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d)", name, t.Namespaces[name])
	}
	return strings.Join(names, ", ")
}
