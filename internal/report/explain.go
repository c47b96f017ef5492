package report

import (
	"io"
	"time"

	"gleaner/internal/policy"
)

// State says whether an object has a verdict.
type State string

// The states. An Unknown object is out of scope, and gleaner may not look whether it exists.
const (
	Evaluated  State = "evaluated"
	OutOfScope State = "out of scope"
	Gone       State = "gone"
	Unknown    State = "unknown"
)

// Explanation answers gleaner explain.
type Explanation struct {
	State State
	// Item, Facts and Change are set if the object was evaluated, and Note is set if it is out of scope.
	Item   Item
	Facts  []policy.Fact
	Change string
	Note   string

	// Deleted is gleaner's last deletion of an object of that name, or nil.
	Deleted    *Item
	Restorable bool
	// HistorySince is the time from which the history is complete. It is zero if there is no store.
	HistorySince time.Time
}

// Write explains the named object. basis says whose flags the verdict rests on.
func (e Explanation) Write(out io.Writer, name, basis string) error {
	t := newTable(out, "Object:", name)
	switch e.State {
	case Evaluated:
		t.row("UID:", e.Item.UID)
		t.row("Verdict:", e.Item.Action+" ("+e.Item.Reason+")")
		t.row("Why:", e.Item.Message)
		if !e.Item.DeleteAt.IsZero() {
			t.row("Delete at:", stamp(e.Item.DeleteAt))
		}
		for _, fact := range e.Facts {
			t.row("  "+fact.Name+":", fact.Value)
		}
		t.row("To change it:", e.Change)
	case OutOfScope:
		t.row("Verdict:", "none: it exists, but is out of scope, because "+e.Note)
	case Unknown:
		t.row("Verdict:", "none, and gleaner cannot see whether it exists: "+e.Note)
	case Gone:
		t.row("Verdict:", "none: it does not exist")
	}
	switch d := e.Deleted; {
	case d != nil:
		what := map[bool]string{true: "it", false: "an object of this name"}[e.State == Gone]
		t.row("History:", "gleaner deleted "+what+" at "+stamp(d.DeletedAt)+" ("+d.Reason+"), with the UID "+d.UID+".")
		t.row("", d.Message)
		if e.Restorable && e.State == Gone {
			t.row("To restore it:", "gleaner restore "+name)
		}
	case e.State != Gone && e.State != Unknown:
	case e.HistorySince.IsZero():
		t.row("History:", "no record, since there is no store here; name the daemon's with --store")
	default:
		t.row("History:", "gleaner has no record of deleting it since "+stamp(e.HistorySince)+".")
	}
	t.row("Evaluated by:", basis)
	return t.flush()
}
