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
	// HasFailed is set for an evaluated workload that failed, even if its Item cannot say why.
	HasFailed bool
	// Follows and ExpectedAt are set for a follower, even if it is out of scope.
	Follows    string
	ExpectedAt time.Time
	// MarkAndOwner says what a keep mark is worth on an object that has an owner.
	MarkAndOwner string

	// Archive is the URL of the archive of a workload that is gone, or at which a pending one will be archived.
	Archive string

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
		t.row("Verdict:", e.Item.Action+" ("+e.Item.Reason+")"+either(e.Follows != "", ", but only for now", ""))
		if e.Item.Rule != "" {
			t.row("Rule:", e.Item.Rule)
		}
		t.row("Why:", e.Item.Message)
		if e.HasFailed {
			t.row("Failure:", e.Item.Sentence())
		}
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
	if e.Follows != "" {
		t.row("Will go:", "at about "+stamp(e.ExpectedAt)+", because it follows "+e.Follows+".")
	}
	if e.MarkAndOwner != "" {
		t.row("Owner:", e.MarkAndOwner)
	}
	switch d := e.Deleted; {
	case d != nil:
		what := either(e.State == Gone, "it", "an object of this name")
		t.row("History:", "gleaner deleted "+what+" at "+stamp(d.DeletedAt)+" ("+d.Reason+"), with the UID "+d.UID+".")
		t.row("", d.Message)
		if d.Rule != "" {
			t.row("", "It followed the rule "+d.Rule+".")
		}
		if d.Failure != (Failure{}) {
			t.row(either(e.State == Gone || e.State == Unknown, "Failure:", "Earlier failure:"), d.Sentence())
		}
		if e.Restorable && e.State == Gone {
			t.row("To restore it:", "gleaner restore "+name)
		}
	case e.State != Gone && e.State != Unknown:
	case e.HistorySince.IsZero():
		t.row("History:", "no record, since there is no store here; name the daemon's with --store, "+
			"or ask an installed gleaner with --release")
	default:
		t.row("History:", "gleaner has no record of deleting it since "+stamp(e.HistorySince)+".")
	}
	if e.Archive != "" && e.State == Evaluated {
		t.row("Archive:", "it is deleted only once its archive is whole, at "+e.Archive)
	} else if e.Archive != "" {
		t.row("Archive:", e.Archive)
		t.row("To read it:", "gleaner logs "+name+", or gleaner show, with --archive or --release")
	}
	t.row("Evaluated by:", basis)
	return t.flush()
}

// explained is an Explanation in -o json and -o yaml. Programs rely on its JSON field names.
type explained struct {
	// Item is left out unless the object has a verdict.
	*Item
	State        State             `json:"state"`
	Note         string            `json:"note,omitempty"`
	Follows      string            `json:"follows,omitempty"`
	ExpectedAt   time.Time         `json:"expectedAt,omitzero"`
	MarkAndOwner string            `json:"owner,omitempty"`
	Facts        map[string]string `json:"facts,omitempty"`
	ToChangeIt   string            `json:"toChangeIt,omitempty"`
	Archive      string            `json:"archive,omitempty"`
	Deleted      *Item             `json:"deleted,omitempty"`
	Restorable   bool              `json:"restorable,omitempty"`
	HistorySince time.Time         `json:"historySince,omitzero"`
	EvaluatedBy  string            `json:"evaluatedBy"`
}

// Encode is Write for programs. format is json or yaml.
func (e Explanation) Encode(out io.Writer, format, basis string) error {
	document := explained{
		State: e.State, Note: e.Note, Facts: map[string]string{}, ToChangeIt: e.Change,
		Follows: e.Follows, ExpectedAt: e.ExpectedAt, MarkAndOwner: e.MarkAndOwner, Archive: e.Archive,
		Deleted: e.Deleted, Restorable: e.Restorable, HistorySince: seconds(e.HistorySince), EvaluatedBy: basis,
	}
	if e.State == Evaluated {
		document.Item = &e.Item
	}
	for _, fact := range e.Facts {
		document.Facts[fact.Name] = fact.Value
	}
	return encode(out, document, format)
}
